"""For each agent in the history: the advice, what it saves, and how it has turned out."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np
import polars as pl

from analyzer.agents import AGENTS
from analyzer.agents.behaviour import version_key
from analyzer.agents.in_force import InForce, in_force
from analyzer.agents.tunable import Edits, edited, look_up
from analyzer.apply import changes
from analyzer.apply.editing import edit_text
from analyzer.errors import InputError, UsageError
from analyzer.experiment.intervals import LEAST_SESSIONS
from analyzer.experiment.totals import as_totals, spend, summed, usd
from analyzer.experiment.workload import Workload
from analyzer.model.plans import API, PLANS
from analyzer.model.policy import Policy
from analyzer.questions.tuning import checks
from analyzer.questions.tuning.follow_up import follow_up
from analyzer.questions.tuning.search import Found, search
from analyzer.questions.tuning.space import KEEP, Choice, Numbers, Space, tunable_threads
from analyzer.questions.validation.trust import assess
from analyzer.results.tuning import (
    CHANGE,
    EXTRA_REQUESTS,
    KEEP_SETTINGS,
    TOO_LITTLE_DATA,
    Advice,
    AdviceExhibits,
    CurvePoint,
    Tuning,
)
from analyzer.running.tables import Table
from analyzer.trace.ownership import DAY_MS

LEAST_SAVING = 0.01
MONTH_DAYS, LEAST_DAYS = 30, 7

Json = dict[str, Any]


@dataclass(frozen=True)
class Section:
    """The advice for one agent, with the edits that would apply it."""

    advice: Advice
    exhibits: AdviceExhibits
    settings: InForce
    edits: Edits
    policy: Policy  # with the edits made

    def change(self) -> changes.Change | None:
        return changes.change_for(self.settings, self.edits, self.advice.meters[-1].share)


def summarise(work: Workload, policy: Policy, sections: list[Section]) -> Tuning:
    first = min(sections, key=lambda each: not each.settings.tunable.metered)
    advised = [each for each in sections if each.edits]
    triggers = [row.trigger for each in advised for row in each.advice.windows if row.trigger]
    idles = any(
        "idle" in key[-1].lower() and value for each in advised for key, value in each.edits.items()
    )
    return Tuning(
        **msgspec.structs.asdict(first.advice),
        policy=work.described(policy),
        curves=first.exhibits.curves,
        agents=[each.advice for each in sections],
        trust=assess(work, ["auto", *["idle"] * idles], triggers, [e.policy for e in sections]),
        calibration=work.calibration,
        exhibits=[each.exhibits for each in sections],
    )


def advise(work: Workload, policy: Policy, plan: str | None = None) -> list[Section]:
    """One for each agent that has settings to tune, costliest first."""
    if plan not in (None, *PLANS):
        raise UsageError(f"The plan must be {' or '.join(PLANS)}, not {plan!r}.")
    sections = []
    for name, agent in AGENTS.items():
        facts = tunable_threads(work, name)
        if facts.height and (settings := in_force(agent, policy.file)):
            space = Space(work, policy, settings, facts, plan)
            sections += [_section(space, stated=plan is not None)] if space.threads else []
    if not sections:
        raise InputError(
            "tune needs sessions that have usage and a priced model, from an agent with settings "
            "to tune, and that those settings complete. For others, use `analyze sweep`."
        )
    return sorted(sections, key=lambda each: -each.advice.baseline.cost_usd)


def _section(space: Space, stated: bool) -> Section:
    space.explore()
    found = search(space, np.ones(len(space.threads), np.bool_))
    best, settings = space.edits(found.advised), space.settings
    # The promise is a replay of the very file, not the sum of the search's parts.
    runs = {meter: space.run([space.baseline, space.policy(best)], meter) for meter in space.meters}
    totals, failed = runs[API]
    meters = [_on_meter(space, meter, each) for meter, (each, _) in runs.items()]
    fresh = {
        key: value for key, value in best.items() if look_up(settings.target.content, key) != value
    }
    verdict = CHANGE if fresh and not failed[1].any() and _holds(meters) else KEEP_SETTINGS
    verdict = TOO_LITTLE_DATA if space.sessions < LEAST_SESSIONS else verdict
    choice, edits = (found.advised, best) if verdict == CHANGE else (space.as_is, {})
    before, after = spend(totals)
    baseline, advised = (as_totals(summed(each)) for each in totals)
    held_out = checks.holdout(space) if verdict != TOO_LITTLE_DATA else None
    if held_out:
        held_out["settings"] = edited({}, held_out.pop("edits"))
    summary = {
        "agent": settings.agent.name,
        "verdict": verdict,
        "file": str(settings.target),
        "plan": space.plan,
        "plan_inferred": not stated,
        "sessions": space.sessions,
        "sessions_left_out": space.work.trace.threads.filter(agent=settings.agent.name)[
            "session"
        ].n_unique()
        - space.sessions,
        "threads_left_out": space.left_out,
        "period": _period(space, before, after),
        "in_force": settings.lines(),
        "settings": edited({}, fresh) if verdict == CHANGE else {},
        "subagent_window": checks.subagent_window(space, choice) if verdict == CHANGE else None,
        "best_found": edited({}, best),
        "saving": {
            **checks.saving(before, after),
            "interval": checks.interval(space, before, after),
        },
        "meters": meters,
        "lines": checks.line_effects(space, edits),
        "needs_client": _needs_client(space, edits),
        "overridden_by": [
            {"key": ".".join(key), "source": str(source)}
            for key, source in settings.overrides(best if _holds(meters) else {})
        ],
        "worse_off": checks.worse_off(space, *spend(runs[space.meters[0]][0])) if edits else [],
        "lifetime": checks.lifetime_break_even(space, edits),
        "extra_compactions": advised.compactions - baseline.compactions,
        "extra_needed_again": advised.needed_again - baseline.needed_again,
        "extra_wait_minutes": (advised.wait_seconds - baseline.wait_seconds) / 60,
        "baseline": baseline,
        "advised": advised,
        "cheapest_saving": checks.saving(before, space.spend[-1][space.cells(found.cheapest)]),
        "windows": _windows(space, found),
        "holdout": held_out,
        "sensitivity": checks.sensitivity(space, best) if best else [],
        "floor": checks.hindsight(space, choice, before),
        "upper_bounds": checks.upper_bounds(space, edits),
        "follow_up": follow_up(space),
    }
    fresh = fresh if verdict == CHANGE else {}
    exhibits = AdviceExhibits(
        settings.agent.title,
        space.tunable.window_name,
        edit_text("", fresh, str(settings.target).endswith(".toml")).rstrip() if fresh else "",
        msgspec.convert(_curves(space, found.advised), list[CurvePoint]),
    )
    return Section(msgspec.convert(summary, Advice), exhibits, settings, fresh, space.policy(edits))


def _on_meter(space: Space, meter: str, totals: Table) -> Json:
    """With recent use weighing more. `margin_requests` after each added compaction would cancel
    it."""
    before, after = spend(totals) * space.weight
    added = totals["compactions"][1] - totals["compactions"][0]
    one_more_each = float((added * after / totals["requests"][1].clip(1)).sum())
    return {
        "meter": meter,
        "share": checks.saving(before, after)["share"],
        "interval": checks.interval(space, before, after)["share"],
        "whole_period_share": checks.saving(*spend(totals))["share"],
        "margin_requests": float(before.sum() - after.sum()) / one_more_each
        if one_more_each > 0
        else None,
    }


def _holds(meters: list[Json]) -> bool:
    """It clearly saves on the meter that the user pays by, and loses on none."""
    margins = [each["margin_requests"] for each in meters if each["margin_requests"] is not None]
    return bool(
        meters[0]["share"] >= LEAST_SAVING
        and meters[0]["interval"][0] > 0
        and all(min(each["share"], each["whole_period_share"]) >= 0 for each in meters)
        and all(margin >= EXTRA_REQUESTS for margin in margins)
    )


def _period(space: Space, before: Numbers, after: Numbers) -> Json:
    """The monthly rate is that of the newest month, at API prices."""
    timed = space.facts.filter(pl.col("end_ms") > 0)
    first, last = timed.select(pl.min("began_ms"), pl.max("end_ms")).row(0)
    if not first:
        return dict.fromkeys(("first_day", "last_day", "monthly_usd", "monthly_saving_usd"))
    days, recent = (
        min(MONTH_DAYS, (last - first) / DAY_MS),
        (space.facts["age_days"] <= MONTH_DAYS).to_numpy(),
    )
    spent, saved = (
        round(usd(each[recent].sum()) * MONTH_DAYS / days, 2) if days >= LEAST_DAYS else None
        for each in (before, before - after)
    )
    first_day, last_day = (
        f"{datetime.fromtimestamp(each / 1_000, UTC):%Y-%m-%d}" for each in (first, last)
    )
    return {
        "first_day": first_day,
        "last_day": last_day,
        "monthly_usd": spent,
        "monthly_saving_usd": saved,
    }


def _needs_client(space: Space, edits: Edits) -> list[Json]:
    """The lines that the newest client in the history would not read."""
    versions = space.work.trace.steps.filter(pl.col("thread").is_in(space.threads))[
        "version"
    ].unique()
    theirs = max(versions, key=lambda each: (version_key(each), each))
    table = space.settings.agent.table
    needed = {key: table.first_to_read(space.tunable.feature(key)) for key in edits}
    return [
        {"key": ".".join(key), "needs": version, "yours": theirs}
        for key, version in needed.items()
        if version and version_key(theirs) and version_key(theirs) < version_key(version)
    ]


def _windows(space: Space, found: Found) -> list[Json]:
    rows = []
    for number, group in enumerate(space.groups):

        def window(option: int, limit: int = group.window) -> int:
            return min(space.windows[option], limit)

        near = [window(each) for each in found.near_best[number] if each != KEEP]
        advised = window(found.advised.windows[number]) or None
        curve = _curve(space, found.advised, number)[0]
        rows.append(
            {
                "model": group.name,
                "in_use": group.in_use,
                "sessions": space.large_sessions(space.group == number),
                "window": advised,
                "trigger": advised and advised - space.tunable.headroom,
                "cheapest_window": window(1 + int(curve[1:].argmin())),
                "near_best": [min(near), max(near)] if near else None,
            }
        )
    return rows


def _curve(space: Space, choice: Choice, group: int) -> tuple[np.ndarray, Numbers]:
    """A group's spend on the user's own meter, and its compactions, by window."""
    _, mixes, threads = space.cells(choice)
    cells = slice(None), mixes[space.group == group], threads[space.group == group]
    spent = np.where(space.failed[cells], np.inf, space.spend[0][cells])
    return spent.sum(axis=1), space.compactions[cells].sum(axis=1)


def _curves(space: Space, choice: Choice) -> list[Json]:
    return [
        {
            "model": group.name,
            "window": window or None,
            "spend_usd": usd(spent) if np.isfinite(spent) else None,
            "compactions": int(compactions),
        }
        for number, group in enumerate(space.groups)
        for window, spent, compactions in zip(
            space.windows, *_curve(space, choice, number), strict=True
        )
        if window <= group.window
    ]
