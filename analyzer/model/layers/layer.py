"""The facts about a layer that reports, checks and the engine's dispatch need."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from analyzer.model.kinds import Value


@dataclass(frozen=True)
class Layer:
    effect: Literal["compacts", "clears", "renews"]
    when: str
    what: str
    checked: bool = False  # its behaviour has been checked against recordings
    stand_in: bool = False  # only its outline is public
    # In the pause before each request and after the thread's last, ahead of all else; before each
    # request; that and after the thread's last; or once a request has been sent.
    acts: Literal["in the pause", "before", "before and at the end", "after"] = "before"
    logged: bool = False  # clients do it by themselves, and their transcripts say when
    tools: str = ""  # the setting that lists the tools that it acts on
    uses_window: bool = False  # its threshold follows from the window
    reshapes: bool = False  # it changes what a /compact leaves
    ordered: tuple[tuple[str, str], ...] = ()  # the first setting must not exceed the second
    trial: Mapping[str, Value] = field(default_factory=dict)  # defaults in the layer table
