"""Gemini CLI."""

from pathlib import Path

from analyzer.agents.agent import Agent
from analyzer.agents.gemini_cli.settings import FORMAT

AGENT = Agent(
    name="gemini-cli",
    title="Gemini CLI",
    folder=Path(__file__).parent,
    home_variable="GEMINI_CLI_HOME",
    below_variable=".gemini",
    usual_home=".gemini",
    logs=("tmp",),
    settings=FORMAT,
)
