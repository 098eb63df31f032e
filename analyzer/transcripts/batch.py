"""Reads many files, in worker processes when there is enough to repay starting them."""

import hashlib
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from analyzer.errors import InputError
from analyzer.transcripts.discovery import stem_of
from analyzer.transcripts.reading import read_transcript
from analyzer.transcripts.records import Problem, Transcript

PARALLEL_BYTES = 40_000_000
FILES_PER_TASK = 4


class Reading(NamedTuple):
    digest: int  # of what was read, so a moved or copied file keeps it
    transcript: Transcript
    retry: bool  # the fault may not lie in the file


def read_file(path: Path) -> Reading:
    """An unusable file reads as a transcript with no format and one problem."""
    retry = False
    try:
        transcript = read_transcript(path, printable(stem_of(path)))
    except InputError as error:
        transcript = Transcript("", [], [Problem(None, str(error))])
        retry = isinstance(error.__cause__, OSError)
    digest = hashlib.blake2b(msgspec.msgpack.encode(transcript), digest_size=8).digest()
    return Reading(int.from_bytes(digest) >> 1, transcript, retry)


def printable(name: str | Path) -> str:
    """A file name as text, even where its bytes are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def read_files(paths: Sequence[Path], total_bytes: int, workers: int) -> Iterator[Reading]:
    if workers < 2 or len(paths) < 2 or total_bytes < PARALLEL_BYTES:
        yield from map(read_file, paths)
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("spawn"), _follow_parent)
    try:
        per_task = max(1, min(FILES_PER_TASK, len(paths) // (8 * workers)))
        yield from pool.map(read_file, paths, chunksize=per_task)
    except BrokenExecutor as error:
        raise InputError("A reading process was killed; run again to finish the load.") from error
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it ends, however that happens."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
