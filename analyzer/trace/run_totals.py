"""What the totals at the end of a run hold beyond the calls that any file logs.

That is output which rows did not count, responses that logged zeros, agents that printed nothing,
and summary calls. The sum is recorded. The share that goes to summary calls is estimated.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from analyzer.model import codes
from analyzer.model.catalog import has_surcharge, plain_name
from analyzer.store.history import History
from analyzer.trace.expressions import AFTER_COMPACTION
from analyzer.trace.summary_calls import PLAUSIBLE_SHARE
from analyzer.transcripts.records import USAGE

Row = dict[str, Any]
COUNTS = (*USAGE, "searches")
PROMPT = ("input", "write", "read")
SUMMARY_TOKENS_PER_100_ROUGH = 120


def unlogged_calls(
    history: History, threads: pl.DataFrame, steps: pl.DataFrame, passes: pl.DataFrame
) -> pl.DataFrame:
    """The calls that only a run's totals account for, as more rows for `passes`."""
    statements = history.statements.filter(pl.col("run") != 0)
    if statements.is_empty():
        return passes.clear()
    totals = (
        statements.join(history.threads["thread", "session"], on="thread")
        .group_by("session", "run", "model")
        .agg(pl.max(*COUNTS))
        .sort("session", "run", "model")
    )
    covered = _requests_in_runs(threads, steps)
    logged = passes.filter(pl.any_horizontal(pl.col(USAGE) > 0) | (pl.col("searches") > 0)).join(
        covered["step", "session"], on="step"
    )
    by_session: dict[str, list[list[Row]]] = defaultdict(lambda: [[], [], []])
    for place, frame in enumerate((totals, covered, logged)):
        for row in frame.iter_rows(named=True):
            by_session[row["session"]][place].append(row)
    rows = [
        row for each in by_session.values() if each[0] and each[1] for row in _unaccounted(*each)
    ]
    return pl.DataFrame(
        [[row.get(name, 0) for name in passes.columns] for row in rows], passes.schema, orient="row"
    )


def _requests_in_runs(threads: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """The requests of a run: those that it printed, and its session's other agents meanwhile."""
    steps = steps.with_columns(threads["session"].gather(steps["thread"])).filter("is_request")
    when = pl.when("stated").then(pl.max_horizontal("time_ms", "ended_ms"))
    since = pl.when("stated").then("time_ms").min().over("session")
    meanwhile = pl.col("time_ms").is_between(since, when.max().over("session"))
    return (
        steps.filter(pl.col("stated") | ((pl.col("role") != codes.MAIN) & meanwhile))
        .sort("billed", descending=True, maintain_order=True)
        .unique("key", keep="first", maintain_order=True)
        .select(
            *("session", "step", "role", "model", "prompt_before", "summary_rough", *USAGE),
            compacted=AFTER_COMPACTION,
        )
    )


def _unaccounted(
    totals: Sequence[Row], requests: Sequence[Row], passes: Sequence[Row]
) -> Iterator[Row]:
    left: dict[str, Counter[str]] = defaultdict(Counter)
    for row in totals:
        left[plain_name(row["model"])].update({name: row[name] for name in COUNTS})
    # Responses may leave out the region or the fast mode that the client asked for.
    ids = sorted((row["model"] for row in (*totals, *requests)), key=has_surcharge)
    names = {plain_name(each): each for each in ids}
    for row in (*requests, *passes):
        model = plain_name(row["model"])
        # A gateway may answer under another name than the one that the client asked for.
        if model in left or len(left) == 1:
            own = left[model] if model in left else next(iter(left.values()))
            own.subtract({name: row.get(name, 0) for name in COUNTS})
    known_calls = {row["step"] for row in passes if row["summary"]}
    has_call_threads = any(row["role"] == codes.SUMMARY_CALL for row in requests)
    last = max(requests, key=lambda row: (-row["role"], row["step"]))
    for model, counts in left.items():
        rest, own_rows = +counts, [row for row in requests if plain_name(row["model"]) == model]
        if not rest["write_1h"] and (written := sum(row["write"] for row in own_rows)):
            rest["write_1h"] = rest["write"] * sum(row["write_1h"] for row in own_rows) // written
        compactions = [
            row for row in own_rows if row["compacted"] and row["step"] not in known_calls
        ]
        calls = _summary_calls(rest, [] if has_call_threads else compactions)
        for step, call in [*calls, (-1, rest)]:
            call["write_1h"] = min(call["write_1h"], call["write"])
            if call.total():
                place = {"step": last["step"] if step < 0 else step, "model": names[model]}
                yield {**call, **place, "summary": step >= 0, "ping": False}


def _summary_calls(
    rest: Counter[str], compactions: Sequence[Row]
) -> list[tuple[int, Counter[str]]]:
    """Takes each compaction's call out of `rest`, if that is large enough to hold them."""
    sent = sum(row["prompt_before"] for row in compactions)
    held = sum(rest[name] for name in PROMPT)
    if not sent or held < PLAUSIBLE_SHARE[0] * sent:
        return []
    whole, before = sent if held <= PLAUSIBLE_SHARE[1] * sent else held, rest.copy()
    calls = []
    for row in compactions:
        call = Counter(
            {name: before[name] * row["prompt_before"] // whole for name in (*PROMPT, "write_1h")}
        )
        call["output"] = min(
            rest["output"], row["summary_rough"] * SUMMARY_TOKENS_PER_100_ROUGH // 100
        )
        rest.subtract(call)
        calls.append((row["step"], call))
    return calls
