"""When a client compacts if its user states no window. An account's default may differ."""

from collections.abc import Hashable
from typing import NamedTuple

from analyzer.agents import AGENTS
from analyzer.agents.behaviour import Client
from analyzer.model.kinds import Value


class Default(NamedTuple):
    window: Value
    on_refusal: bool

    def waits_for_refusal(self, window: Value | None) -> bool:
        """Whether there is no trigger under the `window` in force."""
        return self.on_refusal and window == "none"


def default_of(client: Client) -> Default:
    behaviour = AGENTS[client.agent].table.of(client)
    return Default(behaviour.values.get("window.tokens", "none"), behaviour.on_refusal)


def peers_of(client: Client) -> Hashable:
    """Equal for clients whose default an account would change together."""
    revision = min(client.revision, len(AGENTS[client.agent].table.changes))
    return client.agent, revision, client.model_window, default_of(client)
