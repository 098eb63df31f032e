"""Ranks scenarios against a baseline, cheapest first, and says how sure that is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from analyzer.experiment import uncertainty
from analyzer.experiment.comparison import BASELINE, Comparison, Mask, Numbers, compare
from analyzer.experiment.other_models import MODEL_KEYS
from analyzer.experiment.reaction import break_even
from analyzer.experiment.scenario import Scenario
from analyzer.experiment.totals import as_totals, spend, usd
from analyzer.experiment.workload import Workload
from analyzer.model.plans import MONEY_PER_TOKEN
from analyzer.model.policy import Policy
from analyzer.model.settings import SETTINGS
from analyzer.results.sweep import Ranking, Standing

THREADS_LISTED = 20
_ASSUMPTIONS = [key for key, each in SETTINGS.items() if each.assumes]


def mostly_unpriced(work: Workload, threads: Mask | None = None) -> bool:
    """Whether most of the prompt tokens that those threads sent went to models with no price."""
    unpriced, priced = work.tokens_by_pricing[slice(None) if threads is None else threads].sum(0)
    return bool(unpriced > priced)


def in_tokens(scenario: Scenario) -> Scenario:
    return replace(scenario, prices=scenario.prices._replace(in_tokens=True))


@dataclass(frozen=True)
class Ranker:
    """Ranks in money or, where models have no price, in weighted tokens."""

    work: Workload
    baseline: Scenario
    scenarios: Sequence[Scenario]
    groups: Numbers | None = None

    @cached_property
    def found(self) -> Comparison:
        return compare(
            self.work, self.baseline, self.scenarios, groups=self.groups, by_session=True
        )

    @cached_property
    def _found_in_tokens(self) -> Comparison:
        baseline, *scenarios = map(in_tokens, (self.baseline, *self.scenarios))
        return compare(self.work, baseline, scenarios, groups=self.groups, by_session=True)

    @cached_property
    def _triggers(self) -> list[int | None]:
        trigger, setup = self.work.resolver.trigger, self.work.largest_setup
        return [trigger(each.policy, setup) for each in self.found.scenarios]

    def of_all(self) -> Ranking:
        measured = self._found_in_tokens if mostly_unpriced(self.work) else self.found
        return self._ranking(self.found.pooled(), measured.pooled(), 0, probe=True)

    def of_group(self, group: int) -> Ranking:
        unpriced = mostly_unpriced(self.work, self.found.groups == group)
        measured = self._found_in_tokens if unpriced else self.found
        return self._ranking(self.found, measured, group, probe=False)

    def _ranking(self, found: Comparison, measured: Comparison, group: int, probe: bool) -> Ranking:
        rows = list(self._standings(found, measured, group))
        # Among equals, the later value is usually the larger window, which interferes least.
        order = sorted(
            (n for n, row in enumerate(rows) if n and row.change is not None and not row.assumes),
            key=lambda n: (measured.spend[n, group], rows[n].simulated.compactions, -n),
        )
        for rank, number in enumerate(order, 1):
            rows[number].rank = rank
        best = None
        if order:
            best = order[0] if measured.change(order[0], group) < 0 else BASELINE
        luck = uncertainty.from_sessions(measured, group, best)
        if luck.intervals is None and best is not None and probe:
            luck = uncertainty.from_jaggedness(self.work, measured, best, self._triggers)
        for number, row in enumerate(rows):
            if row.change is not None and luck.intervals:
                row.interval = luck.intervals[number]
            if (row.rank or number == BASELINE) and luck.ties:
                row.ties_with_best = luck.ties[number]
        return Ranking(rows[BASELINE], rows[1:], luck.jaggedness)

    def _standings(self, found: Comparison, measured: Comparison, group: int) -> Iterator[Standing]:
        names, prices = self.work.trace.threads["name"], measured.scenarios[BASELINE].prices
        thrashing = found.totals["thrashing_threads"][:, group]
        base_spend = max(1, int(measured.spend[BASELINE, group]))
        # Totals hold the threads that every change leaves out, which would skew a break-even.
        is_whole = not found.left_out[found.groups == group].any()
        own = measured.totals[:, group]
        sums = [dict(zip(own.dtype.names or (), row, strict=True)) for row in own.tolist()]
        for number, scenario in enumerate(found.scenarios):
            failing = found.failing_threads(number, group)
            how = "thrashes" if thrashing[number] > thrashing[BASELINE] else "blocks"
            ranked = not failing and group in found.ranked_groups
            yield Standing(
                status=how if failing else "ok",
                rank=None,
                change_usd=usd(found.change(number, group)) if ranked else None,
                change=measured.change(number, group) / base_spend if ranked else None,
                failing_threads=[names[thread] for thread in failing[:THREADS_LISTED]],
                assumes=assumed_otherwise(self.work, scenario.policy, self.baseline.policy),
                simulated=as_totals(found.totals[number, group]),
                unit=prices.unit,
                weighted_tokens=spend(sums[number]) // MONEY_PER_TOKEN
                if prices.in_tokens
                else None,
                trigger_tokens=self._triggers[number],
                break_even=break_even(sums[BASELINE], sums[number])
                if ranked and is_whole
                else None,
            )


def assumed_otherwise(work: Workload, policy: Policy, baseline: Policy) -> list[str]:
    stated = (key for key in _ASSUMPTIONS if key in policy.values or key in baseline.values)
    keys = [key for key in stated if policy[key] != baseline[key]]
    # A settings file can name another model too.
    moves = work.other_models.edit_for(policy) is not work.other_models.edit_for(baseline)
    return [*keys, "model.subagents"] if moves and set(MODEL_KEYS).isdisjoint(keys) else keys
