"""Every reader. They are apart from the agents' settings, which the status line imports alone."""

from typing import Any

from analyzer.agents.atif.reader import AtifReader
from analyzer.agents.claude_code.reader import ClaudeCodeReader
from analyzer.agents.claude_code.stream_json import StreamJsonReader
from analyzer.agents.codex.reader import CodexReader
from analyzer.agents.copilot import CopilotReader
from analyzer.agents.gemini_cli.reader import GeminiReader
from analyzer.agents.mini_swe_agent.reader import MiniReader
from analyzer.agents.opencode.reader import OpenCode2Reader, OpenCodeReader
from analyzer.agents.openhands.reader import OpenHandsReader
from analyzer.agents.pi.reader import PiReader
from analyzer.agents.plain.reader import PlainReader
from analyzer.agents.qwen_code.reader import QwenReader
from analyzer.agents.swe_agent.reader import SweAgentReader
from analyzer.transcripts.reader import Reader

# The first reader to recognise a row takes the file, so the strictest come first.
READERS: tuple[type[Reader[Any]], ...] = (
    CodexReader,
    AtifReader,
    MiniReader,
    SweAgentReader,
    OpenHandsReader,
    OpenCodeReader,
    OpenCode2Reader,
    GeminiReader,
    QwenReader,
    PiReader,
    StreamJsonReader,
    ClaudeCodeReader,
    PlainReader,
    CopilotReader,
)
