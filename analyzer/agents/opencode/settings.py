"""OpenCode's opencode.json as our settings. A model's limits decide where it compacts."""

from analyzer.agents.agent import SettingsFormat
from analyzer.agents.behaviour import Behaviour, Client
from analyzer.agents.document import Document
from analyzer.model.catalog import plain_name
from analyzer.model.kinds import Value
from analyzer.model.settings import number_in
from analyzer.model.thresholds import thresholds_of

OUTPUT_RESERVE, INPUT_RESERVE = 32_000, 20_000
SMALLEST_TAIL, LARGEST_TAIL = 2_000, 15_000
JSON_PERCENT = 104  # it sizes the tail as JSON


def translate(document: Document, client: Client, behaviour: Behaviour) -> dict[str, Value]:
    document.not_simulated("compaction.tail_turns", "compaction.keep", "tool_output")
    values = _line(document, client, behaviour)
    if usual := number_in(behaviour.values, "summary.keep_tokens"):
        line = thresholds_of({**behaviour.values, **values}, client.model_window).trigger
        stated = document.whole("compaction", "preserve_recent_tokens")
        tail = min(LARGEST_TAIL, max(SMALLEST_TAIL, line // 4)) if stated is None else stated
        tail = tail * 100 // JSON_PERCENT
        values |= {"summary.keep_tokens": tail} if tail != usual else {}
    values["micro_size.enabled"] = bool(document.switch("compaction", "prune"))
    if document.switch("compaction", "auto") is False:
        values |= {"auto.enabled": False, "reactive.enabled": False}
    return values


def _line(document: Document, client: Client, behaviour: Behaviour) -> dict[str, Value]:
    limits = {
        name: size
        for provider in document.table("provider")
        if client.provider in ("", provider)
        for model in document.table("provider", provider, "models")
        if plain_name(model) == client.model
        for name in ("context", "input", "output")
        if (size := document.whole("provider", provider, "models", model, "limit", name))
    }
    reserved = document.whole("compaction", "reserved")
    output = limits.get("output", OUTPUT_RESERVE)
    values: dict[str, Value] = {}
    if "input" in limits or number_in(behaviour.values, "auto.reserve_tokens") == INPUT_RESERVE:
        window = limits.get("input")
        values["auto.reserve_tokens"] = min(INPUT_RESERVE, output) if reserved is None else reserved
    else:
        window = limits.get("context")
        values["auto.reserve_tokens"] = min(OUTPUT_RESERVE, output)
        if reserved is not None:
            document.warn(
                ("compaction", "reserved"), "does nothing for a model with no input limit"
            )
    if window:
        larger = window > client.model_window
        values["window.model_tokens" if larger else "window.tokens"] = max(1_000, window)
    return {key: value for key, value in values.items() if behaviour.values.get(key) != value}


FORMAT = SettingsFormat(
    "opencode.json",
    translate,
    frozenset({"autoupdate", "compaction", "provider", "small_model", "tool_output"})
    | {f"compaction.{key}" for key in ("auto", "preserve_recent_tokens", "prune", "reserved")},
    comments=True,
    trailing_commas=True,
)
