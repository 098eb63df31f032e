"""Runs the same engine compiled by numba, and keeps the machine code for later runs."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from analyzer.running import machine_code
from analyzer.running.job import Job, Outcome, blank_outcome, blank_workspace, hosting
from analyzer.simulation import primitives
from analyzer.simulation.engine import replay_threads
from analyzer.simulation.state import Workspace

_PACKAGE = Path(__file__).parent.parent
_ENGINE_SOURCE = ("simulation/**/*.py", "settings/*.py")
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
    return _kernel.cache_info().currsize > 0 or machine_code.is_sound(_cache_folder())


@cache
def _kernel() -> Callable[..., None]:
    import numba
    from llvmlite import ir
    from numba.extending import intrinsic, overload, register_jitable

    inlining: Any = {**_OPTIONS, "forceinline": True}

    @overload(primitives.copy_record, jit_options=inlining)
    def copy_row(to, at, source, index):  # type: ignore[no-untyped-def]
        def copy(to, at, source, index):  # type: ignore[no-untyped-def]
            to[at] = source[index]

        return copy

    @intrinsic
    def call_address(typing, address, policy, place, thread, seq, tokens, cold):  # type: ignore[no-untyped-def]
        def emit(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
            kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 6)
            return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

        return numba.int64(*[numba.int64] * 7), emit

    @overload(primitives.call_out, jit_options=inlining)
    def call_out(address, policy, place, thread, seq, tokens, cold):  # type: ignore[no-untyped-def]
        return lambda address, policy, place, thread, seq, tokens, cold: call_address(  # type: ignore[call-arg]
            address, policy, place, thread, seq, tokens, cold
        )

    for function, inline in primitives.ENGINE_FUNCTIONS.items():
        register_jitable(forceinline=inline, **_OPTIONS)(function)

    kernel: Callable[..., None] = machine_code.kept_in(
        _cache_folder(), replay_threads, nogil=True, **_OPTIONS
    )
    return kernel


def run_compiled(job: Job) -> Outcome:
    """Releases the GIL, so threads can run shards side by side."""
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
    work, outcome = Workspace._make(blank_workspace(job)), blank_outcome(job)
    with _LOADING:
        kernel = _kernel()
        machine_code.prepare(kernel, _cache_folder(), (*inputs, work, *outcome))
    with hosting(job, work) as outcome.log["callback"]:
        kernel(*inputs, work, *outcome)
    outcome.log["callback"] = 0
    return outcome
