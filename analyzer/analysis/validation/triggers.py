"""Trigger points, predicted from what came before each, with a trigger not learned from it."""

import numpy as np
import polars as pl

from analyzer.analysis.breaks import time_of
from analyzer.analysis.workload import Workload
from analyzer.policy.inference import trigger_lines
from analyzer.policy.policy import Policy
from analyzer.policy.triggers import line_shown_by

NEAR_TOKENS = 3_000
SETS_THE_TRIGGER = ("window.", "auto.buffer_tokens", "auto.reserve_tokens", "auto.percent")
_SCHEMA = {
    "step": pl.Int64,
    "line": pl.Int64,
    "source": pl.String,
    "recorded": pl.Boolean,
    "predicted_step": pl.Int64,
}


def check_triggers(work: Workload, policy: Policy) -> pl.DataFrame:
    """A row for each stretch in which the client fired, or was predicted to."""
    steps, learner = work.trace.steps, work.inference.learner
    learns = policy["replay.mode"] != "rules"
    stated = any(key.startswith(SETS_THE_TRIGGER) for key in policy.values)
    values = [
        {**defaults, **policy.values} if learns else policy.values
        for defaults in work.inference.defaults
    ]
    lines = trigger_lines(steps, values)["usual"].to_numpy()
    # A thread's first prompt is no prediction.
    counts = (
        steps.select(pl.when(pl.col("parent") >= 0).then("foreseen").otherwise(0))
        .to_series()
        .to_numpy()
    )
    billed = steps["billed"].to_numpy()
    rows = []
    for thread, stretches in learner.by_thread.items():
        allowed = policy.values.get("auto.enabled", learns) and not policy["collapse.enabled"]
        for index, stretch in enumerate(stretches):
            span = slice(stretch.first_step, stretch.last_step + 1)
            learned, source = (
                learner.without(thread, index) if learns and not stated else (None, "policy")
            )
            line = np.full(span.stop - span.start, learned) if learned else lines[span]
            fires = allowed and (learned or values[thread].get("auto.enabled"))
            over = np.flatnonzero(counts[span] >= line) if fires else np.zeros(0)
            predicted = stretch.first_step + int(over[0]) if len(over) else None
            if billed[stretch.last_step] and (stretch.fired is not None or predicted is not None):
                at_end = int(line[-1]) if fires else None
                rows.append(
                    (stretch.last_step, at_end, source, stretch.fired is not None, predicted)
                )
    found = pl.DataFrame(rows, _SCHEMA, orient="row")
    found = found.hstack(
        steps["thread", "message_id", "model", "version", "foreseen", "least_count"][found["step"]]
    )
    exact = (pl.col("recorded") & (pl.col("predicted_step") == pl.col("step"))).fill_null(False)
    spurious = pl.col("predicted_step").is_not_null() & ~exact
    short = (pl.col("line") - pl.col("foreseen")).clip(0)
    # One predicted too early is as far off as the context grew in between.
    early = pl.col("foreseen") - pl.lit(steps["foreseen"]).gather(pl.col("predicted_step"))
    return found.select(
        "step",
        "model",
        "version",
        "recorded",
        "line",
        "source",
        thread=work.trace.threads["name"].gather(found["thread"]),
        request="message_id",
        predicted_count="foreseen",
        recorded_count=pl.when("recorded").then("least_count"),
        exact=exact,
        spurious=spurious,
        tokens_short=pl.when("recorded").then(short),
        near=(
            pl.col("recorded") & (pl.when(spurious).then(early).otherwise(short) <= NEAR_TOKENS)
        ).fill_null(False),
    )


def score_triggers() -> dict[str, pl.Expr]:
    recorded = pl.col("recorded").sum()
    predicted = (pl.col("exact") | pl.col("spurious")).sum()
    return {
        "recorded": recorded,
        "exact": pl.sum("exact"),
        "near": pl.sum("near"),
        "predicted": predicted,
        "spurious": pl.sum("spurious"),
        "exact_rate": pl.when(recorded > 0).then(pl.sum("exact") / recorded),
        "near_rate": pl.when(recorded > 0).then(pl.sum("near") / recorded),
        "spurious_rate": pl.when(predicted > 0).then(pl.sum("spurious") / predicted),
        "most_tokens_short": pl.max("tokens_short"),
    }


def triggers_over_time(work: Workload) -> pl.DataFrame:
    """For each recorded auto-compaction: the trigger lay above `passed` and at most at `fired`."""
    names = work.trace.threads["name"]
    steps = work.trace.steps.select("model", "version", "billed")
    rows = []
    for thread, stretches in work.inference.learner.by_thread.items():
        for each in (each for each in stretches if each.fired is not None):
            model, version, billed = steps.row(each.last_step)
            if billed:
                line = line_shown_by([each]) or each.usual
                sizes = each.passed, each.fired, each.usual, line, line + each.headroom
                rows.append((each.time_ms, names[thread], model, version, *sizes))
    texts = dict.fromkeys(("thread", "model", "version"), pl.String)
    numbers = dict.fromkeys(("passed", "fired", "default", "trigger", "window"), pl.Int64)
    found = pl.DataFrame(rows, {"time": pl.Int64, **texts, **numbers}, orient="row")
    return found.sort("time", "thread").with_columns(
        time_of("time").alias("time"),
        is_default=(pl.col("trigger") - pl.col("default")).abs() <= NEAR_TOKENS,
    )
