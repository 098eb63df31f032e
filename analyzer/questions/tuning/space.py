"""The settings that one agent's user can really set, and what each choice of them costs.

Every choice is an edit of the agent's own file, read as the client would read it. Threads are
independent, so one run of each window with each of the other options prices any joint choice.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from analyzer.agents.in_force import InForce
from analyzer.agents.tunable import Edits, ModelInUse
from analyzer.experiment.totals import spend
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.model.kinds import Value
from analyzer.model.policy import AgentFile, Policy
from analyzer.questions.tuning.meters import API, SUBSCRIPTION, infer_plan, on_meter
from analyzer.running.job import Job
from analyzer.running.tables import Table
from analyzer.trace.ownership import DAY_MS

KEEP = 0  # the first option of every setting is the value in force
HALF_LIFE_DAYS = 30  # of a session's weight in the choice
IN_USE_DAYS = 60  # a model not used for this long before the newest session gets no advice
SESSIONS_FOR_A_WINDOW = 3
_WINDOW_SETTINGS = ("window.tokens", "window.by_model", "auto.trigger_tokens")

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Choice:
    """An option's number for each setting."""

    windows: tuple[int, ...]  # by group of models
    knobs: tuple[int, ...]


@dataclass(frozen=True)
class Group:
    """Models that get one window."""

    models: tuple[ModelInUse, ...]
    in_use: bool

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(model.name for model in self.models))

    @property
    def window(self) -> int:
        return max(model.window for model in self.models)


def tunable_threads(work: Workload, agent: str) -> pl.DataFrame:
    """The agent's threads that have usage and a price, each with its session's start and weight."""
    threads = work.trace.threads
    sizes = work.trace.steps.group_by("thread", maintain_order=True).agg(
        peak=pl.max("prompt"), end_ms=pl.max("time_ms")
    )
    facts = threads.hstack(sizes.drop("thread")).filter(
        pl.col("agent") == agent,
        ~pl.col("estimated"),
        pl.Series([work.catalog[model].priced for model in threads["model"]]),
    )
    age_days = (pl.max("end_ms") - pl.max("end_ms").over("session")) / DAY_MS
    return facts.with_columns(
        began_ms=pl.min("start_ms").over("session").fill_null(0),
        age_days=age_days,
        weight=0.5 ** (age_days / HALF_LIFE_DAYS),
    )


