"""Qwen Code's subagents, which two files tell of.

A subagent's own file has its content, but no model and no compactions. Its chat's telemetry has
every call with its model, and is the only record of background agents such as the memory extractor.
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from analyzer.agents.qwen_code.rows import Event
from analyzer.transcripts.builder import NAME_CHARS, ThreadBuilder, request_key
from analyzer.transcripts.records import Role, Usage

# A prompt that falls below this share of the one before was compacted.
COMPACTED_SHARE = 0.75
MOST_SUMMARY_CALLS = 2  # one from the cache, and one without it if that fails
_META_BYTES = 1_000_000


class Call(NamedTuple):
    event: Event
    key: int
    time_ms: int | None
    version: str


def shared_key(session: str, usage: Usage) -> int:
    """A key that is equal in both files, which give a response no common id."""
    return request_key("qwen-code", session, usage.prompt, usage.read, usage.output)


def has_fallen(before: int, after: int) -> bool:
    return 0 < after < COMPACTED_SHARE * before


def add_told_calls(
    name: str, calls: Sequence[Call], begin: Callable[[str, Role], ThreadBuilder]
) -> None:
    """One subagent as its chat's telemetry tells of it. Its own file, if read, takes precedence."""
    builder = begin(name, "subagent")
    builder.thread.secondhand = True
    # A summary call has the prompt id of the request that waited for it.
    for _, same_prompt in groupby(calls, lambda call: call.event.prompt_id or call.key):
        *earlier, last = own = list(same_prompt)
        sizes = [call.event.input_token_count or 0 for call in own]
        if 0 < len(earlier) <= MOST_SUMMARY_CALLS and has_fallen(sizes[0], sizes[-1]):
            summary = begin(f"{name}/summary-{builder.upcoming.seq}", "summary")
            for call in earlier:
                _add(summary, call)
            builder.boundary("auto", last.time_ms)
            own = [last]
        for call in own:
            _add(builder, call)


def _add(builder: ThreadBuilder, call: Call) -> None:
    request = builder.respond(call.event.model or "", call.time_ms)
    request.absorb(call.event.usage())
    request.key, request.forked_key = call.key, shared_key(builder.thread.session, request)
    request.version, request.message_id = call.version, f"resp_{call.key:016x}"


def stated_model(meta: Path) -> str:
    """The model in the small file beside a subagent's. Without it, telemetry names the model."""
    try:
        with meta.open("rb") as file:
            facts = msgspec.json.decode(file.read(_META_BYTES).decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        return ""
    match facts:
        case {"model": str(model)} if model not in ("", "inherit", "fast"):
            return model[:NAME_CHARS]
        case {"persistedCliFlags": {"model": str(model)}}:
            return model[:NAME_CHARS]
    return ""
