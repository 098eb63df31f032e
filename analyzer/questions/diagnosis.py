"""Why a thread failed or thrashed, and the smallest window in which it would not have."""

from dataclasses import dataclass

import polars as pl

from analyzer.engine.records import FAILED, OK, THRASHING
from analyzer.experiment.workload import Workload
from analyzer.model.policy import Policy
from analyzer.model.settings import number_in
from analyzer.running.job import Outcome

THREADS_DIAGNOSED = 5
WINDOW_STEP = 1_000
LARGEST_WINDOW = 16_000_000
ROUNDS_SUSPECTED = 4
# A result is the cause if it fills this share of the room between a compaction and the line.
OVERSIZED_SHARE = 0.25


@dataclass(frozen=True)
class Diagnosis:
    thread: str
    request: str | None
    trouble: str
    cause: str
    smallest_window: int | None  # None if no window avoids it
    needs_larger_model: bool


def diagnose(
    work: Workload, policy: Policy, outcome: Outcome, events: pl.DataFrame
) -> list[Diagnosis]:
    """For the first few threads in trouble. `events` are the engine's, with their `thread`."""
    totals = outcome.totals[0]
    troubled = (outcome.failed[0] | (totals["longest_failure_streak"] > 1)).nonzero()[0]
    return [
        _diagnose(work, policy, int(thread), events.filter(pl.col("thread") == thread), outcome)
        for thread in troubled[:THREADS_DIAGNOSED]
    ]


def _diagnose(
    work: Workload, policy: Policy, thread: int, events: pl.DataFrame, outcome: Outcome
) -> Diagnosis:
    totals = outcome.totals[0][thread]
    bad = events.filter(pl.col("outcome") != OK)
    # A lone failure that the thread got over is not the trouble.
    serious = bad.filter((pl.col("outcome") == THRASHING) | (pl.col("streak") > 1))
    first = (serious if serious.height else bad).row(0, named=True)
    troubles = {
        "thrashing": totals["thrashing_threads"],
        f"{totals['longest_failure_streak']} failures in a row": totals["longest_failure_streak"]
        > 1,
        f"{totals['blocked_requests']:,} blocked": totals["blocked_requests"],
    }
    step = work.trace.steps.row(first["step"], named=True)
    values = work.resolver.values(policy, work.inference.steps["setup"][first["step"]])
    limit = number_in(values, "window.model_tokens", step["model_window"])
    smallest = (
        None
        if values["replay.mode"] == "recorded"
        else _smallest_window(work, policy, thread, limit)
    )
    return Diagnosis(
        thread=work.trace.threads["name"][thread],
        request=step["message_id"] or None,
        trouble=", ".join(name for name, happened in troubles.items() if happened),
        cause=_cause(work, thread, first, events, bool(values["summary.failure_rate"])),
        smallest_window=smallest,
        needs_larger_model=smallest is not None and smallest > limit,
    )


def _cause(
    work: Workload, thread: int, first: dict[str, int], events: pl.DataFrame, seeded: bool
) -> str:
    if first["outcome"] == THRASHING and not first["threshold"]:
        return "the client stopped, as recorded"
    if first["outcome"] == FAILED and seeded:
        return "summary calls failed by chance (summary.failure_rate)"
    earlier = events.filter(pl.col("compaction_id") > 0, pl.col("step") <= first["step"])
    floor = earlier["tokens_after"][-1] if earlier.height else work.trace.threads["prefix"][thread]
    line = first["threshold"] or first["tokens_before"]
    recent = work.trace.results.filter(
        pl.col("thread") == thread,
        pl.col("step").is_between(first["step"] - ROUNDS_SUSPECTED, first["step"]),
    ).sort("tokens", "step", descending=True)
    if floor < line and recent.height and recent["tokens"][0] >= OVERSIZED_SHARE * (line - floor):
        tool, file, tokens = recent["tool", "file", "tokens"].row(0)
        if first["outcome"] != THRASHING or 4 * tokens >= floor:
            return f"an oversized {tool} result of {tokens:,} tokens" + (
                f" ({file})" if file else ""
            )
    if first["outcome"] == THRASHING:
        return f"a compaction leaves {floor:,} tokens, against a trigger of {line:,}"
    if first["outcome"] == FAILED:
        return "the recorded summary calls failed"
    return f"the context grew to {first['tokens_before']:,} tokens and nothing made room"


def _smallest_window(work: Workload, policy: Policy, thread: int, model_window: int) -> int | None:
    """By bisection, with a model as large as it takes."""

    def avoids(window: int) -> bool:
        wider = policy.changed(
            {"window.tokens": window, "window.model_tokens": max(window, model_window)}
        )
        if work.resolver.conflict(wider):
            return False
        outcome = work.local.totals(work.job([wider], only=[thread]))
        return not outcome.failed.any() and outcome.totals["longest_failure_streak"].max() <= 1

    low, high = 0, -(-model_window // WINDOW_STEP)
    while not avoids(high * WINDOW_STEP):
        low, high = high, 2 * high
        if high * WINDOW_STEP > LARGEST_WINDOW:
            return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if avoids(middle * WINDOW_STEP) else (middle, high)
    return high * WINDOW_STEP
