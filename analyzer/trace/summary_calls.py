"""The usage of summary calls, wherever a log states it: as a thread, a pass or running totals."""

from collections.abc import Sequence

import polars as pl

from analyzer.agents.behaviour import Client
from analyzer.model import codes
from analyzer.trace.clients import by_client
from analyzer.trace.expressions import AFTER_COMPACTION
from analyzer.transcripts.records import USAGE

# What the totals leave over counts as summary calls only at this share of the compacted context.
PLAUSIBLE_SHARE = (0.6, 1.3)
LONGEST_OUTPUT = 17_387  # the reported 99.99th percentile of a summary call
CALLS = pl.Schema(
    {"step": int, "model": str, **dict.fromkeys(USAGE, int), "responses": int, "summary": bool}
)


def link_call_threads(threads: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """Pair each thread that is a summary call with its session's compaction nearest in time."""
    nearest = (
        threads.filter(pl.col("role") == codes.SUMMARY_CALL)
        .join(_compactions(threads, steps), on="session")
        .with_columns(apart=(pl.col("start_ms") - pl.col("boundary_ms")).abs())
        .sort("apart", "step", nulls_last=True)
        .unique("thread", keep="first", maintain_order=True)
        .select("thread", logs_step="step", logs_layer="recorded_layer")
    )
    return threads.join(nearest, on="thread", how="left", maintain_order="left").with_columns(
        pl.col("logs_step").fill_null(-1), pl.col("logs_layer").fill_null(codes.NO_LAYER)
    )


def _compactions(threads: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    found = steps.filter(AFTER_COMPACTION, pl.col("role") != codes.SUMMARY_CALL)
    return found.select(
        threads["session"].gather(found["thread"]),
        *("step", "recorded_layer", "boundary_ms", "time_ms", "prompt_before", "summary_rough"),
        called="model",
    )


def calls_in_statements(
    threads: pl.DataFrame, steps: pl.DataFrame, statements: pl.DataFrame
) -> pl.DataFrame:
    """The summary calls that a client's running totals hold beyond the logged responses."""
    if statements.is_empty():
        return pl.DataFrame(schema=CALLS)
    run = ["session", "model", "since_ms"]
    ends = steps.select("id", "seq", "thread", until_ms=pl.max_horizontal("time_ms", "ended_ms"))
    compactions = _compactions(threads, steps).rename({"called": "model"})
    totals = (
        statements.filter(pl.col("run") == 0)
        .rename({"thread": "id"})
        .join(ends, on=["id", "seq"])
        .join(threads.select("thread", "session"), on="thread")
        .with_columns(pl.col("model").str.strip_suffix("[1m]"))
        .join(compactions, on=["session", "model"], how="semi")
        .join(threads.filter(pl.col("logs_step") >= 0), on="session", how="anti")
        .group_by(run)
        .agg(pl.max("until_ms", *USAGE))
    )
    within = pl.col("time_ms").is_between("since_ms", "until_ms")
    logged = (
        steps.select("thread", "key", "model", "time_ms", *USAGE)
        .join(threads.select("thread", "session"), on="thread")
        .join(totals.select(*run, "until_ms"), on=["session", "model"])
        .filter(within)
        .unique([*run, "key"])
        .group_by(run)
        .agg(pl.sum(*USAGE))
    )
    left = totals.join(logged, on=run).select(
        *run, "until_ms", *(pl.col(name) - pl.col(f"{name}_right") for name in USAGE)
    )

    def share(name: str, weight: str) -> pl.Expr:
        """Divides a count among the calls by weight, in whole tokens that add up."""
        weights = pl.col(weight).clip(1)
        reached, whole = weights.cum_sum().over(run), weights.sum().over(run)
        return pl.col(name) * reached // whole - pl.col(name) * (reached - weights) // whole

    size = pl.sum_horizontal("input", "write", "read") / pl.sum("prompt_before").over(run)
    calls = (
        left.with_columns(pl.col("write_1h").clip(0))
        .join(compactions, on=["session", "model"])
        .filter(within)
        .sort("step", "since_ms")
        .filter(size.is_between(*PLAUSIBLE_SHARE), pl.all_horizontal(pl.col(USAGE) >= 0))
        .unique("step", keep="first", maintain_order=True)
    )
    return calls.select(
        "step",
        "model",
        *(share(name, "summary_rough" if name == "output" else "prompt_before") for name in USAGE),
        responses=pl.lit(0, pl.Int64),
        summary=True,
    ).with_columns(write_1h=pl.min_horizontal("write_1h", "write"))


def with_logged_calls(
    threads: pl.DataFrame, steps: pl.DataFrame, passes: pl.DataFrame, clients: Sequence[Client]
) -> pl.DataFrame:
    """Adds `call_logged`, and divides a logged output into the summary and `recorded_draft`."""
    outputs = steps.group_by("thread").agg(pl.sum("output"))
    as_threads = threads.filter(pl.col("logs_step") >= 0).join(outputs, on="thread")
    as_passes = passes.filter("summary")["step", "output"]
    calls = pl.concat([as_passes, as_threads.select(step="logs_step", output="output")])
    calls = calls.group_by("step").agg(call_output=pl.sum("output"))
    output, text = pl.col("call_output"), pl.col("recorded_summary")
    # A logged output may be a placeholder, or a share of totals that hold much else.
    final = pl.when(output > 0, output.is_between(text // 2, LONGEST_OUTPUT)).then(output)
    drafts = by_client(clients, lambda _, known: known.values.get("summary.analysis_tokens") != 0)
    steps = steps.join(calls, on="step", how="left", maintain_order="left")
    return steps.with_columns(
        call_logged=output.is_not_null(),
        summary_text=text,
        recorded_summary=pl.when(~drafts).then(final).fill_null(text),
        recorded_draft=pl.when(drafts, text > 0).then(final - text),
    ).drop("call_output")
