"""Qwen Code chats: a tree of rows like Claude Code's, with content and usage in Google's shape."""

from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from analyzer.transcripts.builder import NAME_CHARS, ThreadBuilder, request_key
from analyzer.transcripts.genai import (
    Parts,
    add_parts,
    genai_usage,
    responses_in,
    result_content,
    typed_content,
)
from analyzer.transcripts.reader import Count, Reader, Timestamp
from analyzer.transcripts.records import Role

_COMPRESSED = (None, 1, "1", "COMPRESSED")


class Message(Struct):
    parts: Parts = None


class UsageMetadata(Struct, rename="camel"):
    prompt_token_count: Count = None
    cached_content_token_count: Count = None
    candidates_token_count: Count = None
    thoughts_token_count: Count = None
    total_token_count: Count = None


class Compression(Struct, rename="camel"):
    original_token_count: Count = None
    compression_status: int | str | None = None
    trigger_reason: str | None = None


class Payload(Struct, rename="camel"):
    info: Compression | None = None
    compressed_history: list[Message] | None = None


class Row(Struct, rename="camel"):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    cwd: str | None = None
    version: str | None = None
    timestamp: Timestamp = None
    model: str | None = None
    message: Message | None = None
    usage_metadata: UsageMetadata | None = None
    context_window_size: Count = None
    system_payload: Payload | None = None


class QwenReader(Reader[Row]):
    name = agent = "qwen-code"
    row_type = Row
    needed_types = frozenset({"user", "assistant", "tool_result", "system"})

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self._threads: dict[str, ThreadBuilder] = {}
        self._places: dict[str, int] = {}  # the request whose context each row extends

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        has_parts = isinstance(message := row.get("message"), dict) and "parts" in message
        return "sessionId" in row and (
            has_parts or "systemPayload" in row or "usageMetadata" in row
        )

    def feed(self, row: Row) -> None:
        if row.uuid and row.uuid in self._places:
            return
        agent = row.agent_id or ""
        if agent not in self._threads:
            role: Role = "subagent" if agent else "main"
            self._threads[agent] = self.begin_thread(row.session_id, row.cwd, agent, role)
        builder, time_ms = self._threads[agent], self.time_ms(row.timestamp)
        latest = builder.upcoming.seq - 1
        place = min(latest + 1, self._places.get(row.parent_uuid or "", latest))
        if row.type == "assistant":
            place = self._take_response(builder, row, time_ms, place)
        elif row.type in ("user", "tool_result") and row.message:
            self._take_input(
                builder, row.message.parts, time_ms, row.type == "user" and not row.subtype
            )
        elif row.subtype == "chat_compression" and row.system_payload:
            self._take_compression(builder, row.system_payload, time_ms)
        elif row.usage_metadata or (row.message and row.type != "system"):
            self.losses.append("skipped a message whose type is not user, assistant or tool_result")
        else:
            self.other_rows += 1
        if row.uuid:
            self._places[row.uuid] = builder.upcoming.seq if builder.open_boundary else place

    def _take_input(
        self, builder: ThreadBuilder, parts: Parts, time_ms: int | None, typed: bool
    ) -> None:
        responses, content = responses_in(parts), typed_content(parts)
        for each in responses:
            builder.result(each.id or each.name or "", result_content(each), time_ms)
        if typed and not responses:
            builder.human(content, time_ms)
        else:
            builder.attachment(content, time_ms)

    def _take_compression(
        self, builder: ThreadBuilder, payload: Payload, time_ms: int | None
    ) -> None:
        info = payload.info or Compression()
        if info.compression_status not in _COMPRESSED:
            builder.upcoming.failures += 1
            return
        layer = "manual" if info.trigger_reason == "manual" else "auto"
        builder.boundary(layer, time_ms, info.original_token_count or 0)
        if payload.compressed_history:
            builder.summary(typed_content(payload.compressed_history[0].parts).text, time_ms)

    def _take_response(
        self, builder: ThreadBuilder, row: Row, time_ms: int | None, parent: int
    ) -> int:
        request = builder.respond(row.model or "", time_ms, parent)
        request.version = (row.version or "")[:NAME_CHARS]
        builder.thread.window = row.context_window_size or builder.thread.window
        if used := row.usage_metadata:
            builder.logs_usage = True
            request.absorb(genai_usage(*(each or 0 for each in astuple(used))))
        request.key = request_key(
            row.uuid or (builder.thread.name, request.seq), request.prompt, time_ms
        )
        request.message_id = (row.uuid or f"request_{request.seq + 1}")[:NAME_CHARS]
        add_parts(builder, request, row.message.parts if row.message else None)
        return request.seq
