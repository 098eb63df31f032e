"""The one comparison of scenarios with a baseline, which every question that ranks or advises uses.

A request that cannot be sent is not billed, so failure looks cheap. Two rules guard against that:
a thread in which the baseline itself fails is left out of every change, and a scenario that fails
in any other thread has no change to rank.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analyzer.experiment.intervals import LEAST_SESSIONS, ends_of, ratio_draws
from analyzer.experiment.scenario import Scenario
from analyzer.experiment.totals import spend, summed
from analyzer.experiment.workload import Workload
from analyzer.running.job import Outcome
from analyzer.running.runner import combining
from analyzer.running.tables import Table

BASELINE = 0  # its place among a comparison's scenarios
Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Comparison:
    scenarios: list[Scenario]
    totals: Table  # by scenario and group
    spend: Numbers  # the same shape: cost plus overhead, in the threads that the baseline completes
    tallies: Table  # by scenario and layer
    newly_failed: Mask  # by scenario and thread: it fails there, and the baseline does not
    left_out: Mask  # by thread: the baseline fails there
    groups: Numbers  # by thread

    @cached_property
    def ranked_groups(self) -> set[int]:
        """The groups in which the baseline completes some thread."""
        return set(self.groups[~self.left_out].tolist())

    def failing_threads(self, scenario: int, group: int = 0) -> list[int]:
        return np.flatnonzero(self.newly_failed[scenario] & (self.groups == group)).tolist()

    def change(self, scenario: int, group: int = 0) -> int:
        return int(self.spend[scenario, group] - self.spend[BASELINE, group])

    def pooled(self) -> "Comparison":
        """The same comparison with all threads in one group."""
        return replace(
            self,
            totals=summed(self.totals)[:, None],
            spend=self.spend.sum(axis=1, keepdims=True),
            groups=np.zeros_like(self.groups),
        )

    def interval(self, scenario: int) -> list[float] | None:
        """A 90% interval for the scenario's change as a share, from resampling the groups."""
        if len(self.ranked_groups) < LEAST_SESSIONS:
            return None
        base, own = self.spend[[BASELINE, scenario]][:, sorted(self.ranked_groups)]
        return ends_of(ratio_draws(own - base, base))


def compare(
    work: Workload,
    baseline: Scenario,
    scenarios: Sequence[Scenario],
    *,
    threads: Sequence[int] | None = None,
    groups: Numbers | None = None,
    local: bool = False,
) -> Comparison:
    """Runs `threads`, or else all. `groups` numbers each one's row of totals.

    With `local`, no cluster is used, as suits a few scenarios.
    """
    chosen = np.arange(work.trace.threads.height) if threads is None else np.array(threads)
    groups = np.zeros(len(chosen), np.int64) if groups is None else groups

    def run(alike: Sequence[Scenario], rows: Numbers, local: bool) -> Outcome:
        row_of_thread = np.zeros(work.trace.threads.height, np.int64)
        row_of_thread[chosen] = rows
        runner = work.local if local else work.runner
        return runner.totals(work.job_of(alike, row_of_thread, threads))

    base = run([baseline], np.arange(len(chosen)), local=True)
    left_out = base.failed[0]
    # Each group has two rows: for the threads that the baseline completes, and for the rest.
    rows = 2 * groups + left_out
    totals = np.zeros((1 + len(scenarios), 2 * (groups.max() + 1)), base.totals.dtype)
    tallies, failed = base.tallies.repeat(len(totals), 0), base.failed.repeat(len(totals), 0)
    for name in totals.dtype.names or ():
        combining(name).at(totals[BASELINE][name], rows, base.totals[0][name])
    for numbers in _batches(scenarios):
        outcome, places = run([scenarios[each] for each in numbers], rows, local), 1 + numbers
        totals[places, : rows.max() + 1] = outcome.totals
        tallies[places], failed[places] = outcome.tallies, outcome.failed
    halves = totals.reshape(len(totals), -1, 2)
    return Comparison(
        [baseline, *scenarios],
        summed(halves),
        spend(halves[:, :, 0]),
        tallies,
        failed & ~left_out,
        left_out,
        groups,
    )


def _batches(scenarios: Sequence[Scenario]) -> list[Numbers]:
    """Scenarios that differ only in their policies run as one job."""
    numbers: dict[object, list[int]] = defaultdict(list)
    for number, each in enumerate(scenarios):
        numbers[each.prices, each.edits].append(number)
    return [np.array(each) for each in numbers.values()]
