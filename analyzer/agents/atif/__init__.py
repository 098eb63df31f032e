"""Any harness that exports its runs in the Agent Trajectory Interchange Format."""

from pathlib import Path

from analyzer.agents.agent import Agent
from analyzer.agents.atif.reader import AtifReader

AGENT = Agent("atif", "an ATIF trajectory", Path(__file__).parent, (AtifReader,))
