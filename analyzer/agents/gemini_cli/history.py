"""A chat's messages in the order that they were sent, and the edits of its history between them.

No row tells of a summary, of masking or of cutting. Each shows only in how the history changes:
up to 0.61 it is set anew, and from 0.72 it is patched. Either way the client first logs the
messages that it has made up or given new ids.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from analyzer.agents.gemini_cli.rows import Message, Patch
from analyzer.transcripts.genai import (
    Function,
    parts_of,
    responses_in,
    result_content,
    typed_content,
)

# Chats name no version, so the form of their edits stands for it.
SETS, PATCHES = "0.61.0 or earlier", "0.72.0 or later"

_MASKED = "<tool_output_masked>"
_AFTER_SUMMARY = "Got it. Thanks"  # how the reply that the client puts after a summary begins
_SUMMARY_WITHIN = 4  # messages from the start of a history


class Rewrite(NamedTuple):
    """How an edited history differs from the one before."""

    version: str
    time_ms: int | None
    summary: str | None
    kept_replies: int
    shortened: int  # results that were masked or cut
    repeated: Sequence[Function] = ()  # a resume sends some results twice
    lost_replies: bool = False


class Rewind(NamedTuple):
    to: str  # the first message that goes


class Resume(NamedTuple):
    """The client loaded the chat from its file."""


class History:
    def __init__(self) -> None:
        self.entries: list[Message | Rewrite | Rewind | Resume] = []
        self._places: dict[str, int] = {}  # of each message in `entries`
        self._known: set[str] = set()
        self._results: dict[str, Any] = {}  # by call: the response as it stands
        self._masked: set[str] = set()
        self._repeats: Counter[str] = Counter()
        self._summary: str | None = None

    def add(self, message: Message) -> None:
        """A repeated id replaces its message."""
        name = message.id or ""
        self._known.add(name)
        self._results |= {each.id or "": each.response for each in message.results()}
        if name and (place := self._places.get(name)) is not None:
            earlier = self.entries[place]
            if isinstance(earlier, Message) and not message.tokens:
                message.tokens, message.model = earlier.tokens, earlier.model
            self.entries[place] = message
        else:
            self._places[name] = len(self.entries)
            self.entries.append(message)

    def rewind(self, to: str) -> None:
        self.entries.append(Rewind(to))

    def resume(self) -> None:
        self.entries.append(Resume())

    def replace(self, messages: list[Message], time_ms: int | None) -> None:
        self._drop_copies()
        if any(each.tokens and each.id not in self._known for each in messages):
            for message in messages:  # carried over from a file in the older form
                if message.id not in self._known:
                    self.add(message)
        summary, kept = _summary_in(messages, self._known)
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
        newly_masked = len(masked - self._masked)
        self._append(Rewrite(SETS, time_ms, summary, kept, newly_masked, repeated))
        self._masked |= masked

    def patch(self, patch: Patch) -> None:
        copies = self._drop_copies()
        summary, kept = _summary_in(copies, set())
        if summary == self._summary:  # only copied with the rest
            summary = None
        self._summary = summary or self._summary
        changed = set()
        for update in (patch, *patch.updates):
            for each in update.results():
                if self._results.get(each.id or "", each.response) != each.response:
                    self._results[each.id or ""] = each.response
                    changed.add(each.id)
        removed = (self.entries[self._places[id]] for id in patch.remove_ids if id in self._places)
        lost_replies = any(isinstance(each, Message) and each.is_billed for each in removed)
        time_ms = int(copies[-1].timestamp or 0) or None if copies else None
        self._append(Rewrite(PATCHES, time_ms, summary, kept, len(changed), (), lost_replies))

    def _append(self, rewrite: Rewrite) -> None:
        if rewrite.summary is not None and self.entries and isinstance(self.entries[-1], Resume):
            self.entries.pop()  # a summary reopens the file too
        self.entries.append(rewrite)

    def _drop_copies(self) -> list[Message]:
        """Takes out the copies logged just before an edit, which have no model or usage."""
        copies: list[Message] = []
        for entry in reversed(self.entries):
            if not isinstance(entry, Message) or entry.is_billed:
                break
            copies.append(entry)
        if not any(each.type == "gemini" for each in copies):
            return []
        for each in copies:
            self._places.pop(each.id or "", None)
        del self.entries[-len(copies) :]
        return copies[::-1]


def _summary_in(messages: list[Message], known: set[str]) -> tuple[str | None, int]:
    """The summary that opens `messages`, unless it is `known`, and the replies kept after it."""
    for place, message in enumerate(messages[1:_SUMMARY_WITHIN], 1):
        is_new = message.type == "gemini" and message.id not in known
        if is_new and typed_content(message.content).text.startswith(_AFTER_SUMMARY):
            summary = parts_of(messages[place - 1].content)[-1:]
            kept = sum(each.type == "gemini" for each in messages[place + 1 :])
            return typed_content(list(summary)).text, kept
    return None, 0
