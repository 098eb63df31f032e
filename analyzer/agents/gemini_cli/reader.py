"""Gemini CLI chats: one JSON document or, later, rows that add messages and edit the history.

A repeated id replaces its message, so the thread is built at the end.
"""

from typing import Any

import msgspec
from msgspec import Raw

from analyzer.agents.gemini_cli.history import PATCHES, History, Resume, Rewind, Rewrite
from analyzer.agents.gemini_cli.projects import project_root
from analyzer.agents.gemini_cli.rows import Message, Row
from analyzer.transcripts.builder import NAME_CHARS, Content, ThreadBuilder, request_key
from analyzer.transcripts.drift import named
from analyzer.transcripts.genai import (
    add_parts,
    check_parts,
    genai_usage,
    responses_in,
    result_content,
    typed_content,
)
from analyzer.transcripts.reader import Reader
from analyzer.transcripts.records import Role, Thread

_INJECTED = ("<session_context>", "System: ")
_ABOUT_THE_CHAT = (
    *("sessionId", "projectHash", "startTime", "lastUpdated", "kind", "messages"),
    *("summary", "memoryScratchpad", "directories"),
)
_KNOWN_KEYS = {
    "$set": _ABOUT_THE_CHAT,
    "$patch": ("id", "content", "toolCalls", "updates", "removeIds", "orderIds"),
}


class GeminiReader(Reader[Row]):
    name = agent = "gemini-cli"
    row_type = Row
    needed_types = frozenset({"user", "gemini"})
    harmless = frozenset({"info", "warning", "error"})
    known_counts = frozenset(
        f"tokens.{name}" for name in ("input", "output", "cached", "thoughts", "tool", "total")
    )
    document_marks = (('"projectHash"',), ('"messages"', '"gemini"', '"tokens"'))

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self._header = Row()
        self._history = History()
        self._version = ""

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return bool(row.keys() & {"projectHash", "$set", "$patch"}) or row.get("type") == "gemini"

    def feed(self, row: Row) -> None:
        if row.session_id and not self._header.session_id:
            self._header = Row(
                session_id=row.session_id, project_hash=row.project_hash, kind=row.kind
            )
        if row.type:
            self._add(row)
            return
        self._check_keys()
        if row.messages is not None:
            for message in self.decoded(row.messages, Message, "message"):
                self._add(message)
        elif row.setting and row.setting.messages is not None:
            listed = self.decoded(row.setting.messages, Message, "message")
            messages = [each for each in listed if self._is_usable(each)]
            self._history.replace(messages, self.time_ms(row.setting.last_updated))
        elif row.setting and row.setting.session_id:
            self._history.resume()
        elif row.patch:
            self._history.patch(row.patch)
        elif row.rewind_to:
            self._history.rewind(row.rewind_to)
        else:
            self.other_rows += 1

    def _check_keys(self) -> None:
        """Notes unknown keys in a row that is not a message."""
        entries = msgspec.json.decode(self.drift.row, type=dict[str, Raw])
        if "id" in entries and "$patch" not in entries:
            self.pass_over("")
            return
        for key, value in entries.items():
            if key in _KNOWN_KEYS:
                for inner, content in _entries_of(value):
                    if inner not in _KNOWN_KEYS[key]:
                        self._note_entry(key, inner, content)
            elif key.startswith("$") and key != "$rewindTo":
                self.pass_over(key, "operator")
            elif key not in (*_ABOUT_THE_CHAT, "$rewindTo"):
                self.pass_over(key, "key", {key: msgspec.json.decode(value)})

    def _note_entry(self, operator: str, key: str, content: Raw) -> None:
        if operator == "$patch":
            self.drift.note(f"with the unknown key {named(key)} in a `$patch`", ["edits"])
        else:
            self.pass_over(key, "`$set` key", {key: msgspec.json.decode(content)})

    def _is_usable(self, message: Message) -> bool:
        if not self.needs(message.type):
            self.pass_over(message.type)
            return False
        if message.is_billed:
            used = message.tokens
            self.check_counts(bool(used and None not in (used.input, used.output, used.cached)))
            if not message.id:  # a repeat of it could not be told from a new response
                self.drift.note("of responses with no `id`", ["usage"])
        elif message.type == "user" and message.content is None:
            self.drift.check_moved("a prompt", "content")
        check_parts(self.drift, message.content)
        message.timestamp = self.time_ms(message.timestamp)
        return True

    def _add(self, message: Message) -> None:
        if self._is_usable(message):
            self._history.add(message)

    def _begin(self) -> ThreadBuilder:
        """A subagent's folder is named for its parent."""
        header, parent, chats = self._header, "", self.folder
        role: Role = "subagent" if header.kind == "subagent" else "main"
        if chats and role == "subagent" and chats.parent.name == "chats":
            parent, chats = chats.name, chats.parent
        project = header.project_hash
        if chats and chats.name == "chats":
            project = project_root(chats.parent, project or "")
        if parent:
            return self.begin_thread(parent, project, header.session_id or self.stem, role)
        return self.begin_thread(header.session_id, project, role=role)

    def threads(self) -> list[Thread]:
        builder, entries = self._begin(), self._history.entries
        self._version = next((each.version for each in entries if isinstance(each, Rewrite)), "")
        follows: dict[str, int] = {}  # by message: the request before it
        parent = -1
        for entry in entries:
            if isinstance(entry, Rewind):
                parent = follows.get(entry.to, parent)
            elif isinstance(entry, Resume):
                builder.upcoming.resumed = True
            elif isinstance(entry, Rewrite):
                self._version = entry.version
                _take_rewrite(builder, entry)
            else:
                follows[entry.id or ""] = parent
                if entry.type == "user":
                    self._take_input(builder, entry)
                elif entry.is_billed or isinstance(entry.content, str):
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
        request.version = self._version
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


def _entries_of(operand: Raw) -> list[tuple[str, Raw]]:
    """An operand's keys and values, including those of each update in it."""
    own = msgspec.json.decode(operand, type=dict[str, Raw] | None) or {}
    updates = msgspec.json.decode(own.get("updates", b"[]"), type=list[dict[str, Raw]])
    return list({key: value for each in (*updates, own) for key, value in each.items()}.items())


def _take_rewrite(builder: ThreadBuilder, rewrite: Rewrite) -> None:
    if not (latest := builder.latest) and rewrite.summary is None:
        return
    for response in rewrite.repeated if latest else ():
        call_id = f"again {len(builder.thread.results)}"
        builder.call(builder.thread.requests[-1], call_id, response.name or "", "")
        builder.result(call_id, result_content(response), None)
    if rewrite.summary is not None:
        builder.boundary("auto", rewrite.time_ms).kept_rounds = rewrite.kept_replies
        builder.summary(rewrite.summary, rewrite.time_ms)
    elif rewrite.repeated:
        builder.upcoming.disturbance = "reload"
    elif rewrite.lost_replies:
        builder.upcoming.disturbance = "edit"
    rebuilt = builder.upcoming.resumed and rewrite.version == PATCHES
    if (rewrite.shortened or rebuilt) and not builder.open_boundary:
        boundary = builder.boundary_within(builder.upcoming, "micro_size")
        boundary.time_ms = rewrite.time_ms or boundary.time_ms
        boundary.cleared_results += rewrite.shortened
