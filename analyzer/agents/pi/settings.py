"""pi's settings.json as our settings. A model's own entry wins over the values for all."""

from analyzer.agents.agent import SettingsFormat
from analyzer.agents.behaviour import Behaviour, Client
from analyzer.agents.document import Document
from analyzer.model.catalog import plain_name
from analyzer.model.kinds import Value

WARMING_MODES, IDLE_MINUTES = ("off", "streaming", "idle"), 30
_SIZES = {"reserveTokens": "auto.reserve_tokens", "keepRecentTokens": "summary.keep_tokens"}


def translate(document: Document, client: Client, behaviour: Behaviour) -> dict[str, Value]:
    document.not_simulated("branchSummary")
    entries = [
        ("compaction", "modelOverrides", name)
        for name in document.table("compaction", "modelOverrides")
        if plain_name(name) == client.model and client.provider in ("", name.partition("/")[0])
    ]
    values: dict[str, Value] = {
        ours: size
        for place in (("compaction",), *entries)
        for theirs, ours in _SIZES.items()
        if (size := document.whole(*place, theirs)) is not None
    }
    if document.switch("compaction", "enabled") is False:
        values |= {"auto.enabled": False, "reactive.enabled": False}
    return values | _warming(document, behaviour)


def _warming(document: Document, behaviour: Behaviour) -> dict[str, Value]:
    mode = document.choice("cacheWarming", among=WARMING_MODES)
    if mode == "off":
        return {"keep_alive.enabled": False}
    values: dict[str, Value] = {}
    if mode:
        values["keep_alive.minutes"] = IDLE_MINUTES if mode == "idle" else 0
    held_back = behaviour.usual.get("warms") and behaviour.usual.get("thinking_budget")
    if held_back and document.get("defaultThinkingLevel") == "off":
        values["keep_alive.enabled"] = True
    return values


FORMAT = SettingsFormat(
    "settings.json",
    translate,
    frozenset({"branchSummary", "cacheWarming", "compaction", "defaultModel", "defaultProvider"})
    | {f"compaction.{key}" for key in ("enabled", "modelOverrides", *_SIZES)},
)
