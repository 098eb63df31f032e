"""All that is known of each agent, a folder to an agent. Nothing elsewhere names one."""

from analyzer.agents import (
    atif,
    claude_code,
    codex,
    gemini_cli,
    mini_swe_agent,
    opencode,
    openhands,
    pi,
    plain,
    qwen_code,
    swe_agent,
)
from analyzer.agents.agent import Agent

_FOLDERS = (
    codex,
    atif,
    mini_swe_agent,
    swe_agent,
    openhands,
    opencode,
    gemini_cli,
    qwen_code,
    pi,
    claude_code,
    plain,
)
AGENTS: dict[str, Agent] = {each.AGENT.name: each.AGENT for each in _FOLDERS}
