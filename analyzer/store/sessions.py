"""Sessions that a user names by id, or as the newest."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from analyzer.errors import InputError, UsageError
from analyzer.store.history import History

_ID = re.compile(r"[0-9a-f]{4}[0-9a-f-]*|(?:ses_|session-|rollout-)[\w-]+")


def are_ids(paths: Sequence[Path]) -> bool:
    return bool(paths) and all(
        _ID.fullmatch(str(each)) and not os.path.lexists(each) for each in paths
    )


def named_sessions(history: History, starts: Sequence[str]) -> tuple[str, ...]:
    every, found = sorted(history.threads["session"].unique()), []
    for start in starts:
        matches = [start] if start in every else [each for each in every if each.startswith(start)]
        if not matches:
            raise InputError(f"{start} does not exist, and no session's id starts with it.")
        if matches[1:]:
            raise UsageError(f"{start} could be {matches[0]} or {matches[1]}; give more of the id.")
        found += matches
    return tuple(found)


def newest_session(history: History, project: str | None) -> tuple[str, ...]:
    threads = history.threads
    if project:
        folder = pl.col("project").str.to_lowercase()
        threads = threads.filter(folder.str.contains(project.lower(), literal=True))
    requests = history.requests.join(threads["thread", "session"], on="thread")
    return tuple(requests.sort("started_ms", "session")["session"].tail(1))
