"""Qwen Code chats: a tree of rows like Claude Code's, with content and usage in Google's shape.

Telemetry rows repeat each response's usage, and alone hold that of summary calls and retries.
"""

from functools import cached_property, partial
from typing import Any

from msgspec.structs import astuple

from analyzer.agents.qwen_code import subagents
from analyzer.agents.qwen_code.rows import HARMLESS, KNOWN_COUNTS, Compression, Event, Payload, Row
from analyzer.agents.qwen_code.subagents import has_fallen
from analyzer.transcripts.builder import NAME_CHARS, ThreadBuilder, request_key
from analyzer.transcripts.drift import signs_in
from analyzer.transcripts.genai import (
    Parts,
    add_parts,
    check_parts,
    genai_usage,
    parts_of,
    responses_in,
    result_content,
    typed_content,
)
from analyzer.transcripts.reader import Reader
from analyzer.transcripts.records import Thread, Usage

_COMPRESSED = (None, 1, "1", "COMPRESSED")
_READ_SUBTYPES = ("chat_compression", "ui_telemetry")


class QwenReader(Reader[Row]):
    name = agent = "qwen-code"
    row_type = Row
    needed_types = frozenset({"user", "assistant", "tool_result", "system"})
    harmless = HARMLESS
    known_counts = KNOWN_COUNTS

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self._threads: dict[str, ThreadBuilder] = {}
        self._places: dict[str, int] = {}  # the request whose context each row extends
        self._unclaimed: list[Event] = []  # the main thread's calls since its last response
        self._untold = 0  # the prompt of that response, until its telemetry comes
        self._told: dict[str, list[subagents.Call]] = {}  # by subagent
        self._opening: set[int] = set()  # hashes of the texts that the history begins with

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        has_parts = isinstance(message := row.get("message"), dict) and "parts" in message
        return "sessionId" in row and (
            has_parts or "systemPayload" in row or "usageMetadata" in row
        )

    def unneeded_name(self, row: dict[str, Any]) -> str | None:
        if row.get("type") == "system" and row.get("subtype") not in _READ_SUBTYPES:
            return f"system/{row.get('subtype')}"
        return super().unneeded_name(row)

    def feed(self, row: Row) -> None:
        if row.uuid and row.uuid in self._places:
            return
        self.drift.version = row.version or self.drift.version
        agent = row.agent_id or ""
        if agent not in self._threads:
            self._threads[agent] = self.begin_thread(row.session_id, row.cwd, agent)
        builder, time_ms = self._threads[agent], self.time_ms(row.timestamp)
        latest = builder.upcoming.seq - 1
        place = min(latest + 1, self._places.get(row.parent_uuid or "", latest))
        payload = row.system_payload
        if row.message and row.message.parts is None:
            self.drift.check_message()
        elif row.message:
            check_parts(self.drift, row.message.parts)
        if row.type == "assistant":
            place = self._take_response(builder, row, time_ms, place)
        elif row.type in ("user", "tool_result") and row.message:
            typed = row.type == "user" and not row.subtype
            self._take_input(builder, row.message.parts, time_ms, typed)
        elif row.type in ("user", "tool_result"):
            self.drift.note(f"of type `{row.type}` without `message`", signs_in("", self.drift.row))
        elif row.subtype == "chat_compression" and payload:
            self._take_compression(builder, payload, time_ms)
        elif row.subtype == "ui_telemetry" and payload and payload.ui_event:
            self._take_event(row, payload.ui_event, time_ms)
        else:
            self.pass_over(f"system/{row.subtype}" if row.type == "system" else row.type)
        if row.uuid:
            self._places[row.uuid] = builder.upcoming.seq if builder.open_boundary else place

    def _take_input(
        self, builder: ThreadBuilder, parts: Parts, time_ms: int | None, typed: bool
    ) -> None:
        responses, content = responses_in(parts), typed_content(parts)
        for each in responses:
            builder.result(each.id or each.name or "", result_content(each), time_ms)
        if typed and not responses:
            self._opening = self._opening or _texts(parts)
            builder.human(content, time_ms)
        else:
            builder.attachment(content, time_ms)

    def _take_event(self, row: Row, event: Event, time_ms: int | None) -> None:
        if event.name != "qwen-code.api_response":
            self.pass_over(event.name, "event")
            return
        self.check_counts(None not in (event.input_token_count, event.output_token_count))
        if not event.input_token_count:
            return
        if subagent := event.subagent_id or event.subagent_name:
            key = request_key(row.uuid, event.input_token_count, time_ms)
            call = subagents.Call(event, key, time_ms, (row.version or "")[:NAME_CHARS])
            self._told.setdefault(subagent, []).append(call)
        elif event.input_token_count == self._untold:
            self._untold = 0
        elif not row.agent_id:
            self._unclaimed.append(event)

    def _take_compression(
        self, builder: ThreadBuilder, payload: Payload, time_ms: int | None
    ) -> None:
        info, history = payload.info or Compression(), payload.compressed_history or []
        if info.compression_status not in _COMPRESSED:
            builder.upcoming.failures += 1
            return
        is_manual = info.trigger_reason == "manual"
        if is_manual and self._keeps_its_start(builder, payload):  # /compress-fast
            builder.boundary("micro_size", time_ms)
            return
        builder.boundary("manual" if is_manual else "auto", time_ms, info.original_token_count or 0)
        if history:
            self._opening = _texts(history[0].parts)
            builder.summary(typed_content(history[0].parts).text, time_ms)
        for event in self._unclaimed:
            builder.summary_call(event.usage(), event.model or "")
        self._unclaimed.clear()

    def _keeps_its_start(self, builder: ThreadBuilder, payload: Payload) -> bool:
        """Whether the history kept its start, or several rounds. A summary keeps neither."""
        history = payload.compressed_history or []
        ids = (part.function_call for each in history for part in parts_of(each.parts))
        kept = {call.seq for each in ids if each and (call := builder.calls.get(each.id or ""))}
        same_opening = any(self._opening & _texts(each.parts) for each in history[:3])
        return not self._unclaimed and (same_opening or len(kept) > 1)

    def _take_response(
        self, builder: ThreadBuilder, row: Row, time_ms: int | None, parent: int
    ) -> int:
        parts = row.message.parts if row.message else None
        stated, latest = row.usage_metadata, builder.latest
        counts = (stated.prompt_token_count, stated.candidates_token_count) if stated else (None,)
        has_hits = stated is not None and stated.cached_content_token_count is not None
        self.drift.check_counts(KNOWN_COUNTS, None not in counts, sampled=has_hits)
        if row.agent_id and latest and latest.prompt and not stated and _only_calls(parts):
            add_parts(builder, latest, parts)  # a subagent logs each call in a row of its own
            return latest.seq
        used = genai_usage(*(each or 0 for each in astuple(stated))) if stated else Usage()
        if not row.agent_id:
            used = self._claim(builder, used)
        elif latest and not builder.open_boundary and has_fallen(latest.prompt, used.prompt):
            builder.boundary("auto", time_ms)
        model = row.model or (self._stated_model if row.agent_id else "")
        request = builder.respond(model, time_ms, parent)
        request.version = (row.version or "")[:NAME_CHARS]
        builder.thread.window = row.context_window_size or builder.thread.window
        builder.logs_usage |= stated is not None
        request.absorb(used)
        logged = stated.prompt_token_count or 0 if stated else 0
        request.key = request_key(row.uuid or (builder.thread.name, request.seq), logged, time_ms)
        if row.agent_id:
            request.own_key = subagents.shared_key(builder.thread.session, request)
        request.message_id = (row.uuid or f"request_{request.seq + 1}")[:NAME_CHARS]
        add_parts(builder, request, parts)
        return request.seq

    def _claim(self, builder: ThreadBuilder, used: Usage) -> Usage:
        """A response's usage. The other calls since the last response are billed beside it."""
        own = [each for each in self._unclaimed if used.prompt in (0, each.input_token_count)]
        if own:
            self._unclaimed.remove(own[-1])
        self._untold = 0 if own else used.prompt
        self._bill_unclaimed(builder)
        return own[-1].usage() if own and not used.prompt else used

    def _bill_unclaimed(self, builder: ThreadBuilder) -> None:
        for event in self._unclaimed:
            builder.side_call(event.usage(), event.model or "")
        self._unclaimed.clear()

    @cached_property
    def _stated_model(self) -> str:
        return subagents.stated_model(self.folder / f"{self.stem}.meta.json") if self.folder else ""

    def threads(self) -> list[Thread]:
        if main := self._threads.get(""):
            self._bill_unclaimed(main)
        for name, calls in self._told.items():
            chat = next(iter(self._threads.values())).thread
            begin = partial(self.begin_thread, chat.session, chat.project)
            subagents.add_told_calls(name, calls, begin)
        return super().threads()


def _texts(parts: Parts) -> set[int]:
    return {hash(part.text) for part in parts_of(parts) if part.text}


def _only_calls(parts: Parts) -> bool:
    return bool(parts) and all(part.function_call for part in parts_of(parts))
