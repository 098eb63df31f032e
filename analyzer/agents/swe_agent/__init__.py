"""SWE-agent, whose trajectories count tokens only for the whole run."""

from pathlib import Path

from analyzer.agents.agent import Agent

AGENT = Agent("swe-agent", "SWE-agent", Path(__file__).parent)
