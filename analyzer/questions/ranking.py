"""Ranks the scenarios of a comparison, cheapest first."""

import polars as pl

from analyzer.experiment.comparison import BASELINE, Comparison
from analyzer.experiment.totals import as_totals, usd
from analyzer.model.policy import Policy
from analyzer.model.settings import SETTINGS
from analyzer.results.sweep import Standing

THREADS_LISTED = 20
_ASSUMPTIONS = [key for key, each in SETTINGS.items() if each.assumes]


def standings(found: Comparison, thread_names: pl.Series, group: int = 0) -> list[Standing]:
    """One for each scenario but the baseline."""
    rows = [_standing(found, thread_names, n, group) for n in range(1, len(found.scenarios))]
    ranked = [row for row in rows if row.change_usd is not None and not row.assumes]
    # Among equals, the later value is usually the larger window, which interferes least.
    ranked.reverse()
    ranked.sort(key=lambda row: (row.change_usd, row.simulated.compactions))
    for rank, row in enumerate(ranked, 1):
        row.rank = rank
    return rows


def _standing(found: Comparison, thread_names: pl.Series, scenario: int, group: int) -> Standing:
    totals, base = found.totals[scenario, group], found.totals[BASELINE, group]
    failing, change = found.failing_threads(scenario, group), found.change(scenario, group)
    how = "thrashes" if totals["thrashing_threads"] > base["thrashing_threads"] else "blocks"
    ranked = not failing and group in found.ranked_groups
    return Standing(
        status=how if failing else "ok",
        rank=None,
        change_usd=usd(change) if ranked else None,
        change=change / max(1, int(found.spend[BASELINE, group])) if ranked else None,
        failing_threads=[thread_names[thread] for thread in failing[:THREADS_LISTED]],
        assumes=_assumed(found.scenarios[scenario].policy, found.scenarios[BASELINE].policy),
        simulated=as_totals(totals),
    )


def _assumed(policy: Policy, baseline: Policy) -> list[str]:
    stated = (key for key in _ASSUMPTIONS if key in policy.values or key in baseline.values)
    return [key for key in stated if policy[key] != baseline[key]]
