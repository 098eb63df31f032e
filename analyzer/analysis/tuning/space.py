"""The settings that a Claude Code user can really set, and what each choice of them costs.

Threads are independent, so one run of every (window, lifetime, idle) on every thread prices any
joint choice of windows by model, a subagent window, both lifetimes and idle compaction.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from analyzer.analysis.totals import spend
from analyzer.analysis.workload import Workload
from analyzer.errors import InputError
from analyzer.policy.catalog import STANDARD_WINDOW, plain_name
from analyzer.policy.lines import lines_of
from analyzer.policy.policy import Policy
from analyzer.running.job import Job
from analyzer.running.tables import Table
from analyzer.settings.kinds import Value
from analyzer.simulation import codes

KEEP = 0  # the first option of every setting is the value in force
TRIGGER_BELOW_WINDOW = STANDARD_WINDOW - lines_of({}, STANDARD_WINDOW).trigger
# Largest first, so that a later option always compacts sooner.
WINDOWS = (
    1_000_000,
    800_000,
    600_000,
    500_000,
    400_000,
    350_000,
    300_000,
    250_000,
    225_000,
    *range(200_000, 99_999, -10_000),
)
LIFETIMES = ("recorded", "5m", "1h")
IDLING: tuple[dict[str, Value], ...] = (
    {},
    {"idle.enabled": False},
    {"idle.enabled": True},
    {"idle.enabled": True, "idle.min_tokens": 100_000},
)
# Advice is for today's client, so both it and the baseline get today's rules.
TODAYS_CLIENT = {"replay.client": "claude-code"}
OTHER_MODELS = "other models"
SESSIONS_FOR_OWN_WINDOW = 5

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Choice:
    """An option's number for each setting."""

    windows: tuple[int, ...]  # by group of models
    subagent_window: int = KEEP
    lifetime: int = KEEP
    subagent_lifetime: int = KEEP
    idling: int = KEEP


class Space:
    """Arrays by thread cover only the threads that can be tuned, which are `threads`."""

    def __init__(self, work: Workload, policy: Policy) -> None:
        self.work = work
        self.baseline = policy.changed(TODAYS_CLIENT if policy["replay.mode"] != "rules" else {})
        work.check(self.baseline)
        facts = _tunable(work, self.baseline)
        self.threads: list[int] = facts["thread"].to_list()
        self.subagent: Mask = (facts["role"] == codes.SUBAGENT).to_numpy()
        self.large: Mask = (facts["peak"] > WINDOWS[-1] - TRIGGER_BELOW_WINDOW).to_numpy()
        starts = facts.group_by("session").agg(pl.min("start_ms")).sort("start_ms", "session")
        order = {session: number for number, session in enumerate(starts["session"])}
        self.session: Numbers = np.array(
            [order[each] for each in facts["session"]]
        )  # in time order
        self.sessions = len(order)
        models = np.array([plain_name(each) for each in facts["model"]])
        own = [
            m
            for m in sorted(set(models.tolist()))
            if self.large_sessions(models == m) >= SESSIONS_FOR_OWN_WINDOW
        ]
        labels = [model if model in own else OTHER_MODELS for model in models.tolist()]
        self.groups = [*own, OTHER_MODELS] if OTHER_MODELS in labels else own
        self.group: Numbers = np.array([self.groups.index(label) for label in labels])
        self.model_window: Numbers = facts["model_window"].to_numpy()
        self.windows = (
            0,
            *(each for each in WINDOWS if each <= max(self.model_window.max(), WINDOWS[-1])),
        )

        shape = len(self.windows), len(LIFETIMES), len(IDLING)
        self.policies = [self.policy(*option) for option in product(*map(range, shape))]
        outcome = work.runner.totals(self._job(self.policies))
        self.totals = outcome.totals.reshape(*shape, -1)  # by window, lifetime, idling and thread
        self.failed: Mask = outcome.failed.reshape(*shape, -1)
        self.spend: Numbers = spend(self.totals)
        self.as_is = Choice((KEEP,) * len(self.groups))

    def large_sessions(self, threads: Mask) -> int:
        """How many sessions among `threads` grow enough for any window to matter."""
        return len(np.unique(self.session[threads & self.large]))

    def policy(self, window: int, lifetime: int, idling: int) -> Policy:
        changes = dict(IDLING[idling])
        if window != KEEP:
            changes["window"] = self.windows[window]
        if lifetime != KEEP:
            changes |= dict.fromkeys(("cache.ttl", "cache.subagent_ttl"), LIFETIMES[lifetime])
        return self.baseline.changed(changes)

    def _job(self, policies: list[Policy]) -> Job:
        groups = np.zeros(self.work.trace.threads.height, np.int64)
        groups[self.threads] = np.arange(len(self.threads))
        return self.work.job(policies, groups, self.threads)

    def options(self, choice: Choice) -> tuple[Numbers, Numbers, Numbers]:
        """The window, lifetime and idling that `choice` means for each thread."""
        window = np.array(choice.windows)[self.group]
        return (
            np.where(self.subagent, np.maximum(window, choice.subagent_window), window),
            np.where(self.subagent, choice.subagent_lifetime, choice.lifetime),
            np.where(self.subagent, KEEP, choice.idling),
        )

    def cells(self, choice: Choice) -> tuple[Numbers, ...]:
        """An index into `totals`, `failed` and `spend` that picks each thread's result."""
        return (*self.options(choice), np.arange(len(self.threads)))

    def policies_of(self, choice: Choice) -> tuple[list[Policy], Numbers]:
        """The distinct policies that `choice` is made of, and each thread's place among them."""
        numbers = np.ravel_multi_index(self.options(choice), self.spend.shape[:3])
        used, places = np.unique(numbers, return_inverse=True)
        return [self.policies[number] for number in used], places

    def rerun(
        self,
        choice: Choice,
        changes: Mapping[str, Value],
        alter: Callable[[Job], Job] = lambda job: job,
    ) -> tuple[Table, Mask]:
        """Each thread's totals, and whether it fails, under `choice` with a further change."""
        policies, rows = self.policies_of(choice)
        job = self._job([policy.changed(changes) for policy in policies])
        outcome = self.work.local.totals(alter(job))
        cells = rows, np.arange(len(self.threads))
        return outcome.totals[cells], outcome.failed[cells]


def _tunable(work: Workload, baseline: Policy) -> pl.DataFrame:
    """Claude Code's threads that have usage and a price, less any that the baseline fails."""
    threads = work.trace.threads
    sizes = work.trace.steps.group_by("thread", maintain_order=True).agg(
        peak=pl.max("prompt"), model_window=pl.max("model_window")
    )
    facts = threads.hstack(sizes.drop("thread")).filter(
        pl.col("agent") == "claude-code",
        pl.col("role") != codes.SUMMARY_CALL,
        ~pl.col("estimated"),
        pl.Series([work.catalog[model].priced for model in threads["model"]]),
        pl.Series(~work.local.totals(work.job([baseline])).failed[0]),
    )
    if facts.is_empty():
        raise InputError(
            "tune needs Claude Code sessions that have usage and a priced model, and that the "
            "policy in force completes. For other agents, use `analyze sweep`."
        )
    return facts
