"""Replay coding-agent transcripts through a simulation of compaction and the prompt cache.

Only the names here are public. They load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from analyzer.errors import AnalyzeError, InputError, UsageError
from analyzer.version import VERSION as __version__

__all__ = [
    "AnalyzeError",
    "ContestResult",
    "Context",
    "InputError",
    "ReplayResult",
    "ToolResult",
    "Transcripts",
    "UsageError",
    "__version__",
    "layer",
    "load",
]
_HOMES = {
    "layer": "model.user_layer",
    "Context": "running.user_context",
    "ToolResult": "running.user_context",
}

if TYPE_CHECKING:
    from analyzer.api import ContestResult, ReplayResult, Transcripts, load
    from analyzer.model.user_layer import layer
    from analyzer.running.user_context import Context, ToolResult
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'analyzer' has no attribute {name!r}")
        return getattr(import_module(f"analyzer.{_HOMES.get(name, 'api')}"), name)
