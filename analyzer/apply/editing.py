"""Changes keys in the text of a settings file, and leaves every other byte as it was."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from analyzer.agents.document import Key
from analyzer.agents.tunable import edited

_TOKEN = re.compile(r"[^\s,:]")
_INDENT = re.compile(r"\n([ \t]+)\S")
_BOM = "\ufeff"


def edit_text(text: str, edits: Mapping[Key, Any], is_toml: bool) -> str:
    """`text` must parse. A value of None takes its key out."""
    mark = _BOM if text.startswith(_BOM) else ""
    body, newline = text.removeprefix(_BOM), "\r\n" if "\r\n" in text else "\n"
    if is_toml:
        return mark + _edit_toml(body, edits, newline)
    body = body if body.strip() else "{}" + newline
    for key, value in edits.items():
        body = _edit_json(body, body.index("{"), key, value, newline)
    return mark + body


def _edit_toml(text: str, edits: Mapping[Key, Any], newline: str) -> str:
    import tomlkit

    document = tomlkit.parse(text.replace(newline, "\n"))
    for (*above, name), value in edits.items():
        table: Any = document
        for part in above:
            table = table.setdefault(part, {})
        if value is None:
            table.pop(name, None)
        else:
            table[name] = value
    return document.as_string().replace("\n", newline)


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    end: int


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """Those of the object that opens there, and where it closes."""

    def skip(position: int) -> int:
        found = _TOKEN.search(text, position)
        return found.start() if found else len(text)

    decoder, found, position = json.JSONDecoder(), [], skip(opening + 1)
    while text[position] != "}":
        name, after = decoder.raw_decode(text, position)
        _, end = decoder.raw_decode(text, skip(after))
        found.append(_Member(name, position, skip(after), end))
        position = skip(end)
    return found, position


def _edit_json(text: str, opening: int, key: Key, value: Any, newline: str, depth: int = 1) -> str:
    members, closing = _members(text, opening)
    # Of two with one name, a parser takes the later.
    index = max((n for n, each in enumerate(members) if each.name == key[0]), default=None)
    if index is not None and key[1:] and text[members[index].value] == "{":
        return _edit_json(text, members[index].value, key[1:], value, newline, depth + 1)
    if value is None:
        return (
            text if index is None or key[1:] else _without(text, members, index, opening, closing)
        )
    indented = _INDENT.search(text)
    unit = indented[1] if indented else None if text.count(":") else "  "
    margin = newline + unit * depth if unit else " "
    written = json.dumps(edited({}, {key: value})[key[0]], indent=unit, ensure_ascii=False).replace(
        "\n", margin
    )
    if index is not None:
        return text[: members[index].value] + written + text[members[index].end :]
    entry = f"{json.dumps(key[0], ensure_ascii=False)}: {written}"
    if members:
        if "\n" not in text[opening : members[0].start]:
            margin, entry = " ", json.dumps(edited({}, {key: value}), ensure_ascii=False)[1:-1]
        return f"{text[: members[-1].end]},{margin}{entry}{text[members[-1].end :]}"
    inside = f"{margin}{entry}{newline}{unit * (depth - 1)}" if unit else entry
    return text[: opening + 1] + inside + text[closing:]


def _without(text: str, members: list[_Member], index: int, opening: int, closing: int) -> str:
    if index:
        return text[: members[index - 1].end] + text[members[index].end :]
    if members[1:]:
        return text[: members[0].start] + text[members[1].start :]
    return text[: opening + 1] + text[closing:]
