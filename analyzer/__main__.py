"""The `analyze` process, also run as `python -m analyzer`."""

import gc
import os

from analyzer.process import collect_rarely


def run() -> None:
    collect_rarely()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here is linear algebra
    from analyzer.cli import main
    from analyzer.cli.options import OWN_PROCESS

    try:
        main(prog_name="analyze", obj=OWN_PROCESS)
    finally:
        gc.freeze()  # spares the collections at exit


if __name__ == "__main__":
    run()
