"""Did it work? The sessions since a change of settings, against those before it."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np
import polars as pl

from analyzer.apply import changes
from analyzer.experiment.inference.triggers import COUNT_SLACK
from analyzer.experiment.intervals import ends_of, ratio_draws
from analyzer.experiment.totals import recorded_requests, recorded_totals, spend, usd
from analyzer.model import codes
from analyzer.model.kinds import Value
from analyzer.model.plans import API
from analyzer.model.policy import AgentFile, Policy
from analyzer.model.rules import LIFETIME
from analyzer.questions.tuning.space import Mask, Space
from analyzer.results.tuning import (
    NOT_OBEYED,
    TOO_EARLY,
    WENT_BADLY,
    WORKED,
    FollowUp,
    MeasuredFollowUp,
)

Json = dict[str, Any]

LEAST_CASES = 5  # on each side, for a comparison
_TRIGGER_KEYS = ("window.tokens", "auto.trigger_tokens")


@dataclass(frozen=True)
class _Change:
    time_ms: int
    old: Policy
    new: Policy
    promised_share: float | None = None  # None if only the transcripts show it


def follow_up(space: Space) -> FollowUp | None:
    change = _applied(space) or _shown(space)
    if change is None:
        return None
    since: Mask = (space.facts["began_ms"] >= change.time_ms).to_numpy()
    found: Json = {
        "day": f"{datetime.fromtimestamp(change.time_ms / 1_000, UTC):%Y-%m-%d}",
        "applied": change.promised_share is not None,
        "promised_share": change.promised_share,
        "sessions": len(np.unique(space.session[since])),
        "verdict": TOO_EARLY,
    }
    if not since.any():
        return FollowUp(**found)
    work = space.work
    spent = spend(recorded_totals(work, recorded_requests(work)))[space.threads][since].sum()
    otherwise = spend(space.run([change.old])[0][0])[since].sum()
    found |= {
        **_obedience(space, change.new, since),
        "cost_usd": usd(spent),
        "old_settings_usd": usd(otherwise),
        "saving_share": float(1 - spent / max(1, otherwise)),
        "meter_saving_share": _on_own_meter(space, change.old, since),
        "requests_per_turn": _compared(*_turns(space), since),
        "rereading_tokens": _compared(*_rereading(space), since),
    }
    return msgspec.convert(found | {"verdict": _verdict(found)}, MeasuredFollowUp)


def _verdict(found: Json) -> str:
    if found["obeyed"] is False:
        return NOT_OBEYED
    saved = (
        found["saving_share"]
        if found["meter_saving_share"] is None
        else found["meter_saving_share"]
    )
    turns = found["requests_per_turn"]
    # A replay takes every request as needed, so more of them eat into the saving unseen.
    slower = (
        turns["interval"]
        and turns["interval"][0] > 0
        and (1 - saved) * turns["after"] > turns["before"]
    )
    if found["sessions"] < LEAST_CASES:
        return TOO_EARLY
    return WENT_BADLY if saved < 0 or slower else WORKED


def _as_recorded(space: Space) -> Policy:
    """Each thread's own client, with what the command line says of sizes."""
    return replace(
        space.base.changed({"replay.client": "own", "replay.mode": "inferred"}), file=None
    )


def _applied(space: Space) -> _Change | None:
    agent, own = space.settings.agent.name, _as_recorded(space)
    last = next((each for each in reversed(changes.applied()) if each.agent == agent), None)
    if last is None:
        return None
    old, new = (
        replace(own, file=AgentFile(None, {agent: each}))
        for each in (last.old_settings, last.new_settings)
    )
    return _Change(last.time_ms, old, new, last.promised_share)


def _shown(space: Space) -> _Change | None:
    """The last change that the transcripts show towards the settings in force."""
    own = _as_recorded(space)
    now = replace(own, file=space.baseline.file)
    main = space.facts.filter(role=codes.MAIN).sort("began_ms", "thread", descending=True)
    seen = _departures(space, now).join(main["thread", "began_ms"], on="thread").sort("began_ms")
    departed = seen.filter("departs")
    if departed.is_empty() or not space.settings.bearing():
        return None
    thread, until = departed["thread", "began_ms"].row(-1)
    later = seen.filter(pl.col("began_ms") > until)
    if not later["confirms"].any():
        return None
    setup = space.work.inference.setups[space.work.thread_setups[thread]]
    values: dict[str, Value] = {key: value for key, value in setup.chosen if key in _TRIGGER_KEYS}
    if lifetime := departed["lifetime"][-1]:
        values["cache.ttl"] = lifetime
    old = replace(own.changed(values), file=AgentFile(None, {space.settings.agent.name: {}}))
    return _Change(later["began_ms"][0], old, now)


