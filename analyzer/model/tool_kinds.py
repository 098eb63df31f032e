"""What a user says that their own tools do, as in `--tool open_file=read:target`."""

from collections.abc import Mapping
from typing import NamedTuple

from analyzer.errors import UsageError
from analyzer.model import codes

KINDS = {
    "read": codes.READ,
    "write": codes.WRITE,
    "edit": codes.EDIT,
    "run": codes.SHELL,
    "search": codes.SEARCH,
    "other": codes.NO_USE,
}
FILE_USES = (codes.READ, codes.WRITE, codes.EDIT)


class ToolKind(NamedTuple):
    use: int
    argument: str  # the one that names the file, or "" to keep the guess


def parse_tool_kinds(given: Mapping[str, str]) -> dict[str, ToolKind]:
    parsed = {}
    for tool, text in given.items():
        kind, _, argument = (part.strip() for part in str(text).partition(":"))
        use = KINDS.get(kind.lower())
        if use is None or (argument and use not in FILE_USES):
            raise UsageError(
                f"The kind of the tool {tool!r} must be one of {', '.join(KINDS)}, not {text!r}. "
                "The first three may add the argument that is the file, as in read:path."
            )
        parsed[tool] = ToolKind(use, argument)
    return parsed
