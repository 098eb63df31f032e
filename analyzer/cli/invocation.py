"""One run of a command: from its options to a workload, and from a page to its output."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

import click

from analyzer.agents.in_force import with_settings
from analyzer.cli import console
from analyzer.errors import InputError
from analyzer.experiment.workload import Workload
from analyzer.model.catalog import Catalog
from analyzer.model.policy import Policy, load_policy
from analyzer.model.user_layer import UserLayer, declare, run_file
from analyzer.process import usable_cores
from analyzer.render import terminal, text
from analyzer.render.exports import to_json
from analyzer.render.page import JSON_SCHEMA, Page
from analyzer.running.runner import Engine, Runner
from analyzer.store.database import store_for
from analyzer.store.history import History, Notice, read_history
from analyzer.store.sessions import are_ids, named_sessions, newest_session
from analyzer.trace.ownership import Filters


@dataclass
class Invocation:
    paths: Sequence[Path] = ()
    db: Path | None = None
    strict: bool = False
    workers: int | None = None
    since: str | None = None
    until: str | None = None
    project: str | None = None
    model: str | None = None
    no_update: bool = False
    models: Path | None = None
    person: str | None = None
    anonymised: Path | None = None
    last: bool = False
    changes: dict[str, str] = field(default_factory=dict)
    settings: Path | None = None
    layer_files: Sequence[Path] = ()
    window: str | None = None
    buffer: str | None = None
    ttl: str | None = None
    engine: Engine = "auto"
    scheduler: str | None = None
    as_json: bool = False
    report: Path | None = None
    _stdout: TextIO = field(default_factory=lambda: sys.stdout)
    _policies: list[Policy] = field(default_factory=list)

    @property
    def store(self) -> Path | None:
        return store_for(self._files, self.db)

    @property
    def _files(self) -> Sequence[Path]:
        return () if are_ids(self.paths) else self.paths

    @property
    def stated(self) -> dict[str, str]:
        shorthands = {"window": self.window, "buffer": self.buffer, "ttl": self.ttl}
        return {key: value for key, value in shorthands.items() if value is not None} | self.changes

    @cached_property
    def layers(self) -> tuple[UserLayer, ...]:
        if self.layer_files:  # what they print must not get into the results
            click.get_current_context().with_resource(redirect_stdout(sys.stderr))
        return declare(each for path in self.layer_files for each in run_file(path))

    def policy(self, name: str, settings: Path | None = None) -> Policy:
        """Call this before `work`, so that a wrong setting is refused before a long load."""
        pairs = [f"{key}={value}" for key, value in self.stated.items()]
        tweaks = text.plural(len(pairs), "change") if pairs[2:] else " and ".join(pairs)
        policy = replace(load_policy(name, self.layers).changed(self.stated), tweaks=tweaks)
        self._policies.append(with_settings(policy, settings or self.settings))
        return self._policies[-1]

    @cached_property
    def history(self) -> History:
        history = read_history(
            self._files,
            self.store,
            update=not self.no_update,
            workers=self.workers or usable_cores(),
            person=self.person,
            anonymised=self.anonymised,
            notify=console.notify,
            progress=console.Progress("Reading transcripts"),
        )
        if self.strict and (skipped := [each for each in history.notices if each.skipped]):
            console.warn(skipped)
            raise InputError(
                f"--strict: input was skipped in {text.plural(len(skipped), 'place')}."
            )
        return history

    @cached_property
    def work(self) -> Workload:
        filters = Filters.parse(self.since, self.until, self.project, self.model)
        catalog = Catalog(self.models)
        progress = console.Progress("Simulating")
        runner = Runner(
            self.engine, self.workers or usable_cores(), self.scheduler, console.notify, progress
        )
        if are_ids(self.paths):
            filters = replace(
                filters, sessions=named_sessions(self.history, [*map(str, self.paths)])
            )
        elif self.last:
            filters = replace(filters, sessions=newest_session(self.history, self.project))
        return Workload(self.history, filters, catalog, runner)

    def show(self, page: Page, printed: str | None = None, trials: Sequence[Policy] = ()) -> None:
        """Print the page, or `printed` in its place, and write the report."""
        loaded = "work" in vars(self)
        notices = (
            self.work.notices if loaded else self.history.notices if "history" in vars(self) else []
        )
        # Settings that one of several policies ignores are no mistake.
        if loaded and len(self._policies) == 1:
            notices = notices + self.work.without_effect(trials or self._policies)
        if loaded:
            told = (
                each for policy in self._policies for each in self.work.resolver.warnings(policy)
            )
            notices = notices + [Notice(message) for message in dict.fromkeys(told)]
        console.warn([each for each in notices if each.file and not each.told])
        if told_before := [each.file for each in notices if each.told]:
            warnings, files = len(told_before), len(set(told_before))
            console.notify(
                f"{text.plural(warnings, 'earlier warning')} about {text.plural(files, 'file')} "
                "in the store; --json lists them."
            )
        console.warn([*(each for each in notices if not each.file), *page.cautions], most=100)
        if self.as_json:
            click.echo(
                to_json({"schema": JSON_SCHEMA, **page.data(), **self._inputs(notices, loaded)}),
                self._stdout,
            )
        else:
            width = max(terminal.WIDTH, shutil.get_terminal_size().columns)
            click.echo(
                terminal.render(page, width) if printed is None else printed.rstrip("\n"),
                self._stdout,
            )
        if self.report:
            from analyzer.render.report import write_report

            console.notify(f"Wrote {write_report(page, self.report, self._record(notices))}")

    def _inputs(self, notices: list[Notice], loaded: bool) -> dict[str, Any]:
        warnings = [
            {"file": each.file, "line": each.line, "message": each.message} for each in notices
        ]
        if not loaded:
            return {"warnings": warnings}
        threads = self.work.trace.threads
        inputs = {
            "sessions": threads["session"].n_unique(),
            "threads": threads.height,
            "estimated_threads": int(threads["estimated"].sum()),
            "other_rows": self.history.other_rows,
        }
        return {"inputs": inputs, "warnings": warnings}

    def _record(self, notices: list[Notice]) -> dict[str, list[str]]:
        filters = {
            "since": self.since,
            "until": self.until,
            "project": self.project,
            "model": self.model,
        }
        inputs = [*map(str, self.paths[:50])] or (
            [f"the store {self.store.name}"] if self.store and "history" in vars(self) else []
        )
        return {
            "Inputs": inputs + [f"--{name} {value}" for name, value in filters.items() if value],
            "Policy": [
                " ".join(
                    [
                        f"{policy.name}:",
                        *([f"--settings {policy.settings_path}"] if policy.settings_path else []),
                        *(f"{key}={text.setting(v)}" for key, v in policy.values.items()),
                    ]
                )
                for policy in self._policies
            ],
            "Warnings": [*map(str, notices[:20])]
            + [f"and {len(notices) - 20:,} more"] * (len(notices) > 20),
        }
