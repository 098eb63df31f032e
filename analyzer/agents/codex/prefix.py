"""What a rollout shows of the fixed prefix. It has no tool definitions."""

import re

from analyzer.model.prefix import INSTRUCTIONS, SKILLS
from analyzer.transcripts.builder import ThreadBuilder
from analyzer.transcripts.messages import Block

# All the files from the repository's root down to that folder come as one text.
_INSTRUCTIONS = re.compile(r"# AGENTS\.md instructions|<user_instructions>")


def itemise(builder: ThreadBuilder, content: object) -> None:
    """Names the parts of the prefix in a message that Codex added by itself."""
    if builder.latest or not isinstance(content, list):
        return
    for text in (block.text or "" for block in content if isinstance(block, Block)):
        if text.startswith("<skills_instructions>"):
            builder.prefix.itemise(SKILLS, "", len(text))
        elif _INSTRUCTIONS.match(text):
            builder.prefix.itemise(INSTRUCTIONS, f"{builder.thread.project}/AGENTS.md", len(text))
