"""The client's own count of a prompt, which is what it compares with its trigger.

It is the last prompt + the last output + characters / 4 of what came since, and that includes
attachments which the file does not show. So what the file shows can only fall short of it.
"""

import polars as pl

from analyzer.trace import codes

# The most that a replay allows for unseen attachments, where the prompt has room for them.
UNSEEN_TOKENS = 1_000
# Claude Code 1.0 counted the last response's usage, with its real output, and nothing since.
USAGE_ONLY_VERSIONS = (1_000_000, 1_000_999)


def with_client_count(steps: pl.DataFrame) -> pl.DataFrame:
    """`foreseen` uses only what came before the request. `count` is what a replay uses."""
    added = (
        pl.when(pl.col("version_number").is_between(*USAGE_ONLY_VERSIONS))
        .then(pl.col("reply_estimate").cast(pl.Int64))
        .otherwise("counted")
    )
    foreseen = pl.when(pl.col("parent") >= 0).then(pl.col("prompt_before") + added)
    steps = steps.with_columns(
        foreseen=foreseen.otherwise("prompt"),
        demand=pl.when(pl.col("parent") >= 0)
        .then(pl.col("prompt_before") + pl.col("growth") - pl.col("shrink"))
        .otherwise("prompt"),
    )
    # Firing a request late would swallow the next growth too, so doubt leans towards firing.
    room = (pl.col("demand") - pl.col("foreseen")).clip(0)
    unseen = pl.when("lost_result").then(room).otherwise(room.clip(0, UNSEEN_TOKENS))
    recorded = pl.col("pre_tokens") > 0
    return steps.with_columns(
        count=pl.when(recorded).then("pre_tokens").otherwise(pl.col("foreseen") + unseen),
        least_count=pl.when(recorded).then("pre_tokens").otherwise("foreseen"),
    )


def with_shortfall(steps: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """Adds `uncounted`. Where the client did not act, its count was below each line in force."""
    gross = pl.col("demand") + pl.col("shrink")
    quiet = pl.col("recorded_layer") == codes.NO_LAYER
    limits = (pl.when(quiet & (pl.col("least_count") < line)).then(line - 1) for line in lines)
    return steps.with_columns(uncounted=gross - pl.min_horizontal("count", *limits))
