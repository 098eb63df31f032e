"""Content blocks and usage as the Anthropic and OpenAI APIs shape them."""

from typing import Any

from msgspec import Struct

from analyzer.transcripts.builder import Content, ThreadBuilder, canonical_json
from analyzer.transcripts.reader import Count
from analyzer.transcripts.records import Request, SidePass, Usage

_MEDIA = frozenset({"image", "document", "image_url", "input_image", "input_file", "file"})


class Source(Struct):
    data: str | None = None


class Block(Struct):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    arguments: Any = None
    tool_use_id: str | None = None
    content: "str | list[Block | str] | dict[str, Any] | None" = None
    is_error: bool | None = None
    source: Source | str | None = None
    data: Any = None
    image_url: Any = None


Blocks = str | list[Block | str] | None


def blocks_of(content: Blocks) -> list[Block]:
    parts = [content] if isinstance(content, str) else content or []
    return [Block("text", part) if isinstance(part, str) else part for part in parts]


def content_of(content: Blocks | dict[str, Any]) -> Content:
    """The text and media of blocks, leaving out calls and results."""
    if isinstance(content, str | dict):
        return Content(canonical_json(content))
    blocks = blocks_of(content)
    text = "".join(block.text for block in blocks if block.text)
    return Content(text, tuple(_base64(block) for block in blocks if block.type in _MEDIA))


def _base64(block: Block) -> str:
    url = block.image_url.get("url") if isinstance(block.image_url, dict) else block.image_url
    data = block.source.data if isinstance(block.source, Source) else block.data or url
    return data[data.find(",", 0, 100) + 1 :] if isinstance(data, str) else ""


def add_reply(builder: ThreadBuilder, request: Request, content: Blocks) -> None:
    for block in blocks_of(content):
        if block.type in ("tool_use", "toolCall"):
            arguments = block.arguments if block.input is None else block.input
            builder.call(request, block.id or "", block.name or "", arguments)
        elif block.type in ("thinking", "redacted_thinking"):
            builder.think(request, block.thinking or "")
        elif block.text:
            builder.say(request, block.text)


class Lifetimes(Struct):
    ephemeral_1h_input_tokens: Count = None


class CacheDetails(Struct):
    cached_tokens: Count = None
    cache_write_tokens: Count = None


class ApiUsage(Struct):
    input_tokens: Count = None
    output_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation: Lifetimes | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[ApiUsage] | None" = None
    type: str | None = None  # of an iteration
    model: str | None = None
    prompt_tokens: Count = None
    completion_tokens: Count = None
    prompt_tokens_details: CacheDetails | None = None
    input_tokens_details: CacheDetails | None = None

    def counts(self) -> Usage:
        output = self.output_tokens or self.completion_tokens or 0
        details = self.prompt_tokens_details or self.input_tokens_details
        write, read = self.cache_creation_input_tokens, self.cache_read_input_tokens
        if details or (self.input_tokens is None and self.prompt_tokens):
            if details:
                write, read = write or details.cache_write_tokens, details.cached_tokens
            return inclusive_usage(self.prompt_tokens or self.input_tokens, write, read, output)
        hour = self.cache_creation.ephemeral_1h_input_tokens if self.cache_creation else 0
        return Usage(
            self.input_tokens or 0,
            write or 0,
            min(hour or 0, write or 0),
            read or 0,
            output,
            "none" if write is None and read is None else "explicit",
        )


def inclusive_usage(prompt: int | None, write: int | None, read: int | None, output: int) -> Usage:
    """OpenAI's input count includes the cached tokens."""
    caching = read is not None
    read = min(read or 0, prompt or 0)
    write = min(write or 0, (prompt or 0) - read)
    plain = (prompt or 0) - read - write
    return Usage(plain, write, 0, read, output, "automatic" if caching else "none")


def record_usage(builder: ThreadBuilder, request: Request, usage: ApiUsage) -> None:
    """Context is a response's last `message` pass. Its other passes are only billed."""
    builder.logs_usage |= usage.input_tokens is not None or usage.prompt_tokens is not None
    request.fast |= usage.speed == "fast"
    request.us_only |= usage.inference_geo == "us"
    passes = builder.thread.passes
    own = [each for each in usage.iterations or [] if each.type in (None, "message")]
    if not own or len(usage.iterations or []) < 2:
        if not passes or passes[-1].seq != request.seq:
            request.absorb(usage.counts())
        return
    while passes and passes[-1].seq == request.seq:
        passes.pop()
    request.input = request.write = request.write_1h = request.read = request.output = 0
    for each in usage.iterations or []:
        if each is own[-1]:
            request.absorb(each.counts())
        else:
            passes.append(SidePass(seq=request.seq, model=each.model or request.model))
            passes[-1].absorb(each.counts())
