"""The parts of each thread's fixed prefix, in tokens that add up to it."""

import polars as pl

from analyzer.model.prefix import TOOLS, UNLOGGED

# A prefix this many times what its logged text should take holds something more, such as an image
# or the conversation that a fork inherited.
MOST_SCALING = 1.5


def itemised(threads: pl.DataFrame, steps: pl.DataFrame, logged: pl.DataFrame) -> pl.DataFrame:
    """A row for each thread and part: `kind`, `part` (its name), `tokens`, `deferrable` (the tokens
    that tool search would save) and `deferred` (whether tool search was on).

    A log with tool definitions shows the whole prefix, whose recorded size is then shared out by
    characters. Elsewhere a character counts as it does in the rest of that model's prompts.
    """
    opening = steps.filter(pl.col("seq") == 0)
    sizes = threads.select("thread", "id", "prefix", usual=opening["rough_ratio"] / 4)
    exact = pl.col("prefix") / pl.sum("chars").over("thread")
    whole = (pl.col("kind") == TOOLS).any().over("thread") & (
        exact < MOST_SCALING * pl.col("usual")
    )
    rate = pl.when(whole).then(exact).otherwise(pl.min_horizontal(exact, "usual"))
    reached = (pl.col("chars").cum_sum().over("thread") * pl.col("rate")).round().cast(pl.Int64)
    parts = (
        logged.rename({"thread": "id"})
        .join(sizes, on="id")
        .sort("thread", "position")
        .with_columns(rate=rate)
        .with_columns(reached=reached)
        .select(
            "thread",
            "kind",
            "part",
            "deferred",
            tokens=pl.col("reached") - pl.col("reached").shift(fill_value=0).over("thread"),
            deferrable=(pl.col("deferrable_chars") * pl.col("rate")).cast(pl.Int64),
        )
    )
    shown = parts.group_by("thread").agg(shown=pl.sum("tokens"))
    rest = sizes.join(shown, on="thread", how="left").select(
        "thread",
        kind=pl.lit(UNLOGGED),
        part=pl.lit(""),
        deferred=False,
        tokens=pl.col("prefix") - pl.col("shown").fill_null(0),
        deferrable=pl.lit(0, pl.Int64),
    )
    return pl.concat([parts, rest]).filter(pl.col("tokens") > 0).sort("thread", "kind", "part")
