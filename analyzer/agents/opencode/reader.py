"""OpenCode sessions, from its database or an export: messages, each with its parts.

A summary is an assistant message with its own usage. A pruned result keeps its text, and gains
the time at which it went.
"""

import sqlite3
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Raw

from analyzer.agents.opencode.rows import Export, Info, Message, Part, Session, State, Tokens
from analyzer.transcripts.builder import NAME_CHARS, Content, ThreadBuilder, request_key
from analyzer.transcripts.messages import tells_of_overflow
from analyzer.transcripts.reader import Reader
from analyzer.transcripts.records import Request, Usage


class OpenCodeReader(Reader[Export]):
    name = agent = "opencode"
    row_type = Export
    document_marks = (('"info"', '"messages"', '"projectID"'), ('"info"', '"parts"', '"sessionID"'))
    tables = frozenset({"session", "message", "part"})
    database_names = ("opencode*.db",)

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return isinstance(row.get("info"), dict) and isinstance(row.get("messages"), list)

    def feed(self, row: Export) -> None:
        conversation = self._begin(row.info)
        for message in self.decoded(row.messages, Message, "message"):
            conversation.take(message.info, message.parts)
        conversation.finish()

    def feed_database(self, database: sqlite3.Connection) -> None:
        sessions = "SELECT id, parent_id, directory, version FROM session ORDER BY id"
        messages = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
        parts = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
        for columns in database.execute(sessions).fetchall():
            session = Session(*(each if isinstance(each, str) else None for each in columns))
            conversation = self._begin(session)
            parts_of = defaultdict(list)
            for message_id, data in database.execute(parts, [session.id]):
                parts_of[message_id].append(_raw(data))
            for message_id, data in database.execute(messages, [session.id]):
                for info in self.decoded([_raw(data)], Info, f"{message_id}, record"):
                    info.id = str(message_id)
                    conversation.take(info, parts_of[message_id])
            conversation.finish()

    def _begin(self, session: Session) -> "_Conversation":
        if session.parent:
            builder = self.begin_thread(
                session.parent, session.directory, session.id or "", "subagent"
            )
        else:
            builder = self.begin_thread(session.id, session.directory)
        return _Conversation(self, builder, (session.version or "")[:NAME_CHARS])


def _raw(cell: object) -> Raw:
    return Raw(cell if isinstance(cell, bytes) else str(cell).encode())


