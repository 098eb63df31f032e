"""What both of OpenCode's versions do with a session's messages, once they are decoded."""

import re
from collections.abc import Iterable
from typing import Any

from analyzer.agents.opencode.rows import ModelChoice, Times, Tokens
from analyzer.transcripts.builder import NAME_CHARS, Content, ThreadBuilder, request_key
from analyzer.transcripts.messages import tells_of_overflow
from analyzer.transcripts.reader import Reader
from analyzer.transcripts.records import Request, Usage

# OpenCode lists a fast mode as a model of its own. Other makers' models are really named so.
_FAST_MODE = re.compile(r"(gpt|claude)-.*-fast$")


class Conversation:
    """One session, which version 2 may have taken over from version 1."""

    def __init__(self, reader: Reader[Any], builder: ThreadBuilder, version: str) -> None:
        self.reader, self.builder = reader, builder
        self.version = version[:NAME_CHARS]  # the version that began the session
        self.next_reply: dict[str, int] = {}  # by message: the first request at or after it

    def usage(self, tokens: Tokens | None, model: ModelChoice, version: str) -> Usage:
        self.builder.logs_usage |= tokens is not None
        return tokens.usage(version, model.id or "") if tokens else Usage()

    def respond(
        self,
        name: str | None,
        model: ModelChoice,
        times: Times,
        used: Usage,
        version: str,
        number: int = 0,
    ) -> Request:
        """Begins a response. One message can hold several, and `number` counts them."""
        time_ms = self.reader.time_ms
        created_ms = time_ms(times.created)
        ended_ms = time_ms(times.streamed or times.completed) or created_ms
        request = self.builder.respond(model.id or "", ended_ms)
        request.absorb(used)
        if not number:
            request.started_ms = created_ms or request.started_ms
        request.version, request.provider = version, (model.provider or "")[:NAME_CHARS]
        request.mode = (model.variant or "")[:20]
        request.fast = bool(_FAST_MODE.search(request.model))
        # A fork gives its copies new ids, and keeps their times.
        request.key = request_key(created_ms or name, number, request.prompt, request.output)
        request.message_id = (name or f"request_{request.seq + 1}")[:NAME_CHARS]
        return request

    def call(
        self, request: Request, tool: str, arguments: Any, result: Content | None, end: int | None
    ) -> None:
        call_id = str(len(self.builder.thread.results))
        self.builder.call(request, call_id, tool, arguments)
        if result is not None:
            self.builder.result(call_id, result, end)

    def compacted(
        self, layer: str, time_ms: int | None, kept: int, summary: str, used: Usage, model: str
    ) -> None:
        self.builder.boundary(layer, time_ms).kept_rounds = kept
        self.builder.summary(summary, time_ms)
        if used.prompt:
            self.builder.summary_call(used, model).responses = 1

    def replies_since(self, name: object) -> int:
        seq = self.builder.upcoming.seq
        return seq - self.next_reply.get(name, seq) if isinstance(name, str) else 0


def images_in(files: Iterable[tuple[str | None, str | None]]) -> tuple[str, ...]:
    """The base64 of each image, from its media type and its data or URL."""
    return tuple(
        (data or "").rpartition(",")[2] for mime, data in files if (mime or "").startswith("image/")
    )


def overflowed(error: Any) -> bool:
    match error:
        case {"name": "ContextOverflowError"}:
            return True
        case {"data": {"message": str(message)}} | {"message": str(message)}:
            return tells_of_overflow(message)
    return False
