"""From the paths that a user names to the recorded history that a run works on."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import IO

import polars as pl

from analyzer.agents import AGENTS, READERS
from analyzer.errors import InputError, UsageError
from analyzer.store.anonymising import write_anonymised
from analyzer.store.batch import printable
from analyzer.store.database import Connection, Notify, append, fetch, is_store, open_store
from analyzer.store.drift import drift_in_brief, drift_warnings, with_drifted
from analyzer.store.links import linked
from analyzer.store.loading import (
    File,
    Progress,
    files_to_read_again,
    is_pooled,
    load_files,
    merge_store,
    name_owner,
    stale_files,
)
from analyzer.store.rows import THREAD_PARTS
from analyzer.store.sweeps import saved_sweeps
from analyzer.transcripts import databases, discovery, lines
from analyzer.transcripts.reading import USE_PLAIN_FORMAT, holds_document

STDIN = "-"
PLACES_NAMED = 10


@dataclass(frozen=True)
class Notice:
    """A warning. `skipped` means that something in the input was lost."""

    message: str
    file: str | None = None
    line: int | None = None
    skipped: bool = False
    told: bool = False  # an earlier run read the file, and has shown this warning
    brief: str = ""  # a short form that covers all warnings of this kind

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        place = f"{self.file}:{self.line}:" if self.line else self.file
        return f"{place} {self.message}"


@dataclass(frozen=True)
class History:
    """The store's rows for the chosen files, with every copy of a response still in them."""

    threads: pl.DataFrame
    requests: pl.DataFrame
    results: pl.DataFrame
    boundaries: pl.DataFrame
    passes: pl.DataFrame
    statements: pl.DataFrame
    prefix_parts: pl.DataFrame
    limits: pl.DataFrame
    sweeps: Callable[[], pl.DataFrame]  # read on demand, since each row holds a whole policy
    notices: list[Notice]
    files: int
    files_read: int
    other_rows: int
    searched: list[Path]
    passed_over: tuple[Path, ...] = ()  # files in those folders that are in no known format
    stores_merged: int = 0

    @property
    def why_empty(self) -> str:
        if not self.notices:
            places = ", ".join(map(printable, self.searched[:PLACES_NAMED])) or "the store"
            found = f"No transcript with a model response was found in {places}."
            if self.files or not self.passed_over:
                return found
            return (
                f"{found} {len(self.passed_over):,} file(s) there, such as "
                f"{printable(self.passed_over[0])}, are in no format that analyze reads. "
                f"{USE_PLAIN_FORMAT}."
            )
        more = f" (and {len(self.notices) - 1} more)" if self.notices[1:] else ""
        lead = "No model response could be read: " if self.notices[0].line else ""
        return f"{lead}{str(self.notices[0]).rstrip('.')}{more}."


@dataclass
class _Inputs:
    """What the named paths turned out to be."""

    searched: list[Path]
    files: dict[str, File] = field(default_factory=dict)
    stores: list[Path] = field(default_factory=list)
    remembered: list[str] = field(default_factory=list)  # paths whose stored history is wanted
    missing: list[Path] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._sessions = discovery.SessionFiles(self._unreadable)
        self._real_folder = cache(lambda folder: Path(os.path.realpath(folder)))

    def add(self, path: Path, scratch: ExitStack) -> None:
        if str(path) == STDIN:
            self._spool(sys.stdin.buffer, "stdin", scratch)
        elif path.is_dir():
            self._add_folder(path)
        elif is_store(path):
            self.stores.append(path.resolve())
            self.remembered.append(printable(path.resolve()))
        elif path.is_file():
            self.remembered.append(_stored_name(discovery.subagent_folder(path)))
            self.add_session(path)
        elif path.is_fifo():
            self._spool(scratch.enter_context(path.open("rb")), path.name, scratch)
        elif path.exists():
            raise InputError(f"{path} is neither a file nor a folder.")
        else:
            self.missing.append(path)
            self.remembered += map(_stored_name, (path, discovery.subagent_folder(path)))

    def add_session(self, path: Path) -> None:
        for file in self._sessions.of(path):
            self._add_file(file)

    def sorted_files(self) -> list[File]:
        return [self.files[name] for name in sorted(self.files)]

    def _add_folder(self, folder: Path) -> None:
        self.remembered.append(_stored_name(folder))
        for file in discovery.files_under(folder, self._unreadable, self._is_wanted):
            self._add_file(file)

    def _is_wanted(self, path: Path) -> bool:
        """Whether a JSON file or a database is a transcript. Agents keep many that are not."""
        try:
            if any(path.match(each) for reader in READERS for each in reader.database_names):
                return True
            if discovery.is_document(path) and path.is_file() and holds_document(path, READERS):
                return True
        except OSError as error:
            self._unreadable(error)
        except InputError:
            return True  # reading it says what is wrong
        self.passed_over.append(path)
        return False

    def _add_file(self, path: Path, name: str = "") -> None:
        try:
            status = path.stat()
        except OSError as error:
            self._unreadable(error)
            return
        if stat.S_ISREG(status.st_mode):
            real = str(self._real_folder(path.parent) / path.name)
            real = os.path.realpath(path) if path.is_symlink() else real
            name = name or printable(real)
            size, modified_ns = status.st_size, status.st_mtime_ns
            with suppress(OSError):
                log = os.stat(real + databases.LOG_SUFFIX)  # noqa: PTH116
                size, modified_ns = size + log.st_size, max(modified_ns, log.st_mtime_ns)
            self.files[name] = File(path, name, size, modified_ns)

    def _unreadable(self, error: OSError) -> None:
        message = f"cannot be read ({error.strerror})"
        self.notices.append(Notice(message, printable(error.filename), skipped=True))

    def _spool(self, stream: IO[bytes], name: str, scratch: ExitStack) -> None:
        path = Path(scratch.enter_context(tempfile.TemporaryDirectory()), name)
        with path.open("wb") as file:
            while file.tell() <= lines.SIZE_LIMIT_BYTES and (chunk := stream.read(lines.CHUNK)):
                file.write(chunk)
        self._add_file(path, f"<{printable(name)}>")


