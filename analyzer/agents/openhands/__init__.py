"""OpenHands, before and since its move to the Software Agent SDK."""

from pathlib import Path

from analyzer.agents.agent import Agent

AGENT = Agent("openhands", "OpenHands", Path(__file__).parent)
