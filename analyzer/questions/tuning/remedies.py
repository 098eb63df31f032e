"""Prices each remedy beyond the settings, alone, against today, on all of the transcripts.

A remedy is a change of policy, so `replay --policy today` with its flags gives the same saving.
"""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from analyzer.agents.in_force import with_settings
from analyzer.experiment.comparison import BASELINE, Comparison, compare
from analyzer.experiment.reaction import with_reaction
from analyzer.experiment.scenario import Prices, Scenario
from analyzer.experiment.totals import spend, usd
from analyzer.experiment.workload import Workload
from analyzer.model.plans import API
from analyzer.model.policy import AgentFile, Policy
from analyzer.questions.tuning.candidates import Candidate, candidates
from analyzer.questions.tuning.verdict import share_saved
from analyzer.results.tuning import LEAST_REMEDY, Remedy, Saving

NEAR_BEST = 0.02


def price_remedies(
    work: Workload, policy: Policy, plan: str, advised: Mapping[str, Mapping[str, Any]]
) -> tuple[list[Remedy], Saving | None]:
    """The remedies, largest saving first, and the saving of those worth doing together with the
    `advised` settings, which go by agent."""
    today = policy.changed({"replay.client": "newest"})
    today = today if today.file else with_settings(today, None)
    tried = [
        each for each in candidates(work) if not work.resolver.conflict(today.changed(each.changes))
    ]
    on_plan, at_api = _run(work, today, [today.changed(each.changes) for each in tried], plan)
    remedies = []
    for _, alike in groupby(enumerate(tried, BASELINE + 1), lambda each: each[1].what):
        usable = {number: each for number, each in alike if not on_plan.newly_failed[number].any()}
        if usable:
            safe = [each for each in usable if _never_loses(each, on_plan, at_api)]
            number = _mildest_near_the_best(on_plan, safe or list(usable))
            remedies.append(_remedy(usable[number], number, number in safe, on_plan, at_api))
    remedies.sort(key=lambda each: -each.share)
    changes = {k: v for e in remedies if e.worth_doing for k, v in e.settings.items()}
    if not changes:
        return remedies, None
    contents = ChainMap(dict(advised), today.file.contents if today.file else {})  # type: ignore[arg-type]
    together = replace(today.changed(changes), file=AgentFile(None, contents))
    on_plan, at_api = _run(work, today, [together], plan)
    saving = Saving(usd=_usd_saved(at_api, 1), share=share_saved(spend(on_plan.totals)))
    return remedies, None if on_plan.newly_failed.any() else saving


def _run(
    work: Workload, today: Policy, policies: Sequence[Policy], plan: str
) -> tuple[Comparison, Comparison]:
    """On the user's plan, and at API prices."""
    found = {
        each: compare(
            work,
            Scenario(today, Prices(each)),
            [Scenario(one, Prices(each)) for one in policies],
            local=True,
        )
        for each in {plan, API}
    }
    return found[plan], found[API]


def _never_loses(number: int, *on_plans: Comparison) -> bool:
    """A subscription's weights are a guess, and each compaction can cost more requests."""
    bills = (each for found in on_plans for each in (found.spend, with_reaction(found)))
    return all(share_saved(each, number) >= 0 for each in bills)


def _mildest_near_the_best(found: Comparison, numbers: list[int]) -> int:
    bills = with_reaction(found)[numbers, 0]
    best = bills.min()
    # Near the best, but never so mild as to give up most of a small saving.
    most = best + min(NEAR_BEST * best, max(0, with_reaction(found)[BASELINE, 0] - best) / 4)
    return next(number for number, bill in zip(numbers, bills, strict=True) if bill <= most)


def _remedy(
    candidate: Candidate, number: int, is_safe: bool, on_plan: Comparison, at_api: Comparison
) -> Remedy:
    own, base = at_api.totals[number, 0], at_api.totals[BASELINE, 0]
    share = share_saved(spend(on_plan.totals), number)
    return Remedy(
        what=candidate.what,
        saving_usd=_usd_saved(at_api, number),
        flags=[
            word for key, value in candidate.changes.items() for word in ("--set", f"{key}={value}")
        ],
        settings=candidate.changes,
        share=share,
        worth_doing=is_safe and share >= LEAST_REMEDY,
        how=candidate.how,
        effort=candidate.effort,
        evidence=candidate.evidence,
        extra_compactions=int(own["compactions"] - base["compactions"]),
        extra_needed_again=int(own["needed_again"] - base["needed_again"]),
    )


def _usd_saved(found: Comparison, number: int) -> float:
    bills = spend(found.totals)[:, 0]
    return usd(bills[BASELINE] - bills[number])
