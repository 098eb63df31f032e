"""Every check on whether to believe a piece of advice, and what is left to gain after it."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from analyzer.agents.tunable import Edits
from analyzer.experiment.edits import PlannedCompactions, ScaledSize
from analyzer.experiment.intervals import ends_of, ratio_draws
from analyzer.experiment.scenario import Prices, Scenario
from analyzer.experiment.totals import spend, usd
from analyzer.model.codes import EXPLICIT, MAIN
from analyzer.model.kinds import Value
from analyzer.model.plans import API
from analyzer.questions.tuning import floor
from analyzer.questions.tuning.search import search
from analyzer.questions.tuning.space import SESSIONS_FOR_A_WINDOW, Choice, Numbers, Space
from analyzer.results.tuning import EXTRA_REQUESTS

Json = dict[str, Any]

WORSE_SHARE, WORSE_LISTED = 0.01, 5
SUBAGENT_SAVING = 0.01
UPPER_BOUNDS: dict[str, dict[str, Value]] = {
    "a fixed prefix 5,000 tokens smaller": {"window.prefix_change_tokens": -5_000},
    "tool results capped at 4,000 tokens": {
        "result_cap.enabled": True,
        "result_cap.max_tokens": 4_000,
    },
}
_CALIBRATED = {
    "summary size": ("summary", "summary.tokens"),
    "re-reading": ("reread", "summary.reread_tokens"),
}


def saving(before: np.ndarray, after: np.ndarray) -> Json:
    saved = int(before.sum() - after.sum())
    return {"usd": usd(saved), "share": saved / max(1, int(before.sum()))}


def interval(space: Space, before: np.ndarray, after: np.ndarray) -> dict[str, list[float]]:
    base, saved = (np.bincount(space.session, each) for each in (before, before - after))
    ends = ends_of(ratio_draws(saved, base))
    return {"share": ends, "usd": [usd(end * base.sum()) for end in ends]}


def line_effects(space: Space, edits: Edits) -> list[Json]:
    """What each line saves by itself, and what it adds to the others. Recent use first."""
    alone = [{key: value} for key, value in edits.items()]
    others = [{other: value for other, value in edits.items() if other != key} for key in edits]
    policies = list(map(space.policy, ({}, edits, *alone, *others)))
    by_meter = np.array(
        [spend(space.run(policies, meter)[0]) @ space.weight for meter in space.meters]
    )
    shares = 1 - by_meter / by_meter[:, :1].clip(1)
    rows = []
    for number, (key, value) in enumerate(edits.items()):
        own, adds = shares[:, 2 + number], shares[:, 1] - shares[:, 2 + len(edits) + number]
        rows.append(
            {
                "key": ".".join(key),
                "value": value,
                "alone": float(own[0]),
                "with_the_others": float(adds[0]),
                "only_together": bool(own.min() < 0),
            }
        )
    return rows


def lifetime_break_even(space: Space, edits: Edits) -> Json | None:
    """At API prices the 1-hour cache pays once pauses cause this share of main threads' writes."""
    work, main = space.work, (space.facts["role"] == MAIN).to_numpy()
    steps = work.trace.steps.with_columns(tariff=work.packed.steps["tariff"].copy())
    own = steps.filter(pl.col("thread").is_in(space.threads), role=MAIN, caching=EXPLICIT)
    if own.is_empty() or not any("cache.ttl" in knob.ours for knob in space.tunable.knobs):
        return None
    totals, _ = space.run([space.policy(edits, {"cache.ttl": each}) for each in ("5m", "1h")])
    short, long = totals["cache_write_tokens"][:, main].sum(axis=1).tolist()
    prices = work.tariffs.table()[own["tariff"].to_numpy()]
    premium, spared = ((prices["write_1h"] - prices[name]).sum() for name in ("write", "read"))
    return {
        "break_even_share": float(premium / max(1, spared)),
        "your_share": 1 - long / max(1, short),
    }


def worse_off(space: Space, before: Numbers, after: Numbers) -> list[Json]:
    """The models, projects and people that would pay more."""
    clients = space.work.trace.clients
    facts = space.facts.with_columns(
        before=before,
        after=after,
        model=pl.Series([clients[each].model for each in space.facts["client"]]),
    )
    rows = [
        {"by": by, "name": name, "change": more / base}
        for by in ("model", "project", "person")
        if by in facts.columns
        for name, base, more in facts.group_by(by)
        .agg(pl.sum("before"), pl.sum("after") - pl.sum("before"))
        .sort(by)
        .rows()
        if name and more > WORSE_SHARE * base
    ]
    return sorted(rows, key=lambda row: -row["change"])[:WORSE_LISTED]


