"""Replaces the makers' own prompts in a JSONL log with filler of the same length."""

import json
import re

from tests.lab.text import SUMMARY_MARK, WORDS

PROMPT_ROWS = ("attachment", "session_meta", "turn_context", "world_state", "api-request")
PROMPT_ROLE = re.compile(r'"role": "(developer|system)"')
LONGEST_KEPT, START_KEPT = 160, 24
FILLER = " ".join(WORDS) + " "


def _masked(value):
    if isinstance(value, dict):
        return {key: _masked(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_masked(part) for part in value]
    if isinstance(value, str) and len(value) > LONGEST_KEPT and SUMMARY_MARK not in value:
        return (value[:START_KEPT] + FILLER * (len(value) // len(FILLER) + 1))[: len(value)]
    return value


def mask_log(path):
    lines = []
    for row in map(json.loads, path.read_bytes().splitlines()):
        if row.get("type", "").startswith(PROMPT_ROWS) or PROMPT_ROLE.search(json.dumps(row)):
            row = _masked(row)
        lines.append(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n")
    path.write_text("".join(lines), encoding="utf-8")
