"""All that is known of each agent, a folder to an agent. Nothing elsewhere names one."""

from analyzer.agents import claude_code, codex, pi, plain

# The first reader to recognise a row takes the file, so the strictest come first.
AGENTS = {each.name: each for each in (codex.AGENT, pi.AGENT, claude_code.AGENT, plain.AGENT)}
READERS = tuple(reader for agent in AGENTS.values() for reader in agent.readers)
