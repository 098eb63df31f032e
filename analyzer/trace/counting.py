"""The parts of the count that a client compares with its trigger. The engine adds them up.

The count is the last prompt + the last output + characters / 4 of what came since. Older clients
do not log all of their attachments, so what the file shows can fall short of that.
"""

from collections.abc import Sequence

import polars as pl

from analyzer.agents.behaviour import Client
from analyzer.trace.clients import client_fact
from analyzer.trace.expressions import of_parent

# If encrypted reasoning was removed from a log, its size is taken as this share of what was billed.
ENCRYPTED_PERCENT = 120


def with_client_count(steps: pl.DataFrame, clients: Sequence[Client]) -> pl.DataFrame:
    """Adds `unseen`: what the client counted beyond the logged text, where a compaction states its
    count. `likely_unseen` estimates the same from the growth alone."""
    continues = pl.col("parent") >= 0
    before = pl.col("prompt_before")
    seen = pl.col("output_before") + pl.col("since")
    visible = pl.col("reply_estimate") + pl.col("input_estimate")
    # Growth across a boundary comes from the recorded count, which a prediction may not read.
    recorded = pl.col("growth") - pl.col("shrink")
    grown = pl.when(pl.col("pre_tokens") > 0).then(visible).otherwise(recorded)
    room = (grown.cast(pl.Int64) - seen).clip(0)
    # Firing one request late would remove the next growth for free, so in doubt we count more.
    allowance = client_fact(clients, "unseen")
    encrypted = of_parent("reasoning_rough")
    return steps.with_columns(
        demand=pl.when(continues).then(before + recorded).otherwise("prompt"),
        unseen=pl.when(continues, pl.col("pre_tokens") > 0)
        .then(pl.col("pre_tokens") - before - seen)
        .otherwise(0),
        likely_unseen=pl.when("lost_result")
        .then(room)
        .otherwise(pl.min_horizontal(room, allowance)),
        reasoning=pl.when(encrypted > 0)
        .then(encrypted)
        .otherwise(of_parent("reasoning") * ENCRYPTED_PERCENT // 100),
    )
