"""Transcripts made ready to replay: traced, packed and calibrated once, for any policy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from analyzer.analysis.fitting import Fitter, describe_calibration
from analyzer.analysis.unknowables import unknowables
from analyzer.errors import InputError, UsageError
from analyzer.policy.catalog import Catalog
from analyzer.policy.checks import conflict, idle_settings
from analyzer.policy.inference import infer, with_model_windows
from analyzer.policy.kinds import Value
from analyzer.policy.policy import Policy, load_policy
from analyzer.policy.settings import DEFAULTS
from analyzer.simulation.encoding import Encoder, beneath
from analyzer.simulation.job import Job, Outcome
from analyzer.simulation.packing import pack
from analyzer.simulation.primitives import Table
from analyzer.simulation.records import OK
from analyzer.simulation.runner import Runner
from analyzer.simulation.tariffs import Tariffs
from analyzer.store.history import History, Notice
from analyzer.trace.build import build_trace
from analyzer.trace.counting import with_shortfall
from analyzer.trace.ownership import Filters

# A command replays its input about this many times, which decides whether compiling pays.
USUAL_REPLAYS = 20


class Workload:
    def __init__(
        self, history: History, filters: Filters, catalog: Catalog, runner: Runner
    ) -> None:
        trace = build_trace(history, filters, catalog.__getitem__)
        if trace is None:
            filtered = "No request matches --since, --until, --project or --model."
            raise InputError(filtered if history.requests.height else history.why_empty)
        self.history, self.catalog = history, catalog
        trace = replace(trace, steps=with_model_windows(trace, catalog))
        self.inference = infer(trace)
        self.trace = replace(trace, steps=with_shortfall(trace.steps, self.inference.lines))
        self.runner = runner.expecting(USUAL_REPLAYS * trace.steps.height)
        self.local = replace(self.runner, scheduler=None)
        self.tariffs = Tariffs(catalog)
        self.packed = pack(self.trace, self.tariffs)
        self.packed.threads["profile"] = self.inference.profile_of
        self.encoder = Encoder(trace.tools, self.tariffs)

    @cached_property
    def fitter(self) -> Fitter:
        """Made on first use, since a query of the recording needs no calibration."""
        fitter = Fitter(self.trace)
        if self.compacted_threads:
            bare = load_policy("recorded").changed({"restore.other_tokens": 0})
            job = self._job([bare], 0, self.compacted_threads, fitter.table())
            events = self.local.detailed(job).events
            fitter.anchor(events[(events["outcome"] == OK) & (events["compaction_id"] > 0)])
        return fitter

    @cached_property
    def _fits(self) -> Table:
        return self.fitter.table()

    @cached_property
    def calibration(self) -> list[dict[str, Any]]:
        return describe_calibration(self.trace, self.fitter, self.inference)

    @cached_property
    def compacted_threads(self) -> list[int]:
        recorded = self.trace.steps.filter(pl.col("recorded_compactions") > 0)
        return recorded["thread"].unique(maintain_order=True).to_list()

    def job(
        self, policies: Sequence[Policy], groups: ArrayLike = 0, only: Sequence[int] | None = None
    ) -> Job:
        """`groups` gives each thread's row of totals, and `only` narrows the threads."""
        return self._job(policies, groups, only, self._fits)

    def _job(
        self, policies: Sequence[Policy], groups: ArrayLike, only: Sequence[int] | None, fits: Table
    ) -> Job:
        rules = self.encoder.encode(policies, self.inference.profiles)
        threads = self.packed.threads.copy()
        threads["group"] = groups
        return Job(
            threads if only is None else threads[list(only)],
            self.packed.steps,
            self.packed.results,
            self.tariffs.table(),
            fits,
            self.encoder.lists,
            rules,
            int(threads["group"].max()) + 1,
        )

    def detail(self, policy: Policy) -> Outcome:
        """One policy, with totals for each thread, its events and every request."""
        self.check(policy)
        return self.local.detailed(self.job([policy], np.arange(self.trace.threads.height)))

    def values(self, policy: Policy, profile: int) -> dict[str, Value]:
        return {**DEFAULTS, **beneath(policy, self.inference.profiles[profile]), **policy.values}

    def in_force(self, policy: Policy) -> dict[str, Value]:
        """Every setting's value, or "inferred" where that differs from thread to thread."""
        each = [self.values(policy, profile) for profile in range(len(self.inference.profiles))]
        return {
            key: value if all(other[key] == value for other in each) else "inferred"
            for key, value in each[0].items()
        }

    def by_profile(self, aggregate: pl.Expr) -> dict[int, int]:
        """`aggregate` over the steps of each inferred profile."""
        steps = self.trace.steps
        profiles = pl.Series("profile", self.inference.profile_of).gather(steps["thread"])
        return dict(steps.group_by(profiles).agg(aggregate).sort("profile").rows())

    @cached_property
    def _smallest_windows(self) -> dict[int, int]:
        return self.by_profile(pl.min("model_window"))

    def conflict(self, policy: Policy) -> str | None:
        """Why `policy` cannot work on these threads, if it cannot."""
        for number, window in self._smallest_windows.items():
            values = {**beneath(policy, self.inference.profiles[number]), **policy.values}
            if reason := conflict(values, window):
                return reason
        return None

    def check(self, policy: Policy) -> None:
        if reason := self.conflict(policy):
            raise UsageError(f"Impossible settings: {reason}.")

    def without_effect(self, policies: Sequence[Policy]) -> list[Notice]:
        """The stated settings that can change nothing under any of `policies`."""
        largest = self.trace.steps.select(pl.max("model_window")).item()
        in_force = self.in_force(policies[0])
        found = [
            idle_settings(each.values, {**in_force, **each.values}, largest) for each in policies
        ]
        return [Notice(message) for message in found[0] if all(message in other for other in found)]

    @cached_property
    def notices(self) -> list[Notice]:
        """Faults in the files, then what these recordings cannot tell."""
        return self.history.notices + unknowables(self.trace, self.catalog)
