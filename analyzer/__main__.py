"""The `analyze` process, also run as `python -m analyzer`."""

import gc
import os
import signal
import sys

from analyzer.process import collect_rarely


def run() -> None:
    interrupted = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    try:
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, interrupt)
        _run_command()
    except SystemExit:
        raise
    except BaseException:
        # Native libraries turn Ctrl-C into errors of their own, above all while being imported.
        if not interrupted:
            raise
        sys.exit("\nAborted!")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # exit handlers would print a traceback
        gc.freeze()  # spares the collections at exit


def _run_command() -> None:
    collect_rarely()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here is linear algebra
    os.environ.setdefault("POLARS_ENGINE_AFFINITY", "in-memory")  # too small to gain by streaming
    # Python gives None for a stream that was closed before it started.
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_RDONLY))
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    if not sys.stdout:
        sys.exit("Error: Standard output is closed.")
    try:
        _dispatch()
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # already told; Python would try the same bytes again at exit
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _dispatch() -> None:
    """The status line runs after every reply, and has no time for the other commands' imports."""
    match sys.argv[1:]:
        case ["status"] | ["status", "--json"] | ["status", "--beside", _] if not os.isatty(0):
            from analyzer.status.line import print_status

            print_status(sys.argv[2:] == ["--json"], *sys.argv[3:])
        case _:
            from analyzer.cli import main

            main(prog_name="analyze")


if __name__ == "__main__":
    run()
