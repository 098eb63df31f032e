"""Policies against a baseline. Failure is never cheap, so a policy that fails is never ranked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analyzer.experiment.intervals import LEAST_SESSIONS, ends_of, ratio_draws
from analyzer.experiment.totals import spend, summed
from analyzer.experiment.workload import Workload
from analyzer.model.policy import Policy
from analyzer.running.job import Outcome
from analyzer.running.runner import combining
from analyzer.running.tables import Table


@dataclass(frozen=True)
class Contest:
    """Arrays are by policy, with the baseline first, and then by group."""

    policies: list[Policy]
    totals: Table
    ranked_spend: NDArray[np.int64]  # over only the threads that the baseline completes
    tallies: Table  # by policy and layer
    newly_failed: NDArray[np.bool_]  # by policy and thread
    left_out: NDArray[np.bool_]  # by thread: the baseline itself fails there
    groups: NDArray[np.int64]  # by thread

    @cached_property
    def ranked_groups(self) -> set[int]:
        """Those in which the baseline completes some thread."""
        return set(self.groups[~self.left_out].tolist())

    def failing_threads(self, policy: int, group: int = 0) -> list[int]:
        return np.flatnonzero(self.newly_failed[policy] & (self.groups == group)).tolist()

    def change(self, policy: int, group: int = 0) -> int:
        return int(self.ranked_spend[policy, group] - self.ranked_spend[0, group])

    def pooled(self) -> "Contest":
        """With all threads in one group."""
        return replace(
            self,
            totals=summed(self.totals)[:, None],
            ranked_spend=self.ranked_spend.sum(axis=1, keepdims=True),
            groups=np.zeros_like(self.groups),
        )

    def interval(self, policy: int) -> list[float] | None:
        """Of its share of change, over resamples of the groups."""
        if len(self.ranked_groups) < LEAST_SESSIONS:
            return None
        base, own = self.ranked_spend[[0, policy]][:, sorted(self.ranked_groups)]
        return ends_of(ratio_draws(own - base, base))


def hold_contest(
    work: Workload,
    baseline: Policy,
    policies: Sequence[Policy],
    groups: NDArray[np.int64] | None = None,
    by_thread: Outcome | None = None,
) -> Contest:
    """`by_thread` is the baseline's outcome, if the caller has it."""
    threads = work.trace.threads.height
    if groups is None:
        groups = np.zeros(threads, np.int64)
    work.check(baseline)
    base = by_thread or work.local.totals(work.job([baseline], np.arange(threads)))
    left_out, places = base.failed[0], 2 * groups + base.failed[0]
    outcomes = [base]
    totals = np.zeros((1 + len(policies), 2 * (groups.max() + 1)), base.totals.dtype)
    for name in totals.dtype.names or ():
        combining(name).at(totals[0][name], places, base.totals[0][name])
    if policies:
        outcomes.append(work.runner.totals(work.job(policies, places)))
        totals[1:, : places.max() + 1] = outcomes[1].totals
    halves = totals.reshape(len(totals), -1, 2)
    return Contest(
        [baseline, *policies],
        summed(halves),
        spend(halves[:, :, 0]),
        np.concatenate([each.tallies for each in outcomes], dtype=base.tallies.dtype),
        np.concatenate([each.failed for each in outcomes]) & ~left_out,
        left_out,
        groups,
    )
