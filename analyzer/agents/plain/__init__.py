"""Someone's own agent, which logs plain messages."""

from pathlib import Path

from analyzer.agents.agent import Agent

AGENT = Agent("plain", "a plain log", Path(__file__).parent)
