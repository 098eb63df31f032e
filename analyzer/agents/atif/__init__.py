"""Any harness that exports its runs in the Agent Trajectory Interchange Format."""

from pathlib import Path

from analyzer.agents.agent import Agent

AGENT = Agent("atif", "an ATIF trajectory", Path(__file__).parent)