class _Conversation:
    def __init__(self, reader: OpenCodeReader, builder: ThreadBuilder, version: str) -> None:
        self.reader, self.builder, self.version = reader, builder, version
        self._next_reply: dict[str, int] = {}  # by message: the first request at or after it
        self._asked: Part | None = None  # a compaction that no summary has answered yet
        self._pruned_ms: list[int] = []

    def take(self, info: Info, raw_parts: Sequence[Raw]) -> None:
        builder = self.builder
        what = f"{(info.id or 'a message')[:NAME_CHARS]}, part"
        parts = list(self.reader.decoded(raw_parts, Part, what))
        self._next_reply[info.id or ""] = builder.upcoming.seq
        if info.role == "user":
            self._take_input(parts, self.reader.time_ms(info.time.created))
        elif info.role != "assistant":
            self.reader.losses.append("skipped a message whose role is not user or assistant")
        elif info.summary is True:
            self._take_summary(info, parts)
        else:
            for number, (step, tokens) in enumerate(_steps(parts, info.tokens)):
                self._take_response(info, step, tokens, number)
            builder.upcoming.refusals += _overflowed(info.error)

    def _take_input(self, parts: list[Part], time_ms: int | None) -> None:
        for part in parts:
            if part.type == "compaction":
                self._asked = part
            elif part.type == "text" and not part.ignored:
                add = self.builder.attachment if part.synthetic else self.builder.human
                add(Content(part.text or ""), time_ms)
            elif part.type == "file" and (part.mime or "").startswith("image/"):
                self.builder.human(Content("", ((part.url or "").partition(",")[2],)), time_ms)

    def _usage(self, info: Info, tokens: Tokens | None) -> Usage:
        self.builder.logs_usage |= tokens is not None
        return tokens.usage(self.version, info.model or "") if tokens else Usage()

    def _take_summary(self, info: Info, parts: list[Part]) -> None:
        builder, asked, used = self.builder, self._asked or Part(), self._usage(info, info.tokens)
        ended_ms = self.reader.time_ms(info.time.completed)
        if info.error or not (ended_ms or used.prompt):
            builder.upcoming.failures += bool(info.error) and asked.auto is not False
            builder.side_call(used, info.model or "")
            return
        layer = "manual" if asked.auto is False else "reactive" if asked.overflow else "auto"
        boundary = builder.boundary(layer, ended_ms)
        boundary.kept_rounds = boundary.seq - self._next_reply.get(
            asked.tail_start_id or " ", boundary.seq
        )
        builder.summary("".join(part.text or "" for part in parts if part.type == "text"), ended_ms)
        if used.prompt:
            builder.summary_call(used, info.model or "").responses = 1
        self._asked = None

    def _take_response(
        self, info: Info, parts: list[Part], tokens: Tokens | None, number: int
    ) -> None:
        builder, time_ms, used = self.builder, self.reader.time_ms, self._usage(info, tokens)
        if tokens and not (used.prompt or used.output) and (info.error or not info.time.completed):
            return  # it failed, or has not finished
        created_ms = time_ms(info.time.created)
        request = builder.respond(info.model or "", time_ms(info.time.completed) or created_ms)
        request.absorb(used)
        if not number:
            request.started_ms = created_ms or request.started_ms
        request.version, request.provider = self.version, (info.provider or "")[:NAME_CHARS]
        request.mode, request.thought = (info.variant or "")[:20], bool(tokens and tokens.reasoning)
        # A fork gives its copies new ids, and keeps their times.
        request.key = request_key(created_ms or info.id, number, request.prompt, request.output)
        request.message_id = (info.id or f"request_{request.seq + 1}")[:NAME_CHARS]
        for part in parts:
            if part.type == "text":
                builder.say(request, part.text or "")
            elif part.type == "reasoning":
                builder.think(request, part.text or "")
            elif part.type == "tool" and part.state:
                self._take_call(request, part.tool or "", part.state)

    def _take_call(self, request: Request, tool: str, state: State) -> None:
        call_id = str(len(self.builder.thread.results))
        self.builder.call(request, call_id, tool, state.input)
        if (text := state.error if state.output is None else state.output) is not None:
            self.builder.result(call_id, Content(text), self.reader.time_ms(state.time.end))
        if pruned_ms := self.reader.time_ms(state.time.compacted):
            self._pruned_ms.append(pruned_ms)

    def finish(self) -> None:
        requests = self.builder.thread.requests
        starts = [request.started_ms or 0 for request in requests]
        for pruned_ms in self._pruned_ms:
            if (seq := bisect_left(starts, pruned_ms)) < len(requests):
                self.builder.boundary_within(requests[seq], "micro_size").cleared_results += 1


def _steps(parts: list[Part], whole: Tokens | None) -> Iterator[tuple[list[Part], Tokens | None]]:
    """An older message holds several requests, each closed by a part with its usage."""
    ends = [place for place, part in enumerate(parts) if part.type == "step-finish" and part.tokens]
    if len(ends) < 2:
        yield parts, parts[ends[0]].tokens if ends else whole
        return
    for start, end in zip([0, *ends], ends, strict=False):
        yield parts[start : None if end == ends[-1] else end], parts[end].tokens


def _overflowed(error: Any) -> bool:
    match error:
        case {"name": "ContextOverflowError"}:
            return True
        case {"data": {"message": str(message)}}:
            return tells_of_overflow(message)
    return False