def _stored_name(path: Path) -> str:
    return printable(os.path.realpath(path))


def read_history(
    paths: Sequence[Path],
    store: Path | None,
    *,
    update: bool = True,
    workers: int = 1,
    person: str | None = None,
    anonymised: Path | None = None,
    notify: Notify,
    progress: Progress,
) -> History:
    """Load `paths` into `store` and return their rows. No paths means the agents' own folders
    and, with them, everything that the store holds."""
    with ExitStack() as scratch:
        agents = AGENTS.values() if update and not paths else ()
        own_folders = [folder for agent in agents for folder in agent.log_folders()]
        inputs = _Inputs([*paths, *own_folders])
        try:
            for path in [*paths, *filter(Path.exists, own_folders)]:
                inputs.add(path, scratch)
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read ({error.strerror}).") from error
        if inputs.missing and not (store and store.exists()):
            raise InputError(f"{inputs.missing[0]} does not exist.")
        if store and not (update or paths or store.exists()):
            raise InputError(f"The store {store} does not exist.")
        if store and store.resolve() in inputs.stores:
            raise UsageError(f"{store} cannot be merged into itself.")
        found = inputs.sorted_files()

        def wanted(connection: Connection) -> list[File]:
            if not paths and person is None and is_pooled(connection):
                return []
            for path in files_to_read_again(connection) if update and not paths else ():
                inputs.add_session(path)
            return inputs.sorted_files()

        def changes(connection: Connection) -> bool:
            adds = inputs.stores or person is not None
            return bool(adds or stale_files(connection, wanted(connection)))

        with open_store(store, notify, changes, migrating=update) as connection:
            _check_remembered(connection, inputs.missing)
            for other in inputs.stores:
                merge_store(connection, other, person)
            if not (files := wanted(connection)) and found:
                notify("This store holds only other people's sessions, so yours were not added.")
            read = load_files(connection, files, workers, progress)
            if person is not None:
                name_owner(connection, found, person)
            if anonymised:
                write_anonymised(connection, anonymised, person, notify)
            return _select(
                connection, inputs, not paths, read, partial(saved_sweeps, store, notify)
            )


def _check_remembered(connection: Connection, missing: list[Path]) -> None:
    for path in missing:
        name = _stored_name(path)
        query = "SELECT 1 FROM paths WHERE path = ? OR starts_with(path, ?) LIMIT 1"
        if not connection.execute(query, [name, name + os.sep]).fetchall():
            raise InputError(f"{path} does not exist.")


def _select(
    connection: Connection,
    inputs: _Inputs,
    everything: bool,
    read: set[str],
    sweeps: Callable[[], pl.DataFrame],
) -> History:
    stored = connection.sql("SELECT path, source, current FROM paths ORDER BY ALL").fetchall()
    remembered = set(inputs.remembered)

    def is_remembered(name: str) -> bool:
        while name not in remembered and os.sep in name:
            name = name.rpartition(os.sep)[0]
        return name in remembered

    present = [(name, source) for name, source, now in stored if now and name in inputs.files]
    chosen = {source for name, source, _ in stored if everything or is_remembered(name)}
    chosen.update(source for _, source in present)
    where = ""
    if chosen != {source for _, source, _ in stored}:
        connection.execute("CREATE TEMP TABLE chosen (source BIGINT)")
        append(connection, "chosen", pl.DataFrame({"source": list(chosen)}, {"source": pl.Int64}))
        where = "WHERE source IN (SELECT source FROM chosen)"
    tables = {
        table: fetch(connection, f"SELECT * EXCLUDE (source) FROM {table} {where}")
        for table in ("threads", *THREAD_PARTS)
    }
    people = fetch(connection, "SELECT thread, person FROM threads JOIN sources ON id = source")
    tables["threads"] = tables["threads"].join(people, on="thread", maintain_order="left")
    drift = fetch(connection, f"FROM drift {where}")
    tables = linked(tables | {"threads": with_drifted(tables["threads"], drift)})
    brief = drift_in_brief(drift)
    drifted = [Notice(message, skipped=True, brief=brief) for message in drift_warnings(drift)]
    sources = connection.sql("SELECT id, format <> '', other_rows FROM sources").fetchall()
    usable = [other_rows for source, known, other_rows in sources if known and source in chosen]
    return History(
        **tables,
        sweeps=sweeps,
        notices=inputs.notices + _problems(connection, present, read) + drifted,
        files=len(usable),
        files_read=len(read),
        other_rows=sum(usable),
        searched=inputs.searched,
        passed_over=tuple(inputs.passed_over),
        stores_merged=len(inputs.stores),
    )


def _problems(
    connection: Connection, present: list[tuple[str, int]], read: set[str]
) -> list[Notice]:
    by_source: dict[int, list[tuple[int | None, str, bool]]] = {}
    query = "SELECT source, line, message, skipped FROM problems ORDER BY ALL"
    for source, line, message, skipped in connection.sql(query).fetchall():
        by_source.setdefault(source, []).append((line, message, skipped))
    here = _stored_name(Path()) + os.sep
    return [
        Notice(message, name.removeprefix(here), line, skipped, told=name not in read)
        for name, source in present
        for line, message, skipped in by_source.get(source, [])
    ]
