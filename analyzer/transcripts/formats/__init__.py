"""The formats that analyze reads. The first reader to recognise a row takes the file."""

from typing import Any

from analyzer.transcripts.formats.base import Reader
from analyzer.transcripts.formats.claude_code import ClaudeCodeReader
from analyzer.transcripts.formats.codex import CodexReader
from analyzer.transcripts.formats.pi import PiReader
from analyzer.transcripts.formats.plain import PlainReader
from analyzer.transcripts.formats.stream_json import StreamJsonReader

READERS: tuple[type[Reader[Any]], ...] = (
    CodexReader,
    PiReader,
    StreamJsonReader,
    ClaudeCodeReader,
    PlainReader,
)
