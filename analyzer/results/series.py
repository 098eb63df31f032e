"""What the charts of `replay` and `compare` draw, request by request."""

import polars as pl
from msgspec import Struct


class ThreadRun(Struct, frozen=True):
    """One thread under one policy."""

    policy: str
    # prompt, broke, blocked, and the thresholds: warning, trigger, blocking
    requests: pl.DataFrame
    events: pl.DataFrame  # request, layer, tokens_before, failed, compacted


class Timeline(Struct, frozen=True):
    thread: str
    recorded: pl.DataFrame  # request, time_ms, prompt, broke, compactions
    runs: list[ThreadRun]


class RunSeries(Struct, frozen=True):
    """The dictionaries go by the name of a policy, or "recorded"."""

    timelines: list[Timeline]
    trigger_points: dict[str, list[int]]  # the context before each automatic compaction
    failure_streaks: dict[str, list[int]]
    break_causes: dict[str, pl.DataFrame]
