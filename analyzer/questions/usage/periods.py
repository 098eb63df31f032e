"""Days, weeks and 5-hour blocks, in the user's time."""

from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import polars as pl

from analyzer.errors import UsageError
from analyzer.model.codes import HOUR_MS

UNDATED = "undated"
BLOCK_MS = 5 * HOUR_MS
_QUARTER_MS = HOUR_MS // 4  # every zone's offset is a multiple of this


def zone_named(name: str | None) -> tzinfo | None:
    """None is the machine's own."""
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError) as error:
        raise UsageError(f"--timezone must be like Europe/Paris or UTC, not {name!r}.") from error


def period_labels(times_ms: pl.Series, period: str, zone: tzinfo | None) -> pl.Series:
    """Each is its period's start. A week starts on Monday, and a block on the hour of the first
    request after the last block."""
    quarters = times_ms // _QUARTER_MS * _QUARTER_MS
    labels, start = {}, -BLOCK_MS
    for time in sorted(each for each in quarters.unique() if each > 0):
        if period != "block":
            start = time
        elif time >= start + BLOCK_MS:
            start = time // HOUR_MS * HOUR_MS
        moment = datetime.fromtimestamp(start / 1_000, zone)
        moment -= timedelta(days=moment.weekday() if period == "week" else 0)
        labels[time] = f"{moment:%Y-%m-%d %H:%M}" if period == "block" else f"{moment:%Y-%m-%d}"
    return quarters.replace_strict(labels, default=UNDATED, return_dtype=pl.String)
