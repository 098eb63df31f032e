"""Newer versions of pi log their system prompt by section, and their tools."""

import re
from typing import Any

from analyzer.model.prefix import INSTRUCTIONS, SKILLS, SYSTEM
from analyzer.transcripts.builder import ThreadBuilder, canonical_json
from analyzer.transcripts.prefix import Definition

_FILE = re.compile(r'<project_instructions path="([^"\n]{1,1000})">')


def itemise(builder: ThreadBuilder, sections: Any, tools: Any) -> None:
    if builder.latest or not isinstance(sections, dict) or not isinstance(tools, list):
        return
    for name, text in sections.items():
        if not isinstance(text, str):
            continue
        rest, *files = _FILE.split(text) if name == "project_context" else [text]
        builder.prefix.add(SKILLS if name == "skills" else SYSTEM, "", len(rest))
        for path, content in zip(files[::2], files[1::2], strict=True):
            builder.prefix.add(INSTRUCTIONS, path, len(content))
    builder.prefix.define(
        Definition(str(tool.get("name")), len(canonical_json(tool)))
        for tool in tools
        if isinstance(tool, dict)
    )