def holdout(space: Space) -> Json:
    """Choose on the earlier half of the sessions, and measure on the later half."""
    earlier = space.session < (space.sessions + 1) // 2
    choice = search(space, earlier).advised
    before, after = (space.spend[0][space.cells(each)][~earlier] for each in (space.as_is, choice))
    saved, fails = saving(before, after), bool(space.failed[space.cells(choice)][~earlier].any())
    return {
        "earlier_sessions": (space.sessions + 1) // 2,
        "later_sessions": space.sessions // 2,
        "edits": space.edits(choice),
        **saved,
        "holds": saved["share"] > 0 and not fails,
    }


def sensitivity(space: Space, edits: Edits) -> list[Json]:
    rows, prices = [], Prices(space.meters[0])
    sides = [Scenario(each, prices) for each in (space.baseline, space.policy(edits))]
    for what in (*_CALIBRATED, "cache read price"):
        for factor in (0.5, 2.0):
            found = space.compare(*(_scaled(each, what, factor) for each in sides))
            saved = saving(*(found.spend * space.weight)[:, ~found.left_out])
            holds = saved["share"] > 0 and not found.newly_failed.any()
            whole = saving(*found.spend)["usd"]
            rows.append({"what": what, "factor": factor, **saved, "usd": whole, "holds": holds})
    return rows


def _scaled(scenario: Scenario, what: str, factor: float) -> Scenario:
    if what not in _CALIBRATED:
        return replace(scenario, prices=scenario.prices._replace(read_factor=factor))
    learned, key = _CALIBRATED[what]
    if isinstance(stated := scenario.policy[key], int):
        return replace(scenario, policy=scenario.policy.changed({key: int(stated * factor)}))
    return scenario.edited(ScaledSize(learned, factor))


def hindsight(space: Space, choice: Choice, baseline: Numbers) -> Json:
    """At API prices, with the lifetimes of `choice`. It may also take any schedule that a window
    gave."""
    edits, (_, mixes, threads) = space.edits(choice), space.cells(choice)
    planned = floor.plan(space.work, space.policy(edits), space.threads)
    priced = np.where(space.failed, space.spend.max(), space.spend[space.meters.index(API)])
    tried = priced[:, mixes, threads].min(axis=0)
    by_hand = space.policy(edits, {"auto.enabled": False})
    found = space.compare(
        Scenario(space.baseline), Scenario(by_hand).edited(PlannedCompactions(planned))
    )
    least = np.where(found.newly_failed[1], tried, np.minimum(found.spend[1], tried))
    return {"cost_usd": usd(least.sum()), **saving(baseline, least)}


def upper_bounds(space: Space, edits: Edits) -> list[Json]:
    """A thread that fails saves nothing."""
    policies = {what: space.policy(edits, changes) for what, changes in UPPER_BOUNDS.items()}
    for more in space.tunable.upper_bounds:
        what = ", ".join(f"{key[-1]} at {value:,}" for key, value in more.items())
        policies[what] = replace(space.policy(edits), file=space.policy(edits | more).file)
    totals, failed = space.run([space.policy(edits), *policies.values()], space.meters[0])
    spent = np.where(failed, spend(totals[0]), spend(totals))
    return [
        {"what": what, **saving(spent[0], own)}
        for what, own in zip(policies, spent[1:], strict=True)
    ]


def subagent_window(space: Space, choice: Choice) -> int | None:
    """A still smaller one, which only each subagent's own definition can set."""
    if (
        not any(knob.subagents for knob in space.tunable.knobs)
        or space.large_sessions(space.subagent) < SESSIONS_FOR_A_WINDOW
    ):
        return None
    windows, mixes, threads = space.cells(choice)
    cells = (
        np.where(
            space.subagent, np.maximum(windows, np.arange(len(space.windows))[:, None]), windows
        ),
        mixes,
        threads,
    )
    reaction = 1 + EXTRA_REQUESTS * space.compactions[cells] / space.requests[cells].clip(1)
    spent = (space.spend[(slice(None), *cells)] * reaction).sum(axis=-1)
    saved = np.where(space.failed[cells].any(axis=1), 0, (1 - spent / spent[:, :1]).min(axis=0))
    return space.windows[int(saved.argmax())] if saved.max() >= SUBAGENT_SAVING else None
