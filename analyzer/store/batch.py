"""Reads many files, in worker processes when there is enough to repay starting them."""

import hashlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from analyzer.agents.readers import READERS
from analyzer.errors import InputError
from analyzer.process import collect_rarely
from analyzer.transcripts import discovery
from analyzer.transcripts.reading import read_transcript
from analyzer.transcripts.records import Problem, Transcript

PARALLEL_BYTES = 40_000_000
MOST_WORKERS = 61  # Windows can wait on no more processes
FILES_PER_TASK = 4
REQUESTS_PER_BATCH = 10_000
FILES_PER_BATCH = 2_000

Progress = Callable[[int, int], None]  # work done, of how much


class File(NamedTuple):
    path: Path
    name: str  # in the store
    size: int
    modified_ns: int


class Reading(NamedTuple):
    digest: int  # a hash of what was read, so a moved or copied file keeps it
    transcript: Transcript
    retry: bool  # the read failed, perhaps through no fault of the file


Batch = list[tuple[File, Reading]]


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


def read_batches(files: Sequence[File], workers: int, progress: Progress) -> Iterator[Batch]:
    """The files' readings, in order, in batches that bound the memory."""
    total = sum(file.size for file in files)
    batch: Batch = []
    done = requests = 0
    readings = _read_files([file.path for file in files], total, workers)
    for file, reading in zip(files, readings, strict=True):
        batch.append((file, reading))
        done += file.size
        requests += sum(len(thread.requests) for thread in reading.transcript.threads)
        progress(done, total)
        if requests >= REQUESTS_PER_BATCH or len(batch) >= FILES_PER_BATCH or file is files[-1]:
            yield batch
            batch, requests = [], 0


def _read_files(paths: Sequence[Path], total_bytes: int, workers: int) -> Iterator[Reading]:
    if workers < 2 or len(paths) < 2 or total_bytes < PARALLEL_BYTES:
        return map(read_file, paths)
    return _read_in_parallel(paths, min(workers, len(paths), MOST_WORKERS))


def _read_in_parallel(paths: Sequence[Path], workers: int) -> Iterator[Reading]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker)
    try:
        per_task = max(1, min(FILES_PER_TASK, len(paths) // (8 * workers)))
        with _interrupts_held():
            readings = pool.map(read_file, paths, chunksize=per_task)
        yield from readings
    except BrokenExecutor as error:
        raise InputError("A reading process was killed; run again to finish the load.") from error
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Blocks Ctrl-C. Workers that start meanwhile inherit this, so it cannot break an import."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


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
