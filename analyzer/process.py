"""What a process of ours may use."""

import gc
import os

ALLOCATIONS_PER_COLLECTION = 200_000


def collect_rarely() -> None:
    """A run makes many lasting objects and few cycles, so frequent collections find nothing."""
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)


def usable_cores() -> int:
    """The cores that this process may use, which in a container can be fewer than exist."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
