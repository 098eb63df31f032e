"""The `analyze` process, also run as `python -m analyzer`."""

import gc
import os

# A run makes few cycles and many lasting objects, so the usual collections would find nothing.
ALLOCATIONS_PER_COLLECTION = 1_000_000


def run() -> None:
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here is linear algebra
    from analyzer.cli import main

    try:
        main(prog_name="analyze")
    finally:
        gc.freeze()  # spares the collections at exit


if __name__ == "__main__":
    run()
