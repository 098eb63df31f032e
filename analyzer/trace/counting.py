"""The client's own count of a prompt, which is what it compares with its trigger."""

import polars as pl


def with_client_count(steps: pl.DataFrame) -> pl.DataFrame:
    """`foreseen` uses only what came before the request. `count` is the best known."""
    foreseen = pl.when(pl.col("parent") >= 0).then(pl.col("prompt_before") + pl.col("counted"))
    steps = steps.with_columns(foreseen=foreseen.otherwise("prompt"))
    count = pl.when(pl.col("pre_tokens") > 0).then("pre_tokens").otherwise("foreseen")
    steps = steps.with_columns(count=count)
    demand = pl.col("prompt_before") + pl.col("growth") - pl.col("shrink")
    return steps.with_columns(
        uncounted=pl.when(pl.col("parent") >= 0).then(demand - pl.col("count")).otherwise(0)
    )
