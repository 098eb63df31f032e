"""Someone's own agent, which logs plain messages."""

from pathlib import Path

from analyzer.agents.agent import Agent
from analyzer.agents.plain.reader import PlainReader

AGENT = Agent("plain", "a plain log", Path(__file__).parent, (PlainReader,))
