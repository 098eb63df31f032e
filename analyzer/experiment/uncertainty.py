"""How far a comparison's changes could be luck, and which scenarios tie with the cheapest.

With enough sessions, luck is which ones happened to be recorded, and resampling them measures it.
With fewer, it is where their last compactions happen to fall, and moving the trigger measures it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from analyzer.experiment.comparison import BASELINE, Comparison, compare
from analyzer.experiment.intervals import LEAST_SESSIONS, PERCENTILES, ratio_draws
from analyzer.experiment.workload import Workload
from analyzer.model import codes

SCENARIOS_AT_ONCE = 1_024
# The triggers tried, as shares of the highest. That is up to REACH times the scenario's own.
PROBES, REACH = np.geomspace(0.6, 1, 16), 1.25
LEAST_PROBES = 8
# Nine in ten differences between two independent draws lie within this many standard deviations.
DEVIATIONS = 1.645 * 2**0.5


class Uncertainty(NamedTuple):
    """Each list has an item for each scenario. None means that it is not known."""

    intervals: list[list[float]] | None = None  # of the change as a share, at 90%
    ties: list[bool] | None = None  # it cannot be told from the cheapest
    jaggedness: float | None = None  # a share of the baseline's spend


def from_sessions(found: Comparison, group: int, best: int | None) -> Uncertainty:
    """Intervals and ties from resampling sessions, if the group has enough of them."""

    def spend_of(first: int, count: int = 1) -> np.ndarray:
        return found.spend_by_session(group, slice(first, first + count))

    base = spend_of(BASELINE)
    if base.size < LEAST_SESSIONS:
        return Uncertainty()
    cheapest = ratio_draws(spend_of(best or BASELINE) - base, base)
    intervals, ties = [], []
    for first in range(0, len(found.scenarios), SCENARIOS_AT_ONCE):
        spent = np.ascontiguousarray(spend_of(first, SCENARIOS_AT_ONCE))
        # Many of a sweep's scenarios spend the same in every session.
        rows = spent.view(np.dtype((np.void, spent[0].nbytes))).ravel()
        _, distinct, places = np.unique(rows, return_index=True, return_inverse=True)
        draws = ratio_draws(spent[distinct] - base, base)
        ties += tie_with(cheapest, draws)[places].tolist()
        draws.sort()  # which is quicker than the selection that it spares
        ends = np.percentile(draws, PERCENTILES, axis=1, overwrite_input=True).T[places].tolist()
        intervals += [[round(low, 6), round(high, 6)] for low, high in ends]
    return Uncertainty(intervals, None if best is None else ties)


def tie_with(cheapest: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Whether each row of `draws` ties with `cheapest`. Draws are paired by their resample."""
    no_dearer = np.count_nonzero(draws <= cheapest, axis=-1)
    return np.asarray(100 * no_dearer > PERCENTILES[0] * draws.shape[-1])


def from_jaggedness(
    work: Workload, found: Comparison, best: int, triggers: list[int | None]
) -> Uncertainty:
    """Ties from moving the trigger, for a comparison of one group. `triggers` are by scenario."""
    compacts = found.tallies["fired"][:, [codes.AUTO, codes.REACTIVE]].sum(axis=1) > 0
    freed, spend = found.totals["tokens_freed"][:, 0], found.spend[:, 0]
    # Two scenarios that compact at the same places have the same luck.
    differs = (freed != freed[best]) | np.array([each != triggers[best] for each in triggers])
    moved = (compacts | compacts[best]) & differs
    jaggedness = None
    if moved.any():
        probed = next(each for each in (best, *np.flatnonzero(moved)) if compacts[each])
        jaggedness = _jaggedness(work, found, probed, triggers[probed])
    margins = np.where(moved, (jaggedness or 0) * spend[BASELINE], 0)
    return Uncertainty(None, (spend - spend[best] <= margins).tolist(), jaggedness)


def _jaggedness(
    work: Workload, found: Comparison, probed: int, trigger: int | None
) -> float | None:
    """How far the cost scatters about its trend, over triggers near the scenario's own."""
    scenario, peaks = found.scenarios[probed], found.totals["peak_context_tokens"][:, 0]
    # The context may never get any further than its peak.
    highest = min(REACH * (trigger or peaks[probed]), peaks.max())
    probes = [
        replace(scenario, policy=scenario.policy.changed({"threshold": max(1, int(each))}))
        for each in PROBES * highest
    ]
    near = compare(work, found.scenarios[BASELINE], probes, local=True)
    completes = ~near.newly_failed[1:].any(axis=1)
    if completes.sum() < LEAST_PROBES:
        return None
    shares = near.spend[1:, 0][completes] / max(1, near.spend[BASELINE, 0])
    places = np.log(PROBES[completes])
    scatter = shares - np.polyval(np.polyfit(places, shares, 1), places)
    return round(float(DEVIATIONS * scatter.std(ddof=2)), 6)
