"""How much work can run at once."""

import os


def usable_cores() -> int:
    """The cores that this process may use, which in a container can be fewer than exist."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
