"""Codex's config.toml as our settings."""

from analyzer.agents.agent import SettingsFormat
from analyzer.agents.behaviour import Behaviour, Client
from analyzer.agents.codex.files import FILE_NAME, beneath_profile
from analyzer.agents.document import Document
from analyzer.model.kinds import Value
from analyzer.model.thresholds import thresholds_of

LIMIT = "model_auto_compact_token_limit"
OUTPUT_TOKENS = 10_000
HEADER_CHARS = 200  # what Codex writes around a command's output
_NOT_SIMULATED = (
    "compact_prompt",
    "experimental_compact_prompt_file",
    "model_post_turn_compact_threshold_percent",
    "project_doc_max_bytes",
)


def translate(document: Document, client: Client, behaviour: Behaviour) -> dict[str, Value]:
    profile = _inline_profile(document, behaviour)

    def whole(key: str, least: int) -> int | None:
        chosen = document.whole("profiles", profile, key, least=least) if profile else None
        return chosen or document.whole(key, least=least)

    document.not_simulated(*_NOT_SIMULATED)
    if document.get(f"{LIMIT}_scope") not in (None, "total"):
        document.not_simulated(f"{LIMIT}_scope")
    output = whole("tool_output_token_limit", 1) or OUTPUT_TOKENS
    values: dict[str, Value] = {
        "output_limit.enabled": True,
        "output_limit.max_chars": 4 * output + HEADER_CHARS,
    }
    # A rollout states the window in force, which may have been the user's.
    if window := whole("model_context_window", 1_000) or behaviour.usual.get("window"):
        values["window.model_tokens"] = window
    usual = thresholds_of({**behaviour.values, **values}, client.model_window, client.model_reserve)
    if (limit := whole(LIMIT, 1)) and limit < usual.trigger:
        values["auto.trigger_tokens"] = limit
    return values


def _inline_profile(document: Document, behaviour: Behaviour) -> str:
    """The table under `profiles` that wins over the top level, for a client that has these."""
    profile = str(document.get("profile") or "")
    if profile and "profile files" in behaviour.reads:
        document.warn(
            ("profile",),
            f"stops Codex 0.134 and later from starting, so it is left out. Move that profile "
            f"to {profile}.{FILE_NAME}, and name that file with --settings",
        )
        return ""
    return profile


FORMAT = SettingsFormat(FILE_NAME, translate, frozenset({LIMIT}), beneath=beneath_profile)
