"""The command line's work as functions that return polars frames. docs/api.md describes them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from analyzer.agents.in_force import with_settings
from analyzer.errors import UsageError
from analyzer.experiment.workload import Workload
from analyzer.model.catalog import Catalog
from analyzer.model.grid import Grid
from analyzer.model.policy import Policy, load_policy
from analyzer.model.user_layer import Function, UserLayer, declare
from analyzer.questions import replay as replaying
from analyzer.questions import sweep as sweeping
from analyzer.questions.tuning.advice import tune
from analyzer.questions.usage.bill import Bill
from analyzer.questions.usage.periods import zone_named
from analyzer.questions.validation.report import SCORES, validate
from analyzer.questions.views import build_views
from analyzer.running.runner import Runner
from analyzer.store.database import store_for
from analyzer.store.history import read_history
from analyzer.store.query import check_query, run_query
from analyzer.trace.ownership import Filters

StrPath = str | PathLike[str]
Settings = Mapping[str, object] | None
# A policy; settings on top of `inferred`; or both.
Entrant = StrPath | Mapping[str, object] | tuple[StrPath, Mapping[str, object]]


@dataclass(frozen=True)
class ReplayResult:
    recorded: dict[str, Any]
    simulated: dict[str, Any]
    events: pl.DataFrame
    layers: pl.DataFrame
    sessions: pl.DataFrame
    requests: pl.DataFrame = field(default_factory=pl.DataFrame)


class Transcripts:
    """Loaded and calibrated transcripts, from `load`. Any number of questions can follow."""

    def __init__(self, work: Workload) -> None:
        self._work = work

    @property
    def warnings(self) -> pl.DataFrame:
        rows = [(each.file, each.line, each.message) for each in self._work.notices]
        return pl.DataFrame(
            rows, {"file": pl.String, "line": pl.Int64, "message": pl.String}, orient="row"
        )

    def usage(self, by: str = "content", *, timezone: str | None = None) -> pl.DataFrame:
        return Bill(self._work, zone_named(timezone)).split(by)

    def replay(
        self,
        policy: StrPath = "inferred",
        settings: Settings = None,
        *,
        settings_file: StrPath | None = None,
        layers: Sequence[Function] = (),
    ) -> ReplayResult:
        found = replaying.replay(
            self._work, self._policy(policy, settings, settings_file, declare(layers))
        )
        requests = replaying.named_requests(self._work, found.simulation)
        return ReplayResult(
            found.recorded,
            found.simulation.totals,
            found.events,
            found.layers,
            found.sessions,
            requests,
        )

    def sweep(
        self,
        vary: Mapping[str, str | Sequence[object]] | None = None,
        policy: StrPath = "inferred",
        settings: Settings = None,
        *,
        by: str | None = None,
        settings_file: StrPath | None = None,
        layers: Sequence[Function] = (),
    ) -> pl.DataFrame:
        chosen = self._policy(policy, settings, settings_file, declare(layers))
        found = sweeping.sweep(self._work, chosen, Grid(vary, chosen.known) if vary else None, by)
        return sweeping.rows_frame(found.rows)

    def compare(
        self,
        policies: Sequence[Entrant] | Mapping[str, Entrant],
        settings: Settings = None,
        *,
        settings_file: StrPath | None = None,
        layers: Sequence[Function] = (),
    ) -> pl.DataFrame:
        if isinstance(policies, str) or not policies:
            raise UsageError("compare needs a list of policies.")
        declared = declare(layers)

        def entered(entrant: Entrant, name: str = "") -> Policy:
            base, own = (
                ("inferred", entrant)
                if isinstance(entrant, Mapping)
                else entrant
                if isinstance(entrant, tuple)
                else (entrant, {})
            )
            policy = self._policy(base, {**(settings or {}), **own}, settings_file, declared)
            inline = " ".join([policy.name, *(f"{key}={value}" for key, value in own.items())])
            return replace(policy, name=name or inline)

        if isinstance(policies, Mapping):
            chosen = [entered(entrant, name) for name, entrant in policies.items()]
        else:
            chosen = list(map(entered, policies))
        return sweeping.rows_frame(sweeping.compare(self._work, chosen).rows, named=True)

    def tune(
        self,
        policy: StrPath = "inferred",
        settings: Settings = None,
        *,
        settings_file: StrPath | None = None,
        plan: str | None = None,
    ) -> dict[str, Any]:
        return tune(self._work, self._policy(policy, settings, settings_file), plan).summary

    def validate(
        self, policy: StrPath = "inferred", settings: Settings = None
    ) -> dict[str, pl.DataFrame]:
        found = validate(self._work, self._policy(policy, settings))
        return {check: found.cases[check].select(**SCORES[check]()) for check in SCORES}

    def sql(self, query: str) -> pl.DataFrame:
        return run_query(check_query(query), build_views(self._work, mentioned_in=query))

    def _policy(
        self,
        name: StrPath,
        settings: Settings,
        file: StrPath | None = None,
        layers: tuple[UserLayer, ...] = (),
    ) -> Policy:
        policy = load_policy(Path(name), layers).changed(settings or {})
        policy = with_settings(policy, Path(file) if file else None)
        for warning in self._work.resolver.warnings(policy):
            _notify(warning)
        return policy


def load(
    *paths: StrPath,
    db: StrPath | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    project: str | None = None,
    model: str | None = None,
    models: StrPath | None = None,
    scheduler: str | None = None,
) -> Transcripts:
    """Read transcripts. The arguments mean what the command line's options do."""
    filters = Filters.parse(_text(since), _text(until), project, model)
    catalog = Catalog(Path(models) if models else None)
    store = store_for(paths, Path(db) if db else None)
    history = read_history(
        [Path(each) for each in paths], store, notify=_notify, progress=lambda done, total: None
    )
    return Transcripts(
        Workload(history, filters, catalog, Runner(scheduler=scheduler, notify=_notify))
    )


def _notify(message: str) -> None:
    logging.getLogger("analyzer").warning(message)


def _text(day: str | date | None) -> str | None:
    return None if day is None else str(day)
