"""What `--settings` names: whose file it is, and what it means to each client."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from analyzer.agents import AGENTS
from analyzer.agents.behaviour import Client
from analyzer.agents.document import Document, read_document
from analyzer.agents.tunable import look_up
from analyzer.model.kinds import Value
from analyzer.model.policy import AgentFile

NO_SETTINGS = AgentFile(None, {name: {} for name in AGENTS})


@lru_cache(maxsize=256)  # many setups share a client
def translate(file: AgentFile, client: Client) -> tuple[Mapping[str, Value], Sequence[str]]:
    """Our settings, and warnings."""
    agent = AGENTS[client.agent]
    if agent.settings is None:
        return {}, []
    behaviour = agent.table.of(client)

    def needs(key: str) -> str | None:
        return None if key in behaviour.reads else agent.table.first_to_read(key)

    document = Document(file.path, file.contents[client.agent], needs)
    return agent.settings.translate(document, client, behaviour), document.warnings


def read_settings_file(path: Path) -> AgentFile:
    """It is the agent's whose keys it holds most of or, with none, every agent's that uses its
    syntax."""
    content = read_document(path)
    is_toml = path.suffix.lower() == ".toml"
    formats = {
        name: agent.settings
        for name, agent in AGENTS.items()
        if agent.settings and agent.settings.file_name.endswith(".toml") == is_toml
    }
    held = {
        name: sum(look_up(content, tuple(key.split("."))) is not None for key in each.own_keys)
        for name, each in formats.items()
    }
    most = max(held.values())
    return AgentFile(path, {name: content for name in held if held[name] == most})
