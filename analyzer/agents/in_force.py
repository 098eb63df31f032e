"""The settings in force on this machine: the user's file, the project's, and the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from analyzer.agents import AGENTS
from analyzer.agents.agent import Agent
from analyzer.agents.behaviour import NEWEST, Client
from analyzer.agents.document import Key, read_document
from analyzer.agents.settings_file import read_settings_file, translate
from analyzer.agents.tunable import Content, Edits, Tunable, edited, leaves, look_up, tunable_of
from analyzer.model.catalog import LONG_WINDOW, STANDARD_WINDOW, plain_name
from analyzer.model.policy import AgentFile, Policy
from analyzer.model.thresholds import RESERVE_LIMIT


class Source(NamedTuple):
    path: Path | None  # None for the environment
    content: Content

    def __str__(self) -> str:
        return str(self.path or "your environment")


@dataclass(frozen=True)
class InForce:
    """One agent's. Advice is written to `target`, and `others` win over that."""

    agent: Agent
    tunable: Tunable
    target: Source
    others: tuple[Source, ...] = ()  # weakest first

    def merged(self, edits: Edits | None = None) -> dict[str, Any]:
        """With `edits` made, and whatever would override them taken out."""
        rivals = dict.fromkeys(key for key, _ in self.overrides(edits or {}))
        content = edited(self.target.content, edits or {})
        for source in self.others:
            stronger = edited(source.content, rivals)
            content = edited(content, dict.fromkeys(self.tunable.voided(content, stronger)))
            added = leaves(stronger)
            if source.path is None:  # a file's `env` block replaces the shell's variable
                added = {
                    key: value for key, value in added.items() if look_up(content, key) is None
                }
            content = edited(content, added)
        return content

    def overrides(self, edits: Edits) -> list[tuple[Key, Source]]:
        rivals = dict.fromkeys(rival for key in edits for rival in self.tunable.rivals(key))
        return [
            (key, source)
            for source in self.others
            for key in rivals
            if look_up(source.content, key) is not None and (source.path or key not in edits)
        ]

    def lines(self) -> list[dict[str, Any]]:
        """Each line that bears on the simulation, where it is, and whether it is the one that
        wins."""
        merged, sources = self.merged(), (self.target, *self.others)
        found = []
        for source in sources:
            for key, value in leaves(source.content).items():
                if self._bears(key, value):
                    own, final = (
                        self._values(edited({}, {key: value}), key),
                        self._values(merged, key),
                    )
                    usual = self._values({}, key)
                    wins = all(
                        final.get(name) == own[name] for name in own if own[name] != usual.get(name)
                    )
                    found.append(
                        {"key": ".".join(key), "value": value, "source": str(source), "wins": wins}
                    )
        return found

    def values(self) -> Mapping[str, object]:
        """As our settings, for a model that no line names."""
        return self._values(self.merged(), ())

    def bearing(self, edits: Edits | None = None) -> dict[str, Any]:
        """Like `merged`, with only the lines that a simulation reads. The rest may be secret."""
        lines = leaves(self.merged(edits))
        return edited({}, {key: value for key, value in lines.items() if self._bears(key, value)})

    def _bears(self, key: Key, value: object) -> bool:
        return self._values({}, key) != self._values(edited({}, {key: value}), key)

    def _values(self, content: Content, key: Key) -> Mapping[str, object]:
        """For the model that `key` names, if it names one."""
        provider, _, model = key[-2].rpartition("/") if key[2:] else ("", "", "")
        client = Client(
            self.agent.name, NEWEST, plain_name(model), LONG_WINDOW, RESERVE_LIMIT, provider
        )
        return translate(AgentFile(None, {self.agent.name: content}), client)[0]


def in_force(agent: Agent, file: AgentFile | None) -> InForce | None:
    """`file`, if it is this agent's and has a path, stands for all of them."""
    tunable = tunable_of(agent)
    if tunable is None or agent.settings is None:
        return None
    if file and file.path and agent.name in file.contents:
        return InForce(agent, tunable, Source(file.path, file.contents[agent.name]))
    own = agent.home() / agent.settings.file_name
    paths = [Path(each) for each in tunable.project_files]
    variables = {
        name: value
        for name, value in sorted(os.environ.items())
        if name.startswith(tunable.variables)
    }
    others = [Source(None, {"env": variables})] if variables else []
    comments = agent.settings.comments
    others += [
        _read(path, comments) for path in paths if path.exists() and path.resolve() != own.resolve()
    ]
    found = InForce(agent, tunable, _read(own, comments), tuple(others))
    for source in (found.target, *others):  # so that a fault is told with its own file and line
        client = Client(agent.name, NEWEST, "", STANDARD_WINDOW, RESERVE_LIMIT)
        translate(AgentFile(source.path, {agent.name: source.content}), client)
    return found


def _read(path: Path, comments: bool) -> Source:
    return Source(path, read_document(path, comments) if path.exists() else {})


def with_settings(policy: Policy, path: Path | None) -> Policy:
    """With the file at `path` or, for a policy that is about today, the settings in force."""
    if path:
        return replace(policy, file=read_settings_file(path))
    if policy["replay.client"] != "newest":
        return policy
    found = {
        name: each.merged() for name, agent in AGENTS.items() if (each := in_force(agent, None))
    }
    return replace(policy, file=AgentFile(None, found))
