"""A plain list of messages in Anthropic or OpenAI shape, for people who build their own agent."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from analyzer.transcripts.builder import NAME_CHARS, request_key
from analyzer.transcripts.drift import named, signs_in
from analyzer.transcripts.messages import (
    ApiUsage,
    Blocks,
    ContextManagement,
    add_reply,
    blocks_of,
    check_blocks,
    check_usage,
    content_of,
    record_edits,
    record_usage,
)
from analyzer.transcripts.reader import Reader, Timestamp

_ROLES = ("system", "developer", "user", "assistant", "tool")


class Function(Struct):
    name: str | None = None
    arguments: Any = None


class ToolCall(Struct):
    id: str = ""
    function: Function = msgspec.field(default_factory=Function)


class Row(Struct):
    role: str
    content: Blocks = None
    id: str | int | None = None
    model: str | None = None
    timestamp: Timestamp = None
    usage: ApiUsage | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    compaction: Literal["auto", "manual"] | None = None
    context_management: ContextManagement | None = None


class PlainReader(Reader[Row]):
    name = agent = "plain"
    row_type = Row

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self._builder = self.begin_thread(stem, None)
        self._model = ""
        # Messages need no id, so a response is known by everything up to and including it.
        self._history_key = 0

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return str(row.get("role")).lower() in _ROLES and ("content" in row or "tool_calls" in row)

    def feed(self, row: Row) -> None:
        builder, role = self._builder, row.role.strip().lower()
        if role not in _ROLES:
            self.drift.note(f"of the unknown role {named(row.role)}", signs_in("", self.drift.row))
            raise msgspec.ValidationError(f"`role` is not one of {', '.join(_ROLES)}")
        time_ms = self.time_ms(row.timestamp)
        check_blocks(self.drift, row.content)
        content = content_of(row.content)
        usage = row.usage and row.usage.counts()
        self._history_key = request_key(self._history_key, row.id, time_ms, content.text, usage)
        self._model = row.model or self._model
        if row.compaction:
            builder.boundary(row.compaction, time_ms)
            builder.summary(content.text, time_ms)
        elif role == "assistant":
            self._take_response(row, time_ms)
        elif role == "tool":
            builder.result(row.tool_call_id or "", content, time_ms)
        elif role == "user":
            for block in blocks_of(row.content):
                if block.type == "tool_result":
                    builder.result(block.tool_use_id or "", content_of(block.content), time_ms)
            if content.text or content.media:
                builder.human(content, time_ms)
        else:
            builder.system_text(content.text)

    def unneeded_name(self, row: dict[str, Any]) -> str | None:
        """A program may log events of its own between the messages."""
        kind = row.get("type")
        return kind if isinstance(kind, str) and kind != "message" and "role" not in row else None

    def _take_response(self, row: Row, time_ms: int | None) -> None:
        builder = self._builder
        check_usage(self.drift, row.usage)
        request = builder.respond(self._model, time_ms)
        if row.usage:
            record_usage(builder, request, row.usage)
        if row.context_management:
            record_edits(builder, request, row.context_management)
        add_reply(builder, request, row.content)
        for call in row.tool_calls or []:
            builder.call(
                request, call.id, call.function.name or "", _parsed(call.function.arguments)
            )
        calls = [call.id for call in row.tool_calls or []]
        calls += [block.id or "" for block in blocks_of(row.content)]
        request.key = self._history_key = request_key(self._history_key, calls)
        request.message_id = str(row.id or f"request_{request.seq + 1}")[:NAME_CHARS]


def _parsed(arguments: Any) -> Any:
    """OpenAI sends a call's arguments as JSON inside a string."""
    try:
        return msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    except msgspec.DecodeError:
        return arguments
