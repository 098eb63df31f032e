"""What a Claude Code user can really set."""

from collections.abc import Mapping, Sequence

from analyzer.agents.claude_code.files import managed_files, settings_files
from analyzer.agents.claude_code.settings import LIFETIMES, SMALLEST_IDLE, WINDOW_VARIABLE
from analyzer.agents.document import Key
from analyzer.agents.tunable import Content, Edits, Knob, ModelInUse, Tunable, look_up
from analyzer.model.catalog import STANDARD_WINDOW, plain_name
from analyzer.model.thresholds import thresholds_of

WINDOW = "autoCompactWindow"
_VARIABLE: Key = ("env", WINDOW_VARIABLE)
_LIFETIME_VARIABLES = {
    "promptCacheTtl": "CLAUDE_CODE_PROMPT_CACHE_TTL",
    "subagentPromptCacheTtl": "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL",
}
_FORCED: Key = ("env", "FORCE_PROMPT_CACHING_5M")


def _own_windows(content: Content) -> list[Key]:
    keys = (("modelSettings", name, WINDOW) for name in content.get("modelSettings") or {})
    return [key for key in keys if look_up(content, key) is not None]


def _window_edits(content: Content, windows: Mapping[ModelInUse, int], common: int) -> Edits:
    """`/autocompact` saves an entry for the model, which beats the key, so those are taken over."""
    if look_up(content, _VARIABLE):
        return {_VARIABLE: str(common)}
    by_name = {model.name: window for model, window in windows.items()}
    taken_over = {key: by_name.get(plain_name(key[1]), common) for key in _own_windows(content)}
    entered = {plain_name(key[1]) for key in taken_over}
    added: Edits = {
        ("modelSettings", name, WINDOW): by_name[name]
        for name in sorted(by_name.keys() - entered)
        if by_name[name] != common
    }
    edits: Edits = {(WINDOW,): common, **taken_over, **added}
    return {key: window for key, window in edits.items() if window}


def _lifetime(ours: str, name: str, subagents: bool) -> Knob:
    def options(content: Content) -> list[Edits]:
        variable = ("env", _LIFETIME_VARIABLES[name])
        key = variable if look_up(content, variable) else (name,)
        return [] if look_up(content, _FORCED) else [{key: each} for each in LIFETIMES]

    return Knob((ours,), options, subagents)


def _idling(content: Content) -> list[Edits]:
    sooner: Edits = {("env", "CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS"): str(SMALLEST_IDLE)}
    if content.get("idleCompaction") is False:
        return [{("idleCompaction",): True}, {("idleCompaction",): True, **sooner}]
    return [{("idleCompaction",): False}, sooner]


def _rivals(key: Key) -> Sequence[Key]:
    if key[-1] == WINDOW:
        return key, (WINDOW,), _VARIABLE
    if key[-1] in _LIFETIME_VARIABLES:
        return key, ("env", _LIFETIME_VARIABLES[key[-1]]), _FORCED
    return (key,)


TUNABLE = Tunable(
    files=settings_files,
    managed_files=managed_files,
    window_entries=(".".join(_VARIABLE), f"*{WINDOW}"),
    window_name=WINDOW,
    windows=(
        *(1_000_000, 800_000, 600_000, 500_000, 400_000, 350_000, 300_000, 250_000, 225_000),
        *range(200_000, 99_999, -10_000),
    ),
    headroom=STANDARD_WINDOW - thresholds_of({}, STANDARD_WINDOW).trigger,
    window_edits=_window_edits,
    by_model=lambda content: not look_up(content, _VARIABLE),
    knobs=(
        _lifetime("cache.ttl", "promptCacheTtl", subagents=False),
        Knob(("idle.enabled", "idle.min_tokens"), _idling),
        _lifetime("cache.subagent_ttl", "subagentPromptCacheTtl", subagents=True),
    ),
    rivals=_rivals,
    voided=lambda weaker, stronger: _own_windows(weaker) if WINDOW in stronger else (),
    feature=lambda key: "a window for one model" if key[0] == "modelSettings" else key[-1],
    variables=("CLAUDE_", "DISABLE_", "ENABLE_PROMPT", "ENABLE_TOOL", "FORCE_PROMPT", "MAX_MCP_"),
    upper_bounds=({("bashOutputMaxChars",): 15_000}, {("bashOutputMaxChars",): 4_000}),
    subagent_model_entry="CLAUDE_CODE_SUBAGENT_MODEL",
    smaller_models={
        **dict.fromkeys(("claude-opus-*", "claude-fable-*", "claude-mythos-*"), "sonnet"),
        "claude-sonnet-*": "haiku",
    },
    has_subscription=True,
)
