"""Reads many files, in worker processes when there is enough to repay starting them."""

import hashlib
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from pathlib import Path
from typing import NamedTuple

import msgspec

from analyzer.agents import READERS
from analyzer.errors import InputError
from analyzer.process import collect_rarely
from analyzer.transcripts import discovery
from analyzer.transcripts.reading import read_transcript
from analyzer.transcripts.records import Problem, Transcript

AHEAD_BYTES, PARALLEL_BYTES = 100_000, 40_000_000
FILES_PER_TASK = 4


class Reading(NamedTuple):
    digest: int  # of what was read, so a moved or copied file keeps it
    transcript: Transcript
    retry: bool  # the fault may not lie in the file


_AHEAD: dict[Path, Future[Reading]] = {}


def read_file(path: Path) -> Reading:
    """An unusable file reads as a transcript with no format and one problem."""
    retry = False
    try:
        transcript = read_transcript(path, printable(discovery.stem_of(path)), READERS)
    except InputError as error:
        transcript = Transcript("", [], [Problem(None, str(error))])
        retry = isinstance(error.__cause__, OSError)
    digest = hashlib.blake2b(msgspec.msgpack.encode(transcript), digest_size=8).digest()
    return Reading(int.from_bytes(digest) >> 1, transcript, retry)


def printable(name: str | Path) -> str:
    """A file name as text, even where its bytes are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def read_ahead(named: Sequence[Path]) -> None:
    """Start on a few files in another process, while this one imports its libraries."""
    try:
        files = [file for path in named for file in discovery.session_files(path, lambda _: None)]
        size = sum(file.stat().st_size for file in files)
    except OSError:
        return  # the load itself says what is wrong
    if AHEAD_BYTES <= size < PARALLEL_BYTES:
        pool = _pool(1)
        _AHEAD.update({file: pool.submit(read_file, file) for file in files})
        pool.shutdown(wait=False)


def read_files(paths: Sequence[Path], total_bytes: int, workers: int) -> Iterator[Reading]:
    try:
        if workers < 2 or len(paths) < 2 or total_bytes < PARALLEL_BYTES:
            for path in paths:
                yield _AHEAD.pop(path).result() if path in _AHEAD else read_file(path)
        else:
            yield from _read_in_parallel(paths, workers)
    except BrokenExecutor as error:
        raise InputError("A reading process was killed; run again to finish the load.") from error


def _read_in_parallel(paths: Sequence[Path], workers: int) -> Iterator[Reading]:
    pool = _pool(workers)
    try:
        per_task = max(1, min(FILES_PER_TASK, len(paths) // (8 * workers)))
        yield from pool.map(read_file, paths, chunksize=per_task)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _pool(workers: int) -> Executor:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    return ProcessPoolExecutor(workers, get_context("spawn"), _start_worker)


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and end when it ends, however that happens."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
