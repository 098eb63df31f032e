"""What `tune` may set for an agent. Its folder says so in `tuning.py`, as `TUNABLE`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from analyzer.agents.agent import Agent
from analyzer.agents.document import Key
from analyzer.agents.locations import Location

Content = Mapping[str, Any]
Edits = dict[Key, Any]  # None takes a key out


class ModelInUse(NamedTuple):
    name: str  # the model's plain name
    id: str
    provider: str
    window: int
    revision: int = 0  # the highest revision among its agent's threads


@dataclass(frozen=True)
class Knob:
    """A choice other than the window, for main threads or for subagents."""

    ours: tuple[str, ...]  # our settings that this choice decides
    options: Callable[[Content], Sequence[Edits]]  # given the file that would be edited
    subagents: bool = False


@dataclass(frozen=True)
class Tunable:
    # From the user's usual file to all the files that the agent may read, weakest first.
    files: Callable[[Path], Sequence[Location]]
    window_entries: tuple[str, ...]  # patterns of the keys that set the window, strongest first
    window_name: str
    windows: tuple[int, ...]  # largest first
    headroom: int  # such a window less its trigger
    # The entries that give these models these windows. The number is the window for all other
    # models, or 0 to leave them as they are.
    window_edits: Callable[[Content, Mapping[ModelInUse, int], int], Edits]
    by_model: Callable[[Content], bool] = lambda content: False
    knobs: tuple[Knob, ...] = ()
    # The keys that would win over an entry if they were in a stronger file or the environment.
    rivals: Callable[[Key], Sequence[Key]] = lambda key: (key,)
    # The keys of weaker files that a stronger one voids, beyond those that it has itself.
    voided: Callable[[Content, Content], Sequence[Key]] = lambda weaker, stronger: ()
    feature: Callable[[Key], str] = lambda key: key[-1]  # an entry's name in `reads`
    # Its managed files, weakest first. The first is the main one, whether or not it exists.
    managed_files: Callable[[], Sequence[Path]] = tuple
    variables: tuple[str, ...] = ()  # prefixes of the environment variables that the agent reads
    upper_bounds: tuple[Edits, ...] = ()  # savings that hold only if the agent misses nothing
    subagent_model_entry: str = ""
    smaller_models: Mapping[str, str] = field(default_factory=dict)  # by a pattern of the larger
    has_subscription: bool = False  # one that weighs tokens differently from the API's prices


def tunable_of(agent: Agent) -> Tunable | None:
    module = f"analyzer.agents.{agent.folder.name}.tuning"
    return import_module(module).TUNABLE if find_spec(module) else None


def look_up(content: Content, key: Key) -> Any:
    value: Any = content
    for part in key:
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def edited(content: Content, edits: Mapping[Key, Any]) -> dict[str, Any]:
    result = dict(content)
    for (first, *rest), value in edits.items():
        inner = result.get(first)
        if not rest and value is None:
            result.pop(first, None)
        elif not rest:
            result[first] = value
        elif isinstance(inner, Mapping):
            result[first] = edited(inner, {tuple(rest): value})
        elif value is not None:
            result[first] = edited({}, {tuple(rest): value})
    return result


def leaves(content: Content, above: Key = ()) -> Edits:
    found: Edits = {}
    for name, value in content.items():
        key = (*above, name)
        found |= leaves(value, key) if isinstance(value, Mapping) else {key: value}
    return found
