"""Gemini CLI chats: one JSON document or, later, rows that add messages and patch the history.

A repeated id replaces its message, so the thread is built at the end. No row tells of a summary
or of masking: both show only in a history that is set anew, after its messages are logged again.
"""

from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Raw, Struct, field

from analyzer.transcripts.builder import NAME_CHARS, Content, ThreadBuilder, request_key
from analyzer.transcripts.genai import (
    Function,
    Parts,
    add_parts,
    genai_usage,
    parts_of,
    responses_in,
    result_content,
    typed_content,
)
from analyzer.transcripts.reader import Count, Reader, Timestamp
from analyzer.transcripts.records import Role, Thread
from analyzer.transcripts.tools import PATH_CHARS

_MASKED = "<tool_output_masked>"
_NOTICES = ("info", "warning", "error")
_INJECTED = ("<session_context>", "System: ")
_AFTER_SUMMARY = "Got it. Thanks"  # how the reply that the client puts after a summary begins
_SUMMARY_WITHIN = 4  # messages from the start of a history


class Tokens(Struct):
    input: Count = None
    output: Count = None
    cached: Count = None
    thoughts: Count = None
    tool: Count = None
    total: Count = None


class ToolCall(Struct):
    id: str | None = None
    name: str | None = None
    args: Any = None
    result: Parts = None
    timestamp: Timestamp = None


class Message(Struct, rename="camel"):
    type: str = ""
    id: str | None = None
    timestamp: Timestamp = None
    content: Parts = None
    model: str | None = None
    tokens: Tokens | None = None
    tool_calls: list[ToolCall] | None = None


class Patch(Struct, rename="camel"):
    messages: list[Raw] | None = None
    last_updated: Timestamp = None


class Row(Message, rename="camel"):
    """A message, a patch, the header, or the header with all of the messages."""

    session_id: str | None = None
    project_hash: str | None = None
    kind: str | None = None
    messages: list[Raw] | None = None
    patch: Patch | None = field(default=None, name="$set")
    rewind_to: str | None = field(default=None, name="$rewindTo")


class Rewrite(NamedTuple):
    """How a history that was set anew differs from the one before."""

    time_ms: int | None
    summary: str | None
    kept_replies: int
    masked: int
    repeated: list[Function]  # a resume sends some results twice


class Rewind(NamedTuple):
    to: str  # the first message that goes