class Space:
    """Arrays by thread cover `facts`: the threads that can be tuned."""

    def __init__(
        self,
        work: Workload,
        policy: Policy,
        settings: InForce,
        facts: pl.DataFrame,
        plan: str | None,
    ) -> None:
        self.work, self.settings, self.tunable = work, settings, settings.tunable
        self.base = policy.changed({"replay.client": "newest"})
        self.baseline = self.policy({})
        work.check(self.baseline)
        failed = work.local.totals(
            work.job([self.baseline], only=facts["thread"].to_list())
        ).failed[0]
        self.left_out = int(failed[facts["role"].to_numpy() == codes.MAIN].sum())
        self.facts = facts = facts.filter(~failed)
        self.plan = plan or infer_plan(work, settings, facts)
        # The one that the user pays by comes first.
        self.meters = (
            (SUBSCRIPTION, API) if self.plan == SUBSCRIPTION and self.tunable.metered else (API,)
        )
        self.threads: list[int] = facts["thread"].to_list()
        self.subagent: Mask = (facts["role"] == codes.SUBAGENT).to_numpy()
        self.weight = facts["weight"].to_numpy()
        self.large: Mask = (
            facts["peak"] > self.tunable.windows[-1] - self.tunable.headroom
        ).to_numpy()
        in_time_order = pl.struct("began_ms", "session").rank("dense").cast(pl.Int64) - 1
        self.session: Numbers = facts.select(in_time_order).to_series().to_numpy()
        self.sessions = facts["session"].n_unique()

    def explore(self) -> None:
        """Runs every option."""
        self.groups, self.group = self._grouped()
        widest = max(self.tunable.windows[-1], *(each.window for each in self.groups))
        self.windows = (0, *(each for each in self.tunable.windows if each <= widest))
        content = self.settings.target.content
        self.options: list[Sequence[Edits]] = [
            [{}, *knob.options(content)] for knob in self.tunable.knobs
        ]
        self.as_is = Choice((KEEP,) * len(self.groups), (KEEP,) * len(self.options))
        # Main threads meet only their own knobs, and so do subagents.
        self._mixes = {
            role: list(
                product(
                    *(
                        range(len(options)) if knob.subagents == role else (KEEP,)
                        for knob, options in zip(self.tunable.knobs, self.options, strict=True)
                    )
                )
            )
            for role in (False, True)
        }
        shape = (len(self.windows), max(map(len, self._mixes.values())), len(self.threads))
        self.spend = np.zeros((len(self.meters), *shape), np.int64)
        self.requests, self.compactions = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        self.failed = np.zeros(shape, np.bool_)
        for role, mixes in self._mixes.items():
            if (own := np.flatnonzero(self.subagent == role)).size:
                self._run(own, mixes)

    def _run(self, own: NDArray[np.intp], mixes: Sequence[tuple[int, ...]]) -> None:
        choices = [
            Choice(tuple(window * each.in_use for each in self.groups), mix)
            for window in range(len(self.windows))
            for mix in mixes
        ]
        policies = [self.policy(self.edits(choice)) for choice in choices]
        job, shape = (
            self._job(policies, [self.threads[each] for each in own]),
            (len(self.windows), len(mixes), -1),
        )
        cells = (slice(None), slice(len(mixes)), own)
        for number, meter in enumerate(self.meters):
            outcome = self.work.runner.totals(on_meter(job, meter))
            self.spend[number][cells] = spend(outcome.totals).reshape(shape)
        self.requests[cells] = outcome.totals["requests"].reshape(shape)
        self.compactions[cells] = outcome.totals["compactions"].reshape(shape)
        impossible = np.array([bool(self.work.resolver.conflict(each)) for each in policies])
        self.failed[cells] = (outcome.failed | impossible[:, None]).reshape(shape)

    def _grouped(self) -> tuple[list[Group], Numbers]:
        """A model in use has its own group, or with too few sessions shares one with its like."""
        clients = self.work.trace.clients
        models = [
            ModelInUse(
                clients[client].model, model, clients[client].provider, clients[client].model_window
            )
            for model, client in self.facts["model", "client"].rows()
        ]
        names, recent = (
            np.array([each.name for each in models]),
            (self.facts["age_days"] <= IN_USE_DAYS).to_numpy(),
        )
        by_model = self.tunable.by_model(self.settings.target.content)

        def label(name: str) -> tuple[bool, int, str]:
            if not by_model:
                return False, 0, ""
            if not recent[names == name].any():
                return True, 0, ""
            if self.large_sessions(names == name) >= SESSIONS_FOR_A_WINDOW:
                return False, 0, name
            return False, max(each.window for each in models if each.name == name), ""

        labels = {name: label(name) for name in set(names.tolist())}
        order = sorted(set(labels.values()))
        groups = [
            Group(tuple(sorted({each for each in models if labels[each.name] == key})), not key[0])
            for key in order
        ]
        return groups, np.array([order.index(labels[name]) for name in names.tolist()])

    def large_sessions(self, threads: Mask) -> int:
        """How many sessions among `threads` grow enough for any window to matter."""
        return len(np.unique(self.session[threads & self.large]))

    def edits(self, choice: Choice) -> Edits:
        windows = {
            model: min(self.windows[option], max(group.window, self.tunable.windows[-1]))
            for group, option in zip(self.groups, choice.windows, strict=True)
            for model in group.models
            if option != KEEP
        }
        content, is_all = self.settings.target.content, KEEP not in choice.windows
        edits = self.tunable.window_edits(content, windows, is_all) if windows else {}
        for options, option in zip(self.options, choice.knobs, strict=True):
            edits |= options[option]
        return edits

    def policy(self, edits: Edits, changes: Mapping[str, Value] | None = None) -> Policy:
        """An edit also takes the place of what the command line says of the same thing."""
        content, decided = self.settings.target.content, set[str]()
        for key in edits:
            knobs = (
                knob
                for knob in self.tunable.knobs
                if any(key in each for each in knob.options(content))
            )
            decided.update(next((knob.ours for knob in knobs), _WINDOW_SETTINGS))
        values = {key: value for key, value in self.base.values.items() if key not in decided}
        file = AgentFile(None, {self.settings.agent.name: self.settings.merged(edits)})
        return replace(self.base, values=values | dict(changes or {}), file=file)

    def cells(self, choice: Choice) -> tuple[Numbers, ...]:
        """An index into the arrays that picks each thread's result."""
        main, sub = (self.mix(choice.knobs, role) for role in (False, True))
        return (
            np.array(choice.windows)[self.group],
            np.where(self.subagent, sub, main),
            np.arange(len(self.threads)),
        )

    def pick(self, values: np.ndarray, choice: Choice) -> np.ndarray:
        windows, mixes, threads = self.cells(choice)
        return np.asarray(values[..., windows, mixes, threads])

    def mix(self, knobs: tuple[int, ...], role: bool) -> int:
        own = (
            n if knob.subagents == role else KEEP
            for knob, n in zip(self.tunable.knobs, knobs, strict=True)
        )
        return self._mixes[role].index(tuple(own))

    def _job(self, policies: Sequence[Policy], threads: Sequence[int]) -> Job:
        groups = np.zeros(self.work.trace.threads.height, np.int64)
        groups[list(threads)] = np.arange(len(threads))
        return self.work.job(policies, groups, threads)

    def run(
        self,
        policies: Sequence[Policy],
        meter: str = API,
        alter: Callable[[Job], Job] = lambda job: job,
    ) -> tuple[Table, Mask]:
        """By policy and thread: its totals, and whether it fails."""
        outcome = self.work.local.totals(alter(on_meter(self._job(policies, self.threads), meter)))
        return outcome.totals, outcome.failed
