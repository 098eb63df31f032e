"""Reads and checks each place that an agent takes settings from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from analyzer.agents.agent import Agent
from analyzer.agents.behaviour import Client
from analyzer.agents.locations import Location, Scope, exists
from analyzer.agents.settings_file import translate
from analyzer.agents.tunable import Content
from analyzer.errors import InputError
from analyzer.model.catalog import STANDARD_WINDOW
from analyzer.model.policy import AgentFile
from analyzer.model.thresholds import RESERVE_LIMIT


@dataclass(frozen=True, eq=False)
class Source:
    path: Path | None  # None for the environment
    content: Content
    scope: Scope = Scope.USER
    condition: str = ""  # when the agent reads it, if it does not do so by default
    template: Path | None = None  # the file that a new one at `path` starts as a copy of

    @property
    def exists(self) -> bool:
        return self.path is not None and exists(self.path)

    def __str__(self) -> str:
        name = str(self.path or "your environment")
        return f"{name} ({self.condition})" if self.condition else name


def read_sources(agent: Agent, locations: Sequence[Location], always: Path) -> list[Source]:
    """Reads the files that exist, and `always`. A repeated file keeps its first place."""
    found: dict[Path, Source] = {}
    for each in locations:
        if (each.path == always or exists(each.path)) and each.path.resolve() not in found:
            try:
                found[each.path.resolve()] = read_source(agent, each)
            except InputError:
                if not each.condition:  # otherwise the agent does not read it either
                    raise
    return list(found.values())


def read_source(agent: Agent, location: Location) -> Source:
    path = location.path
    content = agent.settings.read(path) if agent.settings and exists(path) else {}
    return checked(agent, Source(path, content, location.scope, location.condition))


def environment(agent: Agent, prefixes: tuple[str, ...]) -> list[Source]:
    variables = {
        name: value for name, value in sorted(os.environ.items()) if name.startswith(prefixes)
    }
    return [checked(agent, Source(None, {"env": variables}))] if variables else []


def checked(agent: Agent, source: Source) -> Source:
    """Validates a source on its own, so that an error names the right file and line."""
    for revision in agent.table.newest_revisions:
        client = Client(agent.name, revision, "", STANDARD_WINDOW, RESERVE_LIMIT)
        translate(AgentFile(source.path, {agent.name: source.content}), client)
    return source
