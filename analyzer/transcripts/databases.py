"""Reads an agent's SQLite file from a private copy, since even reading writes to its index."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from analyzer.errors import InputError

COPY_TRIES = 5
LOG_SUFFIX = "-wal"
_MAGIC = b"SQLite format 3\0"
_LOG_HEADER_BYTES = 32


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def log_of(path: Path) -> Path:
    """The write-ahead log, which holds the newest rows while the agent runs."""
    return Path(f"{os.path.realpath(path)}{LOG_SUFFIX}")


@contextmanager
def snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.db")
        if not any(_copied_whole(path, copy) for _ in range(COPY_TRIES)):
            raise OSError("it kept changing; try again")
        try:
            with closing(sqlite3.connect(copy)) as database:
                database.text_factory = lambda text: text.decode(errors="replace")
                yield database
        except sqlite3.Error as error:
            raise InputError(f"is a damaged or unfamiliar database ({error})") from error


def _copied_whole(path: Path, copy: Path) -> bool:
    """Copies the database and its log. Returns False if a checkpoint or a new log spoilt that."""
    before = _generation(path)
    shutil.copyfile(path, copy)
    log_of(copy).unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        shutil.copyfile(log_of(path), log_of(copy))
    return _generation(path) == before


def _generation(path: Path) -> tuple[int, int, bytes]:
    status, header = path.stat(), b""
    with suppress(FileNotFoundError), log_of(path).open("rb") as log:
        header = log.read(_LOG_HEADER_BYTES)
    return status.st_size, status.st_mtime_ns, header
