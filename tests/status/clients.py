"""What Claude Code sends its status line."""

import json
import os
import time
from pathlib import Path

from tests.support import analyze, analyze_json

OPUS, VERSION = "claude-opus-5-6", "2.1.358"


def sent(tokens=242_000, model=OPUS, window=1_000_000, seconds=1_710, ttl="1h", **more):
    usage = {"cache_read_input_tokens": tokens - 100, "input_tokens": 0, "output_tokens": 100}
    return {
        "model": {"id": model},
        "version": VERSION,
        "workspace": {"project_dir": str(Path.cwd())},
        "context_window": {"context_window_size": window, "current_usage": usage},
        "prompt_cache": {"warm": True, "ttl": ttl, "expires_at": time.time() + seconds},
        **more,
    }


def line(given, *flags):
    text = given if isinstance(given, bytes) else json.dumps(given)
    return analyze("status", *flags, stdin=text).stdout.removesuffix("\n")


def figures(given):
    return analyze_json("status", stdin=json.dumps(given))


def own_settings():
    return Path(os.environ["CLAUDE_CONFIG_DIR"], "settings.json")
