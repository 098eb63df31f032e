"""mini-swe-agent, whose one tool is a shell."""

from pathlib import Path

from analyzer.agents.agent import Agent

AGENT = Agent("mini-swe-agent", "mini-swe-agent", Path(__file__).parent)
