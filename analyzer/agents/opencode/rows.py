"""What OpenCode keeps of a session, the same in its database and in an export."""

from typing import Any

from msgspec import Raw, Struct, field

from analyzer.agents.behaviour import version_key
from analyzer.transcripts.reader import Count, Timestamp
from analyzer.transcripts.records import Usage

_REASONING_APART_SINCE = (1, 4)


class Cache(Struct):
    read: Count = None
    write: Count = None


class Tokens(Struct):
    total: Count = None
    input: Count = None
    output: Count = None
    reasoning: Count = None
    cache: Cache = field(default_factory=Cache)

    def usage(self, version: str, model: str) -> Usage:
        """Older versions count reasoning in the output as well. The total shows which."""
        used = Usage(
            self.input or 0, self.cache.write or 0, 0, self.cache.read or 0, self.output or 0
        )
        used.caching = "explicit" if "claude" in model else "automatic"
        reasoning = self.reasoning or 0
        apart = version_key(version) >= _REASONING_APART_SINCE or reasoning > used.output
        if self.total:
            apart = self.total >= used.prompt + used.output + reasoning
        used.output += reasoning * apart
        return used


class Times(Struct):
    created: Timestamp = None
    completed: Timestamp = None
    end: Timestamp = None
    compacted: Timestamp = None


class State(Struct):
    input: Any = None
    output: str | None = None
    error: str | None = None
    time: Times = field(default_factory=Times)


class Part(Struct):
    type: str = ""
    text: str | None = None
    synthetic: bool | None = None
    ignored: bool | None = None
    mime: str | None = None
    url: str | None = None
    tool: str | None = None
    state: State | None = None
    tokens: Tokens | None = None
    auto: bool | None = None
    overflow: bool | None = None
    tail_start_id: str | None = None


class Info(Struct, rename={"model": "modelID", "provider": "providerID"}):
    role: str = ""
    id: str | None = None
    time: Times = field(default_factory=Times)
    model: str | None = None
    provider: str | None = None
    variant: str | None = None
    tokens: Tokens | None = None
    summary: Any = None  # true for a summary; on a user's message, the files that it changed
    error: Any = None


class Message(Struct):
    info: Info
    parts: list[Raw] = []


class Session(Struct, rename={"parent": "parentID"}):
    id: str | None = None
    parent: str | None = None
    directory: str | None = None
    version: str | None = None


class Export(Struct):
    info: Session
    messages: list[Raw]
