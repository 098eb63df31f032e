"""Runs the same engine compiled by numba, and keeps the machine code for later runs."""

import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from analyzer.simulation import primitives
from analyzer.simulation.engine import replay_threads
from analyzer.simulation.job import Job, Outcome, blank_outcome, blank_workspace
from analyzer.simulation.state import Workspace

_PACKAGE = Path(__file__).parent.parent
_ENGINE_SOURCE = (
    "simulation/**/*.py",
    "policy/settings.py",
    "policy/kinds.py",
    "codes.py",
    "policy/lines.py",
)
# The engine allocates nothing, so it needs no reference counts, which would triple its time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_LOADING = threading.Lock()


@cache
def _cache_folder() -> Path:
    """numba notices a change only in the entry point's file, so the name covers all the source."""
    from platformdirs import user_cache_path

    numba = find_spec("numba")
    installed = numba and numba.origin and Path(numba.origin).stat().st_mtime_ns
    digest = hashlib.sha256(f"{sys.version} {installed} {_PACKAGE}".encode(errors="replace"))
    for pattern in _ENGINE_SOURCE:
        for path in sorted(_PACKAGE.glob(pattern)):
            digest.update(path.read_bytes())
    root = os.environ.get("ANALYZE_CACHE_DIR") or user_cache_path("analyze", appauthor=False)
    return Path(root, f"engine-{digest.hexdigest()[:16]}")


def is_ready() -> bool:
    """Whether a compiled run can start without compiling."""
    return _kernel.cache_info().currsize > 0 or any(_cache_folder().glob("*/*.nbc"))


@cache
def _kernel() -> Callable[..., None]:
    import numba
    from numba.extending import overload, register_jitable

    inlining: Any = {**_OPTIONS, "forceinline": True}

    @overload(primitives.copy_record, jit_options=inlining)
    def copy_row(to, at, source, index):  # type: ignore[no-untyped-def]
        def copy(to, at, source, index):  # type: ignore[no-untyped-def]
            to[at] = source[index]

        return copy

    for function, inline in primitives.ENGINE_FUNCTIONS.items():
        register_jitable(forceinline=inline, **_OPTIONS)(function)

    folder = _cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return numba.njit(nogil=True, **_OPTIONS)(replay_threads)  # type: ignore[no-any-return]
    settings: Any = numba.config
    previous, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
    try:
        return numba.njit(nogil=True, cache=True, **_OPTIONS)(replay_threads)  # type: ignore[no-any-return]
    finally:
        settings.CACHE_DIR = previous


def run_compiled(job: Job) -> Outcome:
    """Releases the GIL, so threads can run shards side by side."""
    with _LOADING:
        kernel = _kernel()
    tables = (
        job.threads,
        job.steps,
        job.results,
        job.tariffs,
        job.fits,
        job.bills,
        job.lists,
        job.rules.table(),
    )
    # A read-only or strided table would be another type to numba, and compile again.
    inputs = [t if t.flags.writeable and t.flags.c_contiguous else t.copy() for t in tables]
    scratch: list[Any] = blank_workspace(job)
    outcome = blank_outcome(job)
    kernel(*inputs, Workspace(*scratch), *outcome)
    return outcome
