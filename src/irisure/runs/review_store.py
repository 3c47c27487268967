"""Stores a user's labels and corrections in a run, apart from its automatic results."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from irisure.errors import IrisureError
from irisure.io.run_metadata import read_run_metadata

REVIEW_DIRECTORY = "review"
_FORMAT_VERSION = 1
# Both tables hold JSON text. Corrections are immutable and never deleted, so that undo can restore one.
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS reviews (key TEXT PRIMARY KEY, entry TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS corrections (id TEXT PRIMARY KEY, entry TEXT NOT NULL);
    PRAGMA user_version = {_FORMAT_VERSION};
    COMMIT;
"""

type ReviewKey = tuple[str, int | None, str]  # the columns `image`, `frame` and `eye`
type Entry = dict[str, Any]


@dataclass(frozen=True)
class ReviewStore:
    """Each call is one transaction, so that threads and processes can share a store. Reading creates no file."""

    run_directory: Path

    @property
    def path(self) -> Path:
        return self.run_directory / REVIEW_DIRECTORY / "reviews.sqlite"

    @cached_property
    def regions(self) -> object:
        """The run's `--roi` boxes, which determine the eye that a key refers to."""
        return (read_run_metadata(self.run_directory) or {}).get("settings", {}).get("roi")

    def read_entries(self) -> dict[ReviewKey, Entry]:
        return {tuple(json.loads(key)): json.loads(entry) for key, entry in self._select("SELECT * FROM reviews")}

    def read_entry(self, key: ReviewKey) -> Entry:
        rows = self._select("SELECT entry FROM reviews WHERE key = ?", json.dumps(key))
        return json.loads(rows[0][0]) if rows else {}

    def read_correction(self, correction_id: str) -> Entry:
        rows = self._select("SELECT entry FROM corrections WHERE id = ?", correction_id)
        return json.loads(rows[0][0]) if rows else {}

    def update_entries(self, changes: Sequence[tuple[ReviewKey, Callable[[Entry], Entry]]]) -> None:
        """Replace each entry by its function's return value. A missing entry is passed as an empty one."""
        with self._write() as connection:
            for key, change in changes:
                text = json.dumps(key)
                row = connection.execute("SELECT entry FROM reviews WHERE key = ?", (text,)).fetchone()
                entry = change(json.loads(row[0]) if row else {})
                connection.execute("REPLACE INTO reviews VALUES (?, ?)", (text, json.dumps(entry)))

    def add_correction(self, correction_id: str, entry: Entry) -> None:
        with self._write() as connection:
            connection.execute("INSERT INTO corrections VALUES (?, ?)", (correction_id, json.dumps(entry)))

    def _select(self, query: str, *parameters: str) -> list[Any]:
        if not self.path.exists():
            return []
        with self._connect() as (connection, version):
            return connection.execute(query, parameters).fetchall() if version else []

    @contextmanager
    def _write(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(exist_ok=True)
        with self._connect() as (connection, version):
            if not version:
                connection.executescript(_SCHEMA)
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    @contextmanager
    def _connect(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        """Yield a connection and the format version, which is 0 for an empty file."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as connection:
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if version > _FORMAT_VERSION:
                    raise IrisureError(f"{self.path}: has review format {version}, which needs a newer irisure")
                yield connection, version
        except sqlite3.Error as error:
            raise IrisureError(f"{self.path}: cannot be used for labels and corrections: {error}") from error
