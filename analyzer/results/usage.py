"""The result of `analyze usage`."""

import polars as pl
from msgspec import Struct


class Lever(Struct, frozen=True):
    what: str
    cost_usd: float  # what it cost, which is more than changing it can save
    action: str


class UsageSeries(Struct, frozen=True):
    period: str  # "day" or "week"
    cost_over_time: pl.DataFrame  # start, and a column of USD for each charge, costliest first
    costliest_thread: str
    its_context: pl.DataFrame  # a column of tokens for each kind of content, the fixed prefix first


class Usage(Struct, frozen=True, omit_defaults=True):
    """Each split is a frame of `group`, `cost_usd` and `share`."""

    by: str | None
    total_usd: float
    estimated_usd: float
    period: list[str]
    rows: pl.DataFrame | None = None  # the split that was asked for
    # With none asked for.
    worth_changing: list[Lever] | None = None
    by_content: pl.DataFrame | None = None
    by_charge: pl.DataFrame | None = None
    by_model: pl.DataFrame | None = None
    cache_breaks: pl.DataFrame | None = None
    # The costliest, wherever content is shown.
    results: pl.DataFrame | None = None
    files: pl.DataFrame | None = None
    exhibits: UsageSeries | None = None
