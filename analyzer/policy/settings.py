"""Every setting, declared once. The checks, the docs page and the engine's record follow.

A field's type is what the engine reads; its kind says what a user may write.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, get_type_hints

from analyzer.codes import FIVE_MINUTES_MS, HOUR_MS
from analyzer.policy.kinds import (
    UNSET,
    ByModel,
    Chance,
    Choice,
    Kind,
    ModelName,
    Name,
    Requests,
    Switch,
    Tools,
    Value,
    Whole,
)

Evidence = Literal["measured", "documented", "reported", "assumed"]

RULES, INFERRED, RECORDED = range(3)
ALL, UP_TO, FROM = range(3)
SKIP, CUT = range(2)
NEVER, UNSHARED, ALWAYS = range(3)

WARNING_TOKENS = 20_000  # from the warning line up to the trigger
TOKEN_LIMIT = 100_000_000
TOKENS = Whole(0, TOKEN_LIMIT)
CALIBRATED = Whole(0, TOKEN_LIMIT, "calibrated")
COUNT, POSITIVE = Whole(0, 100_000), Whole(1, 100_000)
PERCENT = Whole(1, 100)
MINUTES = Whole(0, 100_000)
WINDOW = Whole(1_000, TOKEN_LIMIT, "none")
WINDOWS_BY_MODEL = ByModel(WINDOW)
LIFETIME = Choice({"recorded": UNSET, "5m": FIVE_MINUTES_MS, "1h": HOUR_MS})
CLEARABLE = ("Read", "Bash", "PowerShell", "Grep", "Glob", "WebSearch", "WebFetch", "Edit", "Write")


class Setting(NamedTuple):
    default: Value
    kind: Kind
    evidence: Evidence
    help: str
    claude_code: str  # how a Claude Code user sets it, if they can


def setting(default: Value, kind: Kind, evidence: Evidence, help: str, user: str = "") -> Any:
    return field(metadata={"setting": Setting(default, kind, evidence, help, user)})


def switch(default: bool, evidence: Evidence, help: str, user: str = "") -> Any:
    return setting(default, Switch(), evidence, help, user)


@dataclass(slots=True)
class Replay:
    mode: int = setting(
        "rules",
        Choice({"rules": RULES, "inferred": INFERRED, "recorded": RECORDED}),
        "assumed",
        "Apply these settings alone, on top of each thread's inferred rules, "
        "or on top of its recorded events",
    )
    client: int = setting(
        "own",
        Name(),
        "assumed",
        "Start from the defaults of this agent's newest version, not of each thread's own client",
    )


@dataclass(slots=True)
class Window:
    model_tokens: int = setting(
        "catalog",
        Whole(1_000, TOKEN_LIMIT, "catalog"),
        "documented",
        "The model's window; a larger prompt is refused",
        "CLAUDE_CODE_DISABLE_1M_CONTEXT",
    )
    tokens: int = setting(
        "none",
        WINDOW,
        "documented",
        "The compaction window, where smaller than the model's",
        "autoCompactWindow",
    )
    by_model: int = setting(
        (),
        WINDOWS_BY_MODEL,
        "documented",
        "A window for each of these models, in place of `tokens`",
        "modelSettings.<model>.autoCompactWindow",
    )
    subagent_tokens: int = setting(
        "none",
        WINDOW,
        "documented",
        "A still smaller window for subagents",
        "autoCompactWindow in a subagent's definition",
    )
    prefix_change_tokens: int = setting(
        0,
        Whole(-1_000_000, 1_000_000),
        "assumed",
        "Added to the fixed prefix; negative for fewer tool definitions",
    )
    blocks: bool = switch(
        False, "measured", "The client itself sends nothing from the blocking line on"
    )


@dataclass(slots=True)
class Count:
    since_percent: int = setting(
        100,
        Whole(0, 1_000),
        "measured",
        "The weight that the client gives to characters / 4 of what came since the last response",
    )
    earlier_reasoning: bool = switch(False, "measured", "It counts earlier turns' reasoning again")
    tail: bool = switch(
        False,
        "measured",
        "It sizes a kept tail as characters / 4, and always keeps the newest round",
    )


@dataclass(slots=True)
class OutputLimit:
    max_chars: int = setting(
        "recorded",
        Whole(1, 4 * TOKEN_LIMIT + 1_000, "recorded"),
        "measured",
        "The longest shell output sent whole; a shorter one that the recording cut comes back",
        "bashOutputMaxChars",
    )
    preview_chars: int = setting(
        "none",
        Whole(0, TOKEN_LIMIT, "none"),
        "measured",
        "What a longer one leaves, if not the limit",
    )


@dataclass(slots=True)
class ResultCap:
    enabled: bool = switch(False, "documented", "Cut each new tool result short")
    max_tokens: int = setting(
        25_000,
        Whole(1, TOKEN_LIMIT),
        "documented",
        "The most that one result keeps",
        "MAX_MCP_OUTPUT_TOKENS",
    )
    tools: int = setting((), Tools(), "assumed", "The tools that it applies to; none means all")


@dataclass(slots=True)
class Snip:
    enabled: bool = switch(False, "reported", "Drop the oldest tool rounds, keeping human text")
    trigger_percent: int = setting(
        60, PERCENT, "assumed", "Acts above this share of the effective window"
    )
    target_percent: int = setting(45, PERCENT, "assumed", "Drops down to this share")
    keep_rounds: int = setting(10, POSITIVE, "assumed", "The newest rounds that it spares")


@dataclass(slots=True)
class Micro:
    tools: int = setting(
        CLEARABLE, Tools(), "reported", "Tools whose results the micro layers may clear"
    )
    placeholder_tokens: int = setting(
        8, Whole(0, 1_000), "reported", "What a cleared result leaves"
    )


@dataclass(slots=True)
class MicroTime:
    enabled: bool = switch(False, "reported", "Clear old results after a pause")
    gap_minutes: int = setting(
        60, MINUTES, "reported", "The pause since the last response; 0 is every request"
    )
    keep: int = setting(5, POSITIVE, "reported", "The newest results that it spares")
    keep_rounds: int = setting(
        0, COUNT, "assumed", "Also spare all results of this many newest rounds"
    )
    per_result: bool = switch(False, "reported", "Age each result alone, pause or no pause")
    subagents: bool = switch(False, "reported", "Act in subagents too")


@dataclass(slots=True)
class MicroSize:
    enabled: bool = switch(False, "measured", "Clear old results when the context is large")
    trigger_tokens: int = setting(
        "warning",
        Whole(0, TOKEN_LIMIT, "warning"),
        "measured",
        "Acts at or above this; the warning line is 20,000 below auto's trigger",
    )
    target_tokens: int = setting(40_000, TOKENS, "measured", "Results left, by the client's count")
    keep: int = setting(3, COUNT, "assumed", "The newest results that it spares")
    min_freed_tokens: int = setting(20_000, TOKENS, "measured", "Acts only if it frees this much")


@dataclass(slots=True)
class MicroCached:
    enabled: bool = switch(False, "reported", "Delete old results on the server, keeping the cache")
    trigger_results: int = setting(12, POSITIVE, "assumed", "Acts above this many live results")
    keep: int = setting(5, COUNT, "assumed", "The newest results that it spares")


@dataclass(slots=True)
class ApiTools:
    enabled: bool = switch(False, "documented", "The API's clear_tool_uses")
    trigger_tokens: int = setting(100_000, TOKENS, "documented", "Acts above this prompt size")
    keep: int = setting(3, COUNT, "documented", "The newest results that it spares")
    clear_at_least_tokens: int = setting(0, TOKENS, "documented", "Acts only if it frees this much")
    exclude_tools: int = setting((), Tools(), "documented", "Tools whose results it never clears")
    clear_inputs: bool = switch(False, "documented", "Clear the calls' arguments too")


@dataclass(slots=True)
class ApiThinking:
    enabled: bool = switch(False, "documented", "The API's clear_thinking")
    keep_turns: int = setting(1, POSITIVE, "documented", "The newest turns whose thinking stays")


@dataclass(slots=True)
class Collapse:
    enabled: bool = switch(False, "reported", "Summarise old spans one at a time, in place of auto")
    commit_percent: int = setting(
        90, PERCENT, "reported", "Acts at this share of the effective window"
    )
    block_percent: int = setting(
        95, PERCENT, "reported", "From this share on, the request waits for it"
    )
    span_tokens: int = setting(20_000, Whole(100, TOKEN_LIMIT), "assumed", "The size of one span")
    keep_percent: int = setting(
        10, Whole(0, 90), "assumed", "A span's summary, as a share of the span"
    )


@dataclass(slots=True)
class Auto:
    enabled: bool = switch(
        False, "documented", "Compact when the context reaches the trigger", "autoCompactEnabled"
    )
    buffer_tokens: int = setting(
        13_000, TOKENS, "measured", "The trigger's distance below the effective window"
    )
    reserve_tokens: int = setting(
        "model",
        Whole(0, TOKEN_LIMIT, "model"),
        "measured",
        "Window kept for output; by model it is the output limit, at most 20,000",
    )
    percent: int = setting(
        100, PERCENT, "reported", "Fire at this share of the effective window, if lower"
    )
    trigger_tokens: int = setting(
        "none",
        Whole(1, TOKEN_LIMIT, "none"),
        "measured",
        "Fire at this count, whatever the window, reserve, buffer and percent",
    )
    mid_turn: bool = switch(
        True, "measured", "Fire between tool results too, not only between turns"
    )
    max_failures: int = setting(
        3, COUNT, "reported", "Failures in a row that trip the breaker; 0 is no breaker"
    )
    thrash_limit: int = setting(
        3, COUNT, "documented", "Quick refills in a row that stop the client; 0 is never"
    )
    thrash_turns: int = setting(
        3, POSITIVE, "documented", "A refill is quick within this many requests of one turn"
    )


@dataclass(slots=True)
class Memory:
    enabled: bool = switch(False, "reported", "Keep notes, and compact to them with no call")
    min_tokens: int = setting(10_000, TOKENS, "reported", "The least tail that it keeps")
    min_messages: int = setting(5, COUNT, "reported", "The fewest text messages that it keeps")
    max_tokens: int = setting(40_000, TOKENS, "reported", "The most tail that it keeps")
    start_tokens: int = setting(10_000, TOKENS, "reported", "The context at which notes begin")
    update_tokens: int = setting(5_000, TOKENS, "reported", "Growth needed between updates")
    update_calls: int = setting(3, COUNT, "reported", "Tool calls needed between updates")
    written_tokens: int = setting(500, TOKENS, "assumed", "What each update writes")
    section_tokens: int = setting(2_000, TOKENS, "reported", "The limit on each of the 9 sections")
    notes_tokens: int = setting(12_000, TOKENS, "reported", "The limit on all the notes")


@dataclass(slots=True)
class Summary:
    tokens: int = setting("calibrated", CALIBRATED, "measured", "The summary that stays")
    analysis_tokens: int = setting(
        "calibrated", CALIBRATED, "assumed", "A draft that is billed and thrown away"
    )
    share_cache: bool = switch(True, "reported", "The call reads the thread's cache")
    write_cache: int = setting(
        "unshared",
        Choice({"never": NEVER, "unshared": UNSHARED, "always": ALWAYS}),
        "measured",
        "When the call writes to the cache what it cannot read; else that is plain input",
    )
    send_prefix: bool = switch(True, "measured", "The call holds the fixed prefix")
    instruction_tokens: int = setting(
        1_500, TOKENS, "measured", "What the call adds to the context"
    )
    result_tokens: int = setting(
        "none",
        Whole(0, TOKEN_LIMIT, "none"),
        "measured",
        "The call cuts each result to this, by the client's count",
    )
    send_kept_tokens: int = setting(
        0,
        TOKENS,
        "measured",
        "A turn's first round is in the call although it stays, up to this size",
    )
    split_turn: bool = switch(
        False, "measured", "A cut inside a turn gets a second call and a second summary"
    )
    model: int = setting(
        "same", ModelName(), "reported", "The model that writes it; another can't read the cache"
    )
    retries: int = setting(3, COUNT, "reported", "Tries after a call that is itself too long")
    failure_rate: int = setting(0.0, Chance(), "assumed", "The chance that a call fails")
    seed: int = setting(0, Whole(0, 2**31 - 1), "assumed", "Decides which calls fail")
    keep_tokens: int = setting(0, TOKENS, "reported", "A tail kept word for word")
    keep_rounds: int = setting(
        0, COUNT, "measured", "The newest rounds that stay, unless the context refilled quickly"
    )
    keep_percent: int = setting(
        0, Whole(0, 99), "reported", "The tail as a share of the conversation, if larger"
    )
    keep_human_tokens: int = setting(
        0, TOKENS, "reported", "The newest human text, kept word for word"
    )
    carry_tokens: int = setting(
        0, TOKENS, "assumed", "Facts that each summary adds and all later ones carry"
    )
    reread_tokens: int = setting(
        "calibrated", CALIBRATED, "measured", "Extra growth after a compaction"
    )
    seconds: int = setting(
        "calibrated", Whole(0, 100_000, "calibrated"), "measured", "The wait for one call"
    )


@dataclass(slots=True)
class Restore:
    enabled: bool = switch(
        True, "reported", "Attach files, plan, skills and unfinished calls after a compaction"
    )
    files: int = setting(5, COUNT, "reported", "The most recently used files")
    file_tokens: int = setting(5_000, TOKENS, "reported", "The limit on one file")
    oversize: int = setting(
        "skip",
        Choice({"skip": SKIP, "cut": CUT}),
        "measured",
        "Leave out a file that is over the limit, or cut it short",
    )
    budget_tokens: int = setting(50_000, TOKENS, "reported", "The limit on all files")
    lru_entries: int = setting(100, COUNT, "reported", "Files that the client remembers")
    lru_megabytes: int = setting(25, COUNT, "reported", "Their total size")
    skill_tokens: int = setting(5_000, TOKENS, "reported", "The limit on one skill")
    skill_budget_tokens: int = setting(25_000, TOKENS, "reported", "The limit on all skills")
    skill_listing: bool = switch(False, "reported", "Send the list of skills again")
    hook_tokens: int = setting(
        0, TOKENS, "documented", "Output of hooks that run after a compaction"
    )
    other_tokens: int = setting(
        "calibrated",
        CALIBRATED,
        "measured",
        "All else that comes back, which anchors the size to the recordings",
    )


@dataclass(slots=True)
class Reactive:
    enabled: bool = switch(False, "documented", "Compact and retry when a prompt is refused")


@dataclass(slots=True)
class Manual:
    enabled: bool = switch(
        True, "measured", "Replay recorded /compact commands, and those below", "/compact"
    )
    at: int = setting(
        (), Requests(), "assumed", "Also compact before these requests of a main thread", "/compact"
    )
    percent: int = setting(
        "none",
        Whole(1, 100, "none"),
        "assumed",
        "Also compact at the first human turn above this share of the window",
        "/compact",
    )
    direction: int = setting(
        "all",
        Choice({"all": ALL, "up_to": UP_TO, "from": FROM}),
        "reported",
        "Summarise everything, what precedes the point, or what follows it",
    )
    point_percent: int = setting(
        50, Whole(1, 99), "assumed", "The point, as a share of the conversation's tokens"
    )


@dataclass(slots=True)
class Idle:
    enabled: bool = switch(
        False, "documented", "Compact an idle thread while its cache is warm", "idleCompaction"
    )
    min_tokens: int = setting(
        200_000,
        TOKENS,
        "documented",
        "Acts at or above this size",
        "CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS",
    )
    minutes: int = setting(54, Whole(1, 59), "documented", "The idle time")


@dataclass(slots=True)
class Truncate:
    enabled: bool = switch(False, "assumed", "Drop the oldest rounds to fit, with no summary")
    target_percent: int = setting(
        100, PERCENT, "assumed", "Drops down to this share of the effective window"
    )


@dataclass(slots=True)
class Cache:
    ttl: int = setting(
        "recorded", LIFETIME, "documented", "The main thread's cache lifetime", "promptCacheTtl"
    )
    subagent_ttl: int = setting(
        "recorded", LIFETIME, "documented", "A subagent's", "subagentPromptCacheTtl"
    )
    notify_compaction: bool = switch(
        True, "reported", "A break after a compaction or clearing counts as expected"
    )


@dataclass(slots=True)
class Rules:
    """A policy as the engine reads it."""

    replay: Replay
    window: Window
    count: Count
    output_limit: OutputLimit
    result_cap: ResultCap
    snip: Snip
    micro: Micro
    micro_time: MicroTime
    micro_size: MicroSize
    micro_cached: MicroCached
    api_tools: ApiTools
    api_thinking: ApiThinking
    collapse: Collapse
    auto: Auto
    memory: Memory
    summary: Summary
    restore: Restore
    reactive: Reactive
    manual: Manual
    idle: Idle
    truncate: Truncate
    cache: Cache
    # Derived: nothing here changes what a recorded /compact left, so its recorded size stands.
    manual_as_recorded: bool


SETTINGS: dict[str, Setting] = {
    f"{section}.{each.name}": each.metadata["setting"]
    for section, record in get_type_hints(Rules).items()
    if record is not bool
    for each in fields(record)
}
DEFAULTS: dict[str, Value] = {key: each.default for key, each in SETTINGS.items()}
STAND_INS = ("snip", "collapse")


def number_in(values: Mapping[str, Value], key: str, otherwise: int = 0) -> int:
    """A setting's number, or `otherwise` where it is a word such as "none"."""
    value = values.get(key, DEFAULTS[key])
    return value if isinstance(value, int) else otherwise
