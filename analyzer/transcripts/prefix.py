"""What a log shows of a thread's fixed prefix: the name and size of each part, never its text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from analyzer.model.prefix import MCP, OTHER, TOOLS, server_of
from analyzer.transcripts.records import PrefixPart
from analyzer.transcripts.tools import PATH_CHARS

MOST_CHANGES = 8
_CHANGE = re.compile(r"[a-z]+:[a-z]+:[\w:./-]{0,128}")

Key = tuple[str, str]  # a part's kind and name


class Definition(NamedTuple):
    """A tool as the request defines it."""

    name: str
    chars: int
    deferrable: bool = False  # tool search would send only its name


def part_of(tool: str) -> Key:
    server = server_of(tool)
    return (MCP, server) if server else (TOOLS, "")


class PrefixLog:
    def __init__(self) -> None:
        self.deferred = False  # tool search was on
        self.search_chars = 0  # what turning tool search on would add
        self._chars: Counter[Key] = Counter()
        self._definitions: list[Definition] = []

    def add(self, kind: str, name: str, chars: int) -> None:
        self._chars[kind, name[:PATH_CHARS]] += chars

    def itemise(self, kind: str, name: str, chars: int) -> None:
        """Name a piece of an attachment, all of which the builder counts as other text."""
        self.add(kind, name, chars)
        self.add(OTHER, "", -chars)

    def define(self, tools: Iterable[Definition]) -> None:
        """Records the first request's tools. A log that has these shows the whole prefix."""
        self._definitions = list(tools)

    def parts(self, called: Collection[str]) -> list[PrefixPart]:
        """The prefix's parts. Deferring a tool that was `called` saves nothing, as it must load."""
        chars, deferrable = Counter(self._chars), Counter[Key]()
        for tool in self._definitions:
            chars[part_of(tool.name)] += tool.chars
            if tool.deferrable and not self.deferred and tool.name not in called:
                deferrable[part_of(tool.name)] += tool.chars - len(tool.name) - 1
        if deferrable:
            deferrable[TOOLS, ""] -= self.search_chars
        if not self._definitions:  # then other text cannot be told from what is not logged
            del chars[OTHER, ""]
        return [
            PrefixPart(kind, name, size, deferrable[kind, name], self.deferred)
            for (kind, name), size in sorted(chars.items())
            if size > 0
        ]


def with_changes(known: str, changes: Iterable[tuple[str, str, str]]) -> str:
    """Adds to a `Request.changes`. Each change is a verb, a kind of thing and its name."""
    words = dict.fromkeys([*known.split(), *map(":".join, changes)])
    return " ".join([each for each in words if _CHANGE.fullmatch(each)][:MOST_CHANGES])
