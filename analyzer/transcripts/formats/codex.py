"""Codex CLI rollouts.

A response is a run of items closed by a `token_count` event. Those events repeat, so only one
whose running total has moved is a request.
"""

import re
from typing import Any

import msgspec
from msgspec import Struct

from analyzer.transcripts.builder import NAME_CHARS, ThreadBuilder, request_key
from analyzer.transcripts.formats.base import TOKEN_LIMIT, Count, Reader, RunningCount, Timestamp
from analyzer.transcripts.formats.messages import Block, content_of, inclusive_usage
from analyzer.transcripts.records import Request

# Rollouts state the window less the share that Codex holds back.
USABLE_WINDOW_PERCENT = 95
_INJECTED = re.compile(r"<([a-z]+_[a-z_]+|skill)\b|# AGENTS\.md")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")


class Tokens(Struct, frozen=True):
    input_tokens: RunningCount = None
    cached_input_tokens: RunningCount = None
    cache_write_input_tokens: RunningCount = None
    output_tokens: RunningCount = None

    def since(self, earlier: "Tokens") -> "Tokens":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(earlier), strict=True)
        return Tokens(*(max(0, (now or 0) - (then or 0)) for now, then in pairs))


class TokenInfo(Struct):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None
    model_context_window: Count = None


class Payload(Struct):
    type: str | None = None
    id: str | None = None
    cwd: str | None = None
    cli_version: str | None = None
    source: Any = None
    base_instructions: Any = None
    model: str | None = None
    effort: Any = None
    role: str | None = None
    content: str | list[Block | str] | dict[str, Any] | None = None
    output: str | list[Block | str] | dict[str, Any] | None = None
    name: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    message: Any = None
    info: TokenInfo | None = None
    num_turns: Count = None


class Row(Struct):
    type: str = ""
    timestamp: Timestamp = None
    payload: Payload | None = None


class CodexReader(Reader[Row]):
    name = agent = "codex"
    row_type = Row
    needed_types = frozenset(
        {"session_meta", "turn_context", "response_item", "event_msg", "compacted"}
    )

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self._builder: ThreadBuilder | None = None
        self._model = self._version = self._mode = self._first_call = ""
        self._open: Request | None = None
        self._total = self._last = Tokens()
        self._turn_starts: list[int] = []  # the request that each human turn followed
        self._rewound_to: int | None = None

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return "payload" in row and str(row.get("type")) in (CodexReader.needed_types or ())

    def feed(self, row: Row) -> None:
        payload = row.payload
        if payload is None or not self.needs(row.type):
            self.other_rows += 1
            return
        builder = self._builder or self._begin(payload if row.type == "session_meta" else Payload())
        time_ms = self.time_ms(row.timestamp)
        if row.type == "turn_context":
            self._model = payload.model or self._model
            self._mode = payload.effort[:20] if isinstance(payload.effort, str) else ""
        elif row.type == "response_item":
            self._take_item(builder, payload, time_ms)
        elif row.type == "compacted":
            self._open = None
            builder.boundary("auto", time_ms)
            builder.summary(payload.message if isinstance(payload.message, str) else "", time_ms)
        elif row.type == "event_msg":
            self._take_event(builder, payload, time_ms)

    def _begin(self, meta: Payload) -> ThreadBuilder:
        match meta.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
                builder = self.begin_thread(parent, meta.cwd, meta.id or self.stem, "subagent")
            case {"subagent": _}:
                builder = self.begin_thread(meta.id, meta.cwd, role="subagent")
            case _:
                builder = self.begin_thread(meta.id, meta.cwd)
        match meta.base_instructions:
            case {"text": str(text)}:
                builder.system_text(text)
        self._builder, self._version = builder, (meta.cli_version or "")[:NAME_CHARS]
        return builder

    def _take_item(self, builder: ThreadBuilder, item: Payload, time_ms: int | None) -> None:
        kind = item.type or ""
        if kind.endswith("_output"):
            builder.result(item.call_id or "", content_of(item.output), time_ms)
        elif kind == "message" and item.role != "assistant":
            content = content_of(item.content)
            if item.role == "user" and not _INJECTED.match(content.text):
                self._open = None
                latest = builder.upcoming.seq - 1
                self._turn_starts.append(latest if self._rewound_to is None else self._rewound_to)
                builder.human(content, time_ms)
            else:
                builder.attachment(content)
        elif kind == "message":
            builder.say(self._response(builder, time_ms), content_of(item.content).text)
        elif kind == "reasoning":
            builder.think(self._response(builder, time_ms), "")
        elif kind in _CALLS:
            request = self._response(builder, time_ms)
            self._first_call = self._first_call or item.call_id or ""
            arguments = item.arguments or item.input or item.action
            builder.call(request, item.call_id or "", item.name or "local_shell", arguments)
        else:
            self.other_rows += 1

    def _take_event(self, builder: ThreadBuilder, event: Payload, time_ms: int | None) -> None:
        if event.type == "token_count" and event.info:
            self._take_usage(builder, event.info, time_ms)
        elif event.type == "task_complete" and builder.open_boundary:
            builder.open_boundary.layer = "manual"  # an automatic one goes on to a request
        elif event.type == "thread_rolled_back" and event.num_turns and self._turn_starts:
            kept = max(0, len(self._turn_starts) - event.num_turns)
            self._rewound_to = self._turn_starts[kept]
            del self._turn_starts[kept:]
        else:
            self.other_rows += 1

    def _take_usage(self, builder: ThreadBuilder, info: TokenInfo, time_ms: int | None) -> None:
        if info.model_context_window:
            builder.thread.window = info.model_context_window * 100 // USABLE_WINDOW_PERCENT
        total = info.total_token_usage
        if total == self._total or (self._open is None and info.last_token_usage == self._last):
            return
        last = info.last_token_usage or (total or self._total).since(self._total)
        if max(last.input_tokens or 0, last.output_tokens or 0) > TOKEN_LIMIT:
            raise msgspec.ValidationError(f"a token count is past the limit of {TOKEN_LIMIT:,}")
        self._total, self._last = total or self._total, last
        if not last.input_tokens:
            return
        request = self._response(builder, time_ms)
        write, read = last.cache_write_input_tokens, last.cached_input_tokens
        request.absorb(inclusive_usage(last.input_tokens, write, read, last.output_tokens or 0))
        # Responses have no id, and a fork rewrites their times but keeps the running total.
        running = total and (total.input_tokens, total.cached_input_tokens, total.output_tokens)
        origin = self._first_call or (0 if request.seq else request.human_tokens)
        request.key = request_key(running or time_ms, request.prompt, request.output, origin)
        request.message_id = f"resp_{request.key:016x}"
        self._open = None

    def _response(self, builder: ThreadBuilder, time_ms: int | None) -> Request:
        if self._open is None:
            self._open = builder.respond(self._model, time_ms, self._rewound_to)
            self._open.version, self._open.mode = self._version, self._mode
            self._open.key = request_key(builder.thread.name, self._open.seq)
            self._rewound_to, self._first_call = None, ""
        self._open.ended_ms = time_ms or self._open.ended_ms
        return self._open
