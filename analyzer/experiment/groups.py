"""The ways to group threads."""

import polars as pl

from analyzer.model import codes
from analyzer.model.catalog import plain_name
from analyzer.transcripts.projects import project_of


def thread_labels(threads: pl.DataFrame, by: str) -> list[str]:
    if by == "role":
        return [codes.ROLES[role] for role in threads["role"]]
    if by == "person":
        return [each or "you" for each in threads["person"]]
    tidy = {"model": plain_name, "project": project_of}.get(by, str)
    return [tidy(each or "") or "unknown" for each in threads[by]]
