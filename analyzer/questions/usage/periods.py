"""Days, weeks and 5-hour blocks, in the user's time."""

from datetime import datetime, timedelta, tzinfo

import polars as pl

from analyzer.model.codes import HOUR_MS

UNDATED = "undated"
BLOCK_MS = 5 * HOUR_MS
_QUARTER_MS = HOUR_MS // 4  # every zone's offset is a multiple of this


def period_labels(times_ms: pl.Series, period: str, zone: tzinfo | None) -> pl.Series:
    """Labels each time with its period's start. A week starts on Monday. A block starts on the hour
    of the first request after the previous block."""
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


def block_labels(times_ms: pl.Series, accounts: pl.Series, zone: tzinfo | None) -> pl.Series:
    """Each account has blocks of its own. Where there are several, a label ends with its name."""
    rows = pl.DataFrame({"time_ms": times_ms, "account": accounts}).with_row_index()
    by_account = rows.partition_by("account")
    labelled = (
        own.with_columns(
            label=period_labels(own["time_ms"], "block", zone)
            + (f" {own['account'][0]}" if by_account[1:] else "")
        )
        for own in by_account or [rows]
    )
    return pl.concat(labelled).sort("index")["label"]
