"""The settings that one agent's user can really set, and what each choice of them costs.

Every choice is an edit of the agent's own file, read as the client would read it. Threads are
independent, so one run of each window with each of the other options prices any joint choice.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from analyzer.agents.in_force import InForce
from analyzer.agents.tunable import Edits, ModelInUse
from analyzer.experiment.comparison import Comparison, compare
from analyzer.experiment.scenario import Prices, Scenario
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.model.kinds import Value
from analyzer.model.plans import API, SUBSCRIPTION
from analyzer.model.policy import AgentFile, Policy
from analyzer.running.tables import Table
from analyzer.trace.ownership import DAY_MS

KEEP = 0  # the first option of every setting is the value in force
HALF_LIFE_DAYS = 30  # of a session's weight in the choice
IN_USE_DAYS = 60  # a model not used for this long before the newest session gets no advice
SESSIONS_FOR_A_WINDOW = 3
# This share of recent spend on the 1-hour cache, with no sign of a key, suggests a subscription.
HOURLY_SHARE = 0.1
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
        failed = compare(
            work, Scenario(self.baseline), [], threads=facts["thread"].to_list()
        ).left_out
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
        threads = [self.threads[each] for each in own]
        shape = len(self.windows), len(mixes), -1
        cells = (slice(None), slice(len(mixes)), own)
        for number, meter in enumerate(self.meters):
            base, *tried = (Scenario(each, Prices(meter)) for each in (self.baseline, *policies))
            found = compare(self.work, base, tried, threads=threads, groups=np.arange(len(own)))
            self.spend[number][cells] = found.spend[1:].reshape(shape)
        self.requests[cells] = found.totals["requests"][1:].reshape(shape)
        self.compactions[cells] = found.totals["compactions"][1:].reshape(shape)
        impossible = np.array([bool(self.work.resolver.conflict(each)) for each in policies])
        self.failed[cells] = (found.newly_failed[1:] | impossible[:, None]).reshape(shape)

    def _grouped(self) -> tuple[list[Group], Numbers]:
        """A model in use has its own group, or with too few sessions shares one with its like."""
        clients = self.work.trace.clients
        latest = max(each.revision for each in clients if each.agent == self.settings.agent.name)
        models = [
            ModelInUse(
                clients[client].model,
                model,
                clients[client].provider,
                clients[client].model_window,
                latest,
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

    def compare(self, baseline: Scenario, *scenarios: Scenario) -> Comparison:
        """With a group for each thread."""
        each = np.arange(len(self.threads))
        return compare(
            self.work, baseline, scenarios, threads=self.threads, groups=each, local=True
        )

    def run(self, policies: Sequence[Policy], meter: str = API) -> tuple[Table, Mask]:
        """By policy and thread: its totals, and whether it fails where the first does not."""
        found = self.compare(*(Scenario(each, Prices(meter)) for each in policies))
        return found.totals, found.newly_failed


def infer_plan(work: Workload, settings: InForce, threads: pl.DataFrame) -> str:
    """In doubt it is a subscription, whose advice must hold at API prices too."""
    if not settings.tunable.metered:
        return API
    keyed = pl.Series([each.keyed for each in work.trace.clients])
    steps = work.trace.steps.filter("billed", role=codes.MAIN).join(
        threads["thread", "weight"], on="thread"
    )
    # A lifetime that the user has stated says nothing of the plan.
    stated = settings.values().get("cache.ttl") == "5m"
    hourly = ~pl.lit(keyed).gather(pl.col("client")) & (
        (pl.col("lifetime_ms") == codes.HOUR_MS) | stated
    )
    sent = pl.col("prompt") * pl.col("weight")
    hinted, whole = steps.select(sent.filter(hourly).sum(), whole=sent.sum()).row(0)
    return SUBSCRIPTION if hinted > HOURLY_SHARE * whole else API
