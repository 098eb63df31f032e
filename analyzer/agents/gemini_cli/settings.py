"""Gemini CLI's settings.json as our settings."""

from analyzer.agents.agent import SettingsFormat
from analyzer.agents.behaviour import Behaviour, Client
from analyzer.agents.document import Document
from analyzer.agents.thresholds import share_at, trigger_at
from analyzer.model.kinds import Value

THRESHOLD = ("model", "compressionThreshold")
_EARLIER_THRESHOLD = ("chatCompression", "contextPercentageThreshold")


def translate(document: Document, client: Client, behaviour: Behaviour) -> dict[str, Value]:
    document.not_simulated("contextManagement", "tools.truncateToolOutputThreshold")
    share = share_at(document, THRESHOLD, _EARLIER_THRESHOLD)
    return trigger_at(share, client.model_window, client.model_window) if share else {}


FORMAT = SettingsFormat(
    "settings.json",
    translate,
    frozenset({"chatCompression", "context", "contextManagement", "general", "security", "ui"})
    | {"model.name", ".".join(THRESHOLD)},
    comments=True,
)
