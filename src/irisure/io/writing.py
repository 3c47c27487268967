"""Atomic writes of files and directories, and the checks that keep a command from overwriting unrelated data."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from irisure.errors import IrisureError


@contextmanager
def stage_file(path: Path, unique: bool = True) -> Iterator[Path]:
    """Yield a hidden path with the suffix of `path`, and rename it to `path` on success.

    A symbolic link is followed, and a pipe or device is written in place. With `unique=False` the name omits the
    process ID, so a writer that holds a lock reuses the file of a killed one.
    """
    require_replaceable(path)
    if _is_written_in_place(path):
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = _get_staging_prefix(path)
    staged = path.with_name(f"{prefix}{os.getpid() if unique else 'locked'}{path.suffix[:16]}")
    try:
        yield staged
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
    for leftover in path.parent.glob(f"{prefix}*") if unique else ():  # of killed processes
        leftover.unlink(missing_ok=True)


@contextmanager
def open_atomic(path: Path, unique: bool = True) -> Iterator[TextIO]:
    """Open a `stage_file` for writing text."""
    with (
        stage_file(path, unique) as staged,
        open(staged, "w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        yield file


@contextmanager
def stage_directory(directory: Path, resume_key: str = "") -> Iterator[Path]:
    """Yield an empty hidden directory, whose entries appear in `directory` on success, and nowhere on failure.

    An existing `directory` keeps its files, except those of the same names; check it with `require_output_directory`
    first. If nothing is written, `directory` is not created. With a `resume_key`, the hidden directory survives a
    failure, and the next call with the same key yields it again.
    """
    directory, exists = directory.resolve(), directory.is_dir()
    # An existing directory may be a mount point or the working directory, so it cannot be renamed.
    parent = directory if exists else directory.parent
    prefix = _get_staging_prefix(directory) + ("key-" if resume_key else "pid-")
    root = parent / f"{prefix}{resume_key or os.getpid()}"
    staged, replaced = root / "staged", root / "replaced"
    if not resume_key:
        shutil.rmtree(root, ignore_errors=True)
    try:
        staged.mkdir(parents=True, exist_ok=True)
        replaced.mkdir(exist_ok=True)
        yield staged
        if not replaced.exists():
            raise IrisureError(f"{directory}: another command has written this directory meanwhile")
        if directory.is_dir():
            _replace_entries(directory, staged, replaced)
        elif any(staged.iterdir()):
            staged.rename(directory)
    finally:
        if not resume_key:
            shutil.rmtree(root, ignore_errors=True)
    for leftover in parent.glob(f"{prefix}*"):  # also those of killed processes
        shutil.rmtree(leftover, ignore_errors=True)


def _replace_entries(directory: Path, staged: Path, replaced: Path) -> None:
    """Move all old entries out before any new one moves in, so that they never mix. Any failure is rolled back."""
    additions = list(_list_moves(staged, directory))
    removals = [(path, replaced / str(index)) for index, (_, path) in enumerate(additions) if os.path.lexists(path)]
    with ExitStack() as rollback:
        for source, target in removals + additions:
            rollback.callback(_undo_move, source, target)
            try:
                os.replace(source, target)
            except PermissionError as error:  # Windows cannot rename a file that is open or memory-mapped
                cause = f"cannot be replaced ({error.strerror}); close what has it open, or choose another directory"
                raise IrisureError(f"{directory / source.name}: {cause}") from error
        rollback.pop_all()


def _list_moves(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the renames that merge the directory `source` into `target`."""
    for entry in sorted(source.iterdir()):
        if not (target / entry.name).is_dir():
            yield entry, target / entry.name
        elif entry.is_dir():
            yield from _list_moves(entry, target / entry.name)
        else:
            raise IrisureError(f"{target / entry.name}: is a directory, and cannot be replaced by a file")


def _undo_move(source: Path, target: Path) -> None:
    if not os.path.lexists(source):
        with suppress(FileNotFoundError):
            os.replace(target, source)


def _get_staging_prefix(path: Path) -> str:
    """The name is hashed, since it may already have the maximum length."""
    return f".partial-{zlib.crc32(os.fsencode(path.name)):08x}-"


def _is_written_in_place(path: Path) -> bool:
    # /dev/stdout is a link to whatever the shell has opened, which may be a regular file.
    return (path.exists() and not path.is_file()) or path.absolute().parent in (Path("/dev"), Path("/dev/fd"))


def require_replaceable(path: Path) -> None:
    """Raise unless `stage_file` can write `path`; its temporary file needs a writable parent directory."""
    _require_writable(path, path if _is_written_in_place(path) else path.resolve().parent)


def require_output_directory(directory: Path, *, reusable: bool = False, expected: str = "") -> None:
    """Raise unless `directory` is writable and is new, empty or `reusable`. Nothing is created.

    `reusable` means that the caller has recognized its own earlier output there, and `expected` names such output for
    the error message ("a run directory"). Hidden files are ignored, because file managers create them anywhere.
    """
    if not reusable and directory.exists() and (not directory.is_dir() or any(directory.glob("[!.]*"))):
        cause = f"exists and is not {expected}" if expected else "exists already"
        raise IrisureError(f"{directory}: {cause}; choose a new path or an empty directory")
    _require_writable(directory, directory)


def _require_writable(path: Path, target: Path) -> None:
    """Check `target`, or its nearest existing ancestor, and name `path` in the error."""
    existing = next(parent for parent in (target, *target.absolute().parents) if os.path.exists(parent))
    if existing != path and not existing.is_dir():
        raise IrisureError(f"{path}: cannot be written, since {existing} is not a directory")
    if not os.access(existing, os.W_OK):
        raise IrisureError(f"{path}: cannot be written, since {existing} is read-only")


def write_with_parents(path: Path, data: bytes) -> None:
    """Write `data` atomically in a locked directory. The checks of `stage_file` would cost more than a mask."""
    target = path if path.is_symlink() else path.with_name(f"{_get_staging_prefix(path)}locked")
    try:
        target.write_bytes(data)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
    try:
        target.replace(path)
    except OSError:
        target.unlink(missing_ok=True)
        raise
