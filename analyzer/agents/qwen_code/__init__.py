"""Qwen Code."""

import os
from pathlib import Path

from analyzer.agents.agent import Agent
from analyzer.agents.qwen_code.settings import FORMAT


def _moved_logs() -> list[Path]:
    moved = os.environ.get("QWEN_RUNTIME_DIR")
    return [Path(moved, "projects").expanduser()] if moved else []


AGENT = Agent(
    name="qwen-code",
    title="Qwen Code",
    folder=Path(__file__).parent,
    home_variable="QWEN_HOME",
    usual_home=".qwen",
    logs=("projects",),
    settings=FORMAT,
    more_logs=_moved_logs,
)
