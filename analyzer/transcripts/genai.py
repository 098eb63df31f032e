"""Content parts and usage as Google's API shapes them, which Gemini CLI and Qwen Code log."""

from typing import Any

from msgspec import Struct

from analyzer.transcripts.builder import Content, ThreadBuilder, canonical_json
from analyzer.transcripts.drift import DriftWatch
from analyzer.transcripts.messages import inclusive_usage
from analyzer.transcripts.records import Request, Usage


class Function(Struct):
    """A call, or the response to one."""

    id: str | None = None
    name: str | None = None
    args: Any = None
    response: Any = None


class Media(Struct):
    data: str | None = None


class Part(Struct, rename="camel"):
    text: str | None = None
    thought: Any = None
    function_call: Function | None = None
    function_response: Function | None = None
    inline_data: Media | None = None


Parts = str | Part | list[Part | str] | None

_BLANK = Part()
# A signature and a link to a file hold no text to read.
_KNOWN_PARTS = (*Part.__struct_encode_fields__, "thoughtSignature", "fileData")


def parts_of(content: Parts) -> list[Part]:
    parts = content if isinstance(content, list) else [content] if content else []
    return [Part(part) if isinstance(part, str) else part for part in parts]


def check_parts(drift: DriftWatch, content: Parts) -> None:
    if _BLANK in parts_of(content):
        drift.check_parts(_KNOWN_PARTS)


def typed_content(content: Parts) -> Content:
    """The text and media of parts, leaving out calls and their responses."""
    parts = parts_of(content)
    media = tuple(part.inline_data.data or "" for part in parts if part.inline_data)
    return Content("".join(part.text or "" for part in parts), media)


def responses_in(content: Parts) -> list[Function]:
    return [part.function_response for part in parts_of(content) if part.function_response]


def result_content(response: Function) -> Content:
    return Content(canonical_json(response.response or ""))


def add_parts(builder: ThreadBuilder, request: Request, content: Parts) -> None:
    for part in parts_of(content):
        if call := part.function_call:
            builder.call(request, call.id or call.name or "", call.name or "", call.args)
        elif part.thought:
            builder.think(request, part.text or "")
        elif part.text:
            builder.say(request, part.text)


def genai_usage(prompt: int, cached: int, output: int, thoughts: int, total: int) -> Usage:
    """Google counts thoughts apart from the output. The total shows where others do not."""
    included = total == prompt + output
    return inclusive_usage(prompt, 0, cached, output if included else output + thoughts)
