"""The advice, what it saves, and every check on whether to believe it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analyzer.analysis.totals import as_totals, spend, summed, usd
from analyzer.analysis.tuning import floor
from analyzer.analysis.tuning.search import Found, search
from analyzer.analysis.tuning.settings_file import settings_json
from analyzer.analysis.tuning.space import KEEP, TRIGGER_BELOW_WINDOW, Choice, Mask, Numbers, Space
from analyzer.analysis.workload import Workload
from analyzer.policy.policy import Policy
from analyzer.running.job import Job
from analyzer.settings.kinds import UNSET, Value
from analyzer.simulation.codes import MAIN

CHANGE, KEEP_SETTINGS, TOO_LITTLE_DATA = "change", "keep what you have", "too little data"
LEAST_SESSIONS = 5
LEAST_SAVING = 0.01
RESAMPLES, SEED = 2_000, 0
UPPER_BOUNDS: dict[str, dict[str, Value]] = {
    "a fixed prefix 5,000 tokens smaller": {"window.prefix_change_tokens": -5_000},
    "tool results capped at 4,000 tokens": {
        "result_cap.enabled": True,
        "result_cap.max_tokens": 4_000,
    },
}
_CALIBRATED = {"summary size": ("summary", "tokens"), "re-reading": ("reread", "reread_tokens")}


@dataclass(frozen=True)
class Tuning:
    summary: dict[str, Any]  # as JSON gives it
    curves: list[dict[str, Any]]
    policies: list[Policy]  # those that the advice is made of


def tune(work: Workload, policy: Policy) -> Tuning:
    space = Space(work, policy)
    everything = np.ones(len(space.threads), np.bool_)
    found = search(space, everything)
    choice = found.advised
    before, after = (space.totals[space.cells(each)] for each in (space.as_is, choice))
    saving = _saving(spend(before), spend(after))
    saving["interval"] = _interval(space, spend(before), spend(after))
    verdict = CHANGE
    if space.sessions < LEAST_SESSIONS:
        verdict = TOO_LITTLE_DATA
    elif saving["share"] < LEAST_SAVING or saving["interval"]["share"][0] <= 0:
        verdict = KEEP_SETTINGS
    # What is left to gain is measured from what the user will really have.
    final = choice if verdict == CHANGE else space.as_is
    final_spend = space.spend[space.cells(final)]
    baseline, advised = as_totals(summed(before)), as_totals(summed(after))
    lines, subagent_window = settings_json(space, choice)
    main_threads = work.trace.threads.filter(role=MAIN).height
    summary = {
        "verdict": verdict,
        "sessions": space.sessions,
        "threads_left_out": main_threads - int((~space.subagent).sum()),
        "settings": lines if verdict == CHANGE else {},
        "subagent_window": subagent_window if verdict == CHANGE else None,
        "best_found": lines,
        "saving": saving,
        "extra_compactions": advised["compactions"] - baseline["compactions"],
        "extra_needed_again": advised["needed_again"] - baseline["needed_again"],
        "extra_wait_minutes": (advised["wait_seconds"] - baseline["wait_seconds"]) / 60,
        "baseline": baseline,
        "advised": advised,
        "cheapest_saving": _saving(spend(before), space.spend[space.cells(found.cheapest)]),
        "windows": _windows(space, found),
        "holdout": _holdout(space),
        "sensitivity": _sensitivity(space, choice) if choice != space.as_is else [],
        "floor": _floor(space, final, spend(before)),
        "upper_bounds": [
            {
                "what": what,
                **_saving(final_spend, _spend_or(space.rerun(final, changes), final_spend)),
            }
            for what, changes in UPPER_BOUNDS.items()
        ],
    }
    return Tuning(summary, _curves(space, found), space.policies_of(choice)[0])


def _saving(before: Numbers, after: Numbers) -> dict[str, Any]:
    saved = int(before.sum() - after.sum())
    return {"usd": usd(saved), "share": saved / max(1, int(before.sum()))}


def _spend_or(rerun: tuple[Any, Mask], otherwise: Numbers) -> Numbers:
    """A thread that fails saves nothing."""
    totals, failed = rerun
    return np.where(failed, otherwise, spend(totals))


def _interval(space: Space, before: Numbers, after: Numbers) -> dict[str, list[float]]:
    """The 5th and 95th percentiles of the saving, over resampled sessions."""
    base, saved = (np.bincount(space.session, each) for each in (before, before - after))
    generator = np.random.default_rng(SEED)
    draws = (generator.integers(space.sessions, size=space.sessions) for _ in range(RESAMPLES))
    shares = [saved[draw].sum() / max(1, base[draw].sum()) for draw in draws]
    ends = [round(float(end), 6) for end in np.percentile(shares, (5, 95))]
    return {"share": ends, "usd": [usd(end * base.sum()) for end in ends]}


def _holdout(space: Space) -> dict[str, Any] | None:
    """Choose on the earlier half of the sessions, and measure on the later half."""
    if space.sessions < LEAST_SESSIONS:
        return None
    earlier = space.session < (space.sessions + 1) // 2
    choice = search(space, earlier).advised
    before, after = (space.spend[space.cells(each)][~earlier] for each in (space.as_is, choice))
    saving = _saving(before, after)
    fails = bool(space.failed[space.cells(choice)][~earlier].any())
    return {
        "earlier_sessions": (space.sessions + 1) // 2,
        "later_sessions": space.sessions // 2,
        "settings": settings_json(space, choice)[0],
        **saving,
        "holds": saving["share"] > 0 and not fails,
    }


def _sensitivity(space: Space, choice: Choice) -> list[dict[str, Any]]:
    rows = []
    for what in (*_CALIBRATED, "cache read price"):
        for factor in (0.5, 2.0):
            before, failed_before = space.rerun(space.as_is, {}, _scaled(what, factor))
            after, failed = space.rerun(choice, {}, _scaled(what, factor))
            saving = _saving(spend(before)[~failed_before], spend(after)[~failed_before])
            holds = saving["share"] > 0 and not (failed & ~failed_before).any()
            rows.append({"what": what, "factor": factor, **saving, "holds": holds})
    return rows


def _scaled(what: str, factor: float) -> Callable[[Job], Job]:
    def alter(job: Job) -> Job:
        job = replace(job, fits=job.fits.copy(), tariffs=job.tariffs.copy())
        if what in _CALIBRATED:
            learned, stated = _CALIBRATED[what]
            columns = [job.fits[learned], job.rules.stated["summary"][stated]]
        else:
            columns = [job.tariffs["read"]]
        for column in columns:
            column[column != UNSET] = column[column != UNSET] * factor
        return job

    return alter


def _floor(space: Space, choice: Choice, baseline: Numbers) -> dict[str, Any]:
    """With the lifetimes of `choice`. Hindsight may also take any schedule that a window gave."""
    work = space.work
    _, lifetimes, _ = space.options(choice)
    planned = np.zeros(work.trace.steps.height, np.bool_)
    for lifetime in np.unique(lifetimes).tolist():
        policy = space.policy(KEEP, lifetime, KEEP)
        planned |= floor.plan(work, policy, np.array(space.threads)[lifetimes == lifetime].tolist())
    cells = (slice(None), lifetimes, slice(None), np.arange(len(lifetimes)))
    tried = np.where(space.failed[cells], space.spend.max(), space.spend[cells]).min(axis=(1, 2))
    totals, failed = space.rerun(
        choice, {"auto.enabled": False}, lambda job: floor.with_plan(job, planned)
    )
    least = np.minimum(_spend_or((totals, failed), tried), tried)
    return {"cost_usd": usd(least.sum()), **_saving(baseline, least)}


def _windows(space: Space, found: Found) -> list[dict[str, Any]]:
    rows = []
    for group, (name, curve) in enumerate(zip(space.groups, found.curves, strict=True)):
        members = space.group == group
        limit = int(space.model_window[members].max())
        near = [space.windows[each] for each in curve.near_best if each != KEEP]
        advised = space.windows[found.advised.windows[group]] or None
        rows.append(
            {
                "model": name,
                "sessions": space.large_sessions(members),
                "window": advised,
                "trigger": advised and advised - TRIGGER_BELOW_WINDOW,
                "cheapest_window": min(space.windows[1 + int(curve.spend[1:].argmin())], limit),
                "near_best": [min(near), min(max(near), limit)] if near else None,
            }
        )
    return rows


def _curves(space: Space, found: Found) -> list[dict[str, Any]]:
    return [
        {
            "model": name,
            "window": window or None,
            "spend_usd": usd(curve.spend[option]) if np.isfinite(curve.spend[option]) else None,
            "compactions": int(curve.compactions[option]),
        }
        for group, (name, curve) in enumerate(zip(space.groups, found.curves, strict=True))
        for option, window in enumerate(space.windows)
        if window <= space.model_window[space.group == group].max()
    ]