def _departures(space: Space, policy: Policy) -> pl.DataFrame:
    """By thread: whether its triggers or lifetimes show that it had `policy`, or that it had
    not."""
    work, inferred = space.work, space.work.inference.steps
    setups = range(len(work.inference.setups))
    values = [work.resolver.values(policy, each) for each in setups]

    def by_situation(numbers: list[int | None]) -> pl.Series:
        return pl.Series(numbers, dtype=pl.Int64).gather(inferred["setup"])

    main, sub = (
        by_situation([LIFETIME.encode(each[key]) for each in values])
        for key in ("cache.ttl", "cache.subagent_ttl")
    )
    steps = work.trace.steps.with_columns(
        inferred["client_count"],
        line=by_situation([work.resolver.trigger(policy, each) for each in setups]),
        stated=pl.when(pl.col("role") == codes.SUBAGENT).then(sub).otherwise(main),
    )
    count, line = pl.col("client_count"), pl.col("line")
    fired = pl.col("recorded_layer") == codes.AUTO
    early = fired & (count < line - COUNT_SLACK)
    overran = (
        (pl.col("recorded_layer") == codes.NO_LAYER)
        & pl.col("is_request")
        & (count > line + COUNT_SLACK)
    )
    wrote = (pl.col("write") > 0) & (pl.col("stated") > 0) & (pl.col("caching") == codes.EXPLICIT)
    hourly = pl.col("lifetime_ms") == codes.HOUR_MS
    other_lifetime = (wrote & (pl.col("stated") != pl.col("lifetime_ms"))).any()
    return steps.group_by("thread", maintain_order=True).agg(
        departs=(early | overran).any() | other_lifetime,
        confirms=(fired | wrote).any(),
        triggers=count.filter(fired),
        lifetime=pl.when((pl.col("write") > 0).any()).then(
            pl.when(hourly.last()).then(pl.lit("1h")).otherwise(pl.lit("5m"))
        ),
    )


def _obedience(space: Space, policy: Policy, since: Mask) -> Json:
    """None if nothing since has had the chance to show it."""
    seen = _departures(space, policy)[space.threads].filter(since)
    counts = [count for each in seen["triggers"].to_list() for count in each]
    return {
        "obeyed": False if seen["departs"].any() else True if seen["confirms"].any() else None,
        "threads_that_did_not": int(seen["departs"].sum()),
        "triggers_seen": [min(counts), max(counts)] if counts else None,
        "lifetimes_seen": sorted(seen["lifetime"].drop_nulls().unique()),
    }


def _on_own_meter(space: Space, old: Policy, since: Mask) -> float | None:
    if space.meters[0] == API:
        return None
    repeated = _as_recorded(space).changed({"replay.mode": "recorded"})
    otherwise, spent = spend(space.run([old, repeated], space.meters[0])[0])[:, since].sum(axis=1)
    return float(1 - spent / max(1, otherwise))


def _turns(space: Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each session: a thread of it, its requests, and its human turns."""
    # Whole threads: a filter or a copy may hold the turn, and not the requests that answer it.
    steps = space.work.trace.steps.filter("is_request")
    typed = pl.col("human_turn") & (pl.col("role") == codes.MAIN)
    counts = steps.group_by("thread").agg(requests=pl.len(), turns=typed.sum())
    own = space.facts.with_row_index().join(counts, on="thread").group_by("session")
    rows = (
        own.agg(pl.min("index"), pl.sum("requests", "turns"))
        .filter(pl.col("turns") > 0)
        .sort("index")
    )
    return rows["index"].to_numpy(), rows["requests"].to_numpy(), rows["turns"].to_numpy()


def _rereading(space: Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each compaction: its thread, the extra growth after it, and 1."""
    samples, places = (
        space.work.calibrator.learners["reread"].samples,
        {t: n for n, t in enumerate(space.threads)},
    )
    threads = space.work.trace.steps["thread"]
    rows = [
        (places[threads[step]], tokens, 1)
        for step, tokens in samples.items()
        if threads[step] in places
    ]
    columns = np.array(rows, np.int64).reshape(-1, 3)
    return columns[:, 0], columns[:, 1], columns[:, 2]


def _compared(threads: np.ndarray, top: np.ndarray, bottom: np.ndarray, since: Mask) -> Json:
    """A recorded ratio on each side, and a 90% interval for its rise if there are cases enough."""
    sides = ~since[threads], since[threads]
    before, after = (
        float(top[each].sum() / bottom[each].sum()) if each.any() else None for each in sides
    )
    enough = min(each.sum() for each in sides) >= LEAST_CASES
    draws = (
        [ratio_draws(top[each], bottom[each], seed) for seed, each in enumerate(sides)]
        if enough
        else []
    )
    return {
        "before": before,
        "after": after,
        "interval": ends_of(draws[1] - draws[0]) if draws else None,
    }
