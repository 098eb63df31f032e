"""The ways to group threads."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from analyzer.model import codes
from analyzer.model.catalog import plain_name
from analyzer.model.projects import project_of
from analyzer.trace.ownership import PERSON


def thread_labels(threads: pl.DataFrame, by: str) -> list[str]:
    if by == "role":
        return [codes.ROLES[role] for role in threads["role"]]
    if by == "person":
        return threads.select(PERSON).to_series().to_list()
    tidy = {"model": plain_name, "project": project_of}.get(by, str)
    return [tidy(each or "") or "unknown" for each in threads[by]]


def numbered_groups(
    threads: pl.DataFrame, by: str | None
) -> tuple[list[str | None], NDArray[np.int64]]:
    """The groups' names, and for each thread the index of its group."""
    labels: Sequence[str | None] = thread_labels(threads, by) if by else [None] * threads.height
    numbers = {name: number for number, name in enumerate(sorted(set(labels), key=str))}
    return list(numbers), np.array([numbers[label] for label in labels])
