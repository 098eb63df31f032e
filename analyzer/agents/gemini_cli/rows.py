"""The rows of a Gemini CLI chat."""

from typing import Any

from msgspec import Raw, Struct, field

from analyzer.transcripts.genai import Function, Parts, responses_in
from analyzer.transcripts.reader import Count, Timestamp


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
    """A whole message or, in a patch, its id and what changed."""

    type: str = ""
    id: str | None = None
    timestamp: Timestamp = None
    content: Parts = None
    model: str | None = None
    tokens: Tokens | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def is_billed(self) -> bool:
        return self.type == "gemini" and bool(self.tokens or self.model)

    def results(self) -> list[Function]:
        """A result is logged with its call, and again in the message that carries it."""
        with_calls = (responses_in(call.result) for call in self.tool_calls or [])
        return [each for found in (*with_calls, responses_in(self.content)) for each in found]


class Patch(Message, rename="camel"):
    """An edit of one message, or of several through `updates`."""

    updates: list[Message] = []
    remove_ids: list[str] = []
    order_ids: list[str] = []


class Setting(Struct, rename="camel"):
    messages: list[Raw] | None = None
    last_updated: Timestamp = None
    session_id: str | None = None


class Row(Message, rename="camel"):
    """A message, an operator, the header, or the header with all of the messages."""

    session_id: str | None = None
    project_hash: str | None = None
    kind: str | None = None
    messages: list[Raw] | None = None
    setting: Setting | None = field(default=None, name="$set")
    patch: Patch | None = field(default=None, name="$patch")
    rewind_to: str | None = field(default=None, name="$rewindTo")
