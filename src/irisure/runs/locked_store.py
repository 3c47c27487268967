"""A key-value store in SQLite for the finished work of a batch. Opening it locks out other commands."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from irisure.errors import IrisureError

_COMMIT_INTERVAL = 1.0  # seconds; the most work that a killed process loses


class LockedStore[Value]:
    """It is falsy while empty."""

    def __init__(
        self, connection: sqlite3.Connection, serialize: Callable[[Value], str], deserialize: Callable[[str], Value]
    ) -> None:
        self._connection, self._serialize, self._deserialize = connection, serialize, deserialize
        self._last_commit_time = time.monotonic()

    def __bool__(self) -> bool:
        return bool(self._connection.execute("SELECT 1 FROM work LIMIT 1").fetchone())

    def __contains__(self, key: bytes) -> bool:
        return bool(self._connection.execute("SELECT 1 FROM work WHERE key = ?", (key,)).fetchone())

    def get(self, key: bytes) -> Value | None:
        row = self._connection.execute("SELECT entry FROM work WHERE key = ?", (key,)).fetchone()
        return self._deserialize(row[0]) if row else None

    def put(self, key: bytes, value: Value) -> None:
        self._connection.execute("REPLACE INTO work VALUES (?, ?)", (key, self._serialize(value)))
        if time.monotonic() > self._last_commit_time + _COMMIT_INTERVAL:
            self.commit()

    def list_others(self, keys: set[bytes]) -> Iterator[tuple[bytes, Value]]:
        """Yield the items whose key is not in `keys`."""
        for key, entry in self._connection.execute("SELECT key, entry FROM work"):
            if key not in keys:
                yield key, self._deserialize(entry)

    def delete(self, keys: Iterable[bytes]) -> None:
        self._connection.executemany("DELETE FROM work WHERE key = ?", ((key,) for key in keys))

    def commit(self) -> None:
        self._connection.commit()
        self._last_commit_time = time.monotonic()


def read_store[Value](path: Path, deserialize: Callable[[str], Value]) -> Iterator[Value]:
    """Yield the values of a store, if it exists, without write access."""
    if path.exists():
        with _connect(path, f"{path.absolute().as_uri()}?mode=ro") as connection:
            yield from (deserialize(entry) for (entry,) in connection.execute("SELECT entry FROM work"))


@contextmanager
def open_locked_store[Value](
    path: Path, serialize: Callable[[Value], str], deserialize: Callable[[str], Value]
) -> Iterator[LockedStore[Value]]:
    """Open the store with an exclusive lock, which the operating system releases even if the process is killed."""
    with _connect(path) as connection:
        connection.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; "
            "CREATE TABLE IF NOT EXISTS work (key BLOB UNIQUE, entry TEXT); COMMIT"
        )
        try:
            yield LockedStore(connection, serialize, deserialize)
        finally:
            connection.commit()


@contextmanager
def _connect(path: Path, uri: str = "") -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(uri or path, timeout=0.3, uri=bool(uri))) as connection:
            yield connection
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise IrisureError(f"{path.parent}: another command is writing this run") from error
        is_transient = isinstance(error, sqlite3.OperationalError)
        advice = "run the same command again" if is_transient else "delete it to start from scratch"
        raise IrisureError(f"{path}: {error}; {advice}") from error