class GeminiReader(Reader[Row]):
    name = agent = "gemini-cli"
    row_type = Row
    needed_types = frozenset({"user", "gemini"})
    document_marks = (('"projectHash"',), ('"messages"', '"gemini"', '"tokens"'))

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self._header = Row()
        self._entries: list[Message | Rewrite | Rewind] = []
        self._places: dict[str, int] = {}  # of each message in `_entries`
        self._known: set[str] = set()
        self._masked: set[str] = set()
        self._repeats: Counter[str] = Counter()

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return "projectHash" in row or "$set" in row or row.get("type") == "gemini"

    def feed(self, row: Row) -> None:
        if row.session_id and not self._header.session_id:
            self._header = Row(
                session_id=row.session_id, project_hash=row.project_hash, kind=row.kind
            )
        if row.messages is not None:
            for message in self.decoded(row.messages, Message, "message"):
                self._add(message)
        elif row.patch and row.patch.messages is not None:
            messages = list(self.decoded(row.patch.messages, Message, "message"))
            self._set_history(messages, self.time_ms(row.patch.last_updated))
        elif row.rewind_to:
            self._entries.append(Rewind(row.rewind_to))
        else:
            self._add(row)

    def _add(self, message: Message) -> None:
        if not self.needs(message.type):
            self.other_rows += 1
            if message.tokens or (message.content and message.type not in _NOTICES):
                self.losses.append("skipped a message whose type is not `user` or `gemini`")
            return
        message.timestamp = self.time_ms(message.timestamp)
        self._known.add(message.id or "")
        if message.id and (place := self._places.get(message.id)) is not None:
            earlier = self._entries[place]
            if isinstance(earlier, Message) and not message.tokens:
                message.tokens, message.model = earlier.tokens, earlier.model
            self._entries[place] = message
        else:
            self._places[message.id or ""] = len(self._entries)
            self._entries.append(message)

    def _set_history(self, messages: list[Message], time_ms: int | None) -> None:
        self._drop_copies()
        if any(each.tokens and each.id not in self._known for each in messages):
            for message in messages:  # carried over from a file in the older form
                if message.id not in self._known:
                    self._add(message)
        summary, kept = self._new_summary(messages)
        self._known.update(each.id or "" for each in messages)
        responses = [each for message in messages for each in responses_in(message.content)]
        masked = {each.id or "" for each in responses if _MASKED in result_content(each).text[:100]}
        listed: Counter[str] = Counter()
        repeated = []
        for each in responses:
            if each.id and each.id not in masked:
                listed[each.id] += 1
                if listed[each.id] > 1 + self._repeats[each.id]:
                    self._repeats[each.id] += 1
                    repeated.append(each)
        self._entries.append(Rewrite(time_ms, summary, kept, len(masked - self._masked), repeated))
        self._masked |= masked

    def _drop_copies(self) -> None:
        """The history is logged again just before it is set, with no model and no usage."""
        end = start = len(self._entries)
        while (
            start and isinstance(last := self._entries[start - 1], Message) and not _is_billed(last)
        ):
            start -= 1
        copies = [each for each in self._entries[start:end] if isinstance(each, Message)]
        if any(each.type == "gemini" for each in copies):
            for each in copies:
                self._places.pop(each.id or "", None)
            del self._entries[start:]

    def _new_summary(self, messages: list[Message]) -> tuple[str | None, int]:
        for place, message in enumerate(messages[1:_SUMMARY_WITHIN], 1):
            is_new = message.type == "gemini" and message.id not in self._known
            if is_new and typed_content(message.content).text.startswith(_AFTER_SUMMARY):
                summary = parts_of(messages[place - 1].content)[-1:]
                kept = sum(each.type == "gemini" for each in messages[place + 1 :])
                return typed_content(list(summary)).text, kept
        return None, 0

    def _begin(self) -> ThreadBuilder:
        """A subagent's folder is named for its parent. A file beside `chats` names the project."""
        header, parent, chats = self._header, "", self.folder
        role: Role = "subagent" if header.kind == "subagent" else "main"
        if chats and role == "subagent" and chats.parent.name == "chats":
            parent, chats = chats.name, chats.parent
        project = header.project_hash
        if chats and chats.name == "chats" and (root := chats.with_name(".project_root")).is_file():
            with suppress(OSError), root.open(encoding="utf-8", errors="replace") as file:
                project = file.readline(PATH_CHARS).strip()
        if parent:
            return self.begin_thread(parent, project, header.session_id or self.stem, role)
        return self.begin_thread(header.session_id, project, role=role)

    def threads(self) -> list[Thread]:
        builder = self._begin()
        follows: dict[str, int] = {}  # by message: the request before it
        parent = -1
        for entry in self._entries:
            if isinstance(entry, Rewind):
                parent = follows.get(entry.to, parent)
            elif isinstance(entry, Rewrite):
                _take_rewrite(builder, entry)
            else:
                follows[entry.id or ""] = parent
                if entry.type == "user":
                    self._take_input(builder, entry)
                elif _is_billed(entry) or isinstance(entry.content, str):
                    parent = self._take_response(builder, entry, parent)
        return super().threads()

    def _take_input(self, builder: ThreadBuilder, message: Message) -> None:
        time_ms, content = self.time_ms(message.timestamp), typed_content(message.content)
        responses = responses_in(message.content)
        for response in responses:
            if (call := builder.calls.get(response.id or "")) and not call.answered:
                builder.result(response.id or "", result_content(response), time_ms)
        if responses or content.text.startswith(_INJECTED):
            builder.attachment(content, time_ms)
        elif content.text or content.media:
            builder.human(content, time_ms)

    def _take_response(self, builder: ThreadBuilder, message: Message, parent: int) -> int:
        model = message.model or (builder.latest.model if builder.latest else "")
        request = builder.respond(model, self.time_ms(message.timestamp), parent)
        if used := message.tokens:
            builder.logs_usage = True
            prompt = (used.input or 0) + (used.tool or 0)
            counts = (used.cached, used.output, used.thoughts, used.total)
            request.absorb(genai_usage(prompt, *(each or 0 for each in counts)))
            request.thought = bool(used.thoughts)
        place = message.id or (builder.thread.name, request.seq)
        request.key = request_key(place, request.ended_ms, request.prompt)
        request.message_id = (message.id or f"request_{request.seq + 1}")[:NAME_CHARS]
        add_parts(builder, request, message.content)
        for call in message.tool_calls or []:
            builder.call(request, call.id or "", call.name or "", call.args)
            if call.result is not None:
                rest = typed_content(call.result)
                text = "".join(result_content(each).text for each in responses_in(call.result))
                content = Content(text + rest.text, rest.media)
                builder.result(call.id or "", content, self.time_ms(call.timestamp))
        return request.seq


def _is_billed(message: Message) -> bool:
    return message.type == "gemini" and bool(message.tokens or message.model)


def _take_rewrite(builder: ThreadBuilder, rewrite: Rewrite) -> None:
    if latest := builder.latest:
        for response in rewrite.repeated:
            builder.upcoming.disturbance = "reload"
            call_id = f"again {len(builder.thread.results)}"
            builder.call(latest, call_id, response.name or "", "")
            builder.result(call_id, result_content(response), None)
    if rewrite.summary is not None:
        builder.boundary("auto", rewrite.time_ms).kept_rounds = rewrite.kept_replies
        builder.summary(rewrite.summary, rewrite.time_ms)
    if rewrite.masked and not builder.open_boundary:
        builder.boundary("micro_size", rewrite.time_ms).cleared_results = rewrite.masked
