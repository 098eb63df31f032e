"""OpenHands, before and since its move to the Software Agent SDK."""

from pathlib import Path

from analyzer.agents.agent import Agent
from analyzer.agents.openhands.reader import OpenHandsReader

AGENT = Agent("openhands", "OpenHands", Path(__file__).parent, (OpenHandsReader,))
