"""Claude Code."""

from pathlib import Path

from analyzer.agents.agent import Agent
from analyzer.agents.claude_code.reader import ClaudeCodeReader
from analyzer.agents.claude_code.settings import FORMAT
from analyzer.agents.claude_code.stream_json import StreamJsonReader

AGENT = Agent(
    name="claude-code",
    title="Claude Code",
    folder=Path(__file__).parent,
    readers=(StreamJsonReader, ClaudeCodeReader),
    home_variable="CLAUDE_CONFIG_DIR",
    usual_home=".claude",
    logs=("projects",),
    settings=FORMAT,
)
