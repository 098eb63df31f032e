"""An agent's own settings file, as its translator reads it."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import rapidjson

from analyzer.errors import InputError
from analyzer.model.policy import read_text, read_toml

Key = tuple[str, ...]
ItemT = TypeVar("ItemT")
SHOWN_CHARS = 60
_PARSE_ERROR = re.compile(r"Parse error at offset (\d+): (.*)")


@dataclass
class Document:
    """A settings file. Getters give None for a key that is absent or too new for the client."""

    path: Path | None
    content: Mapping[str, Any]
    needs: Callable[[str], str | None] = lambda key: None  # the later version that reads a key
    warnings: list[str] = field(default_factory=list)

    def get(self, *key: str, feature: str = "") -> Any:
        value: Any = self.content
        for depth, part in enumerate(key):
            if not isinstance(value, Mapping):
                self.refuse(key[:depth], "a table of settings", value)
            if (value := value.get(part)) is None:
                return None
        if version := self.needs(feature or key[-1]):
            self.warn(key, f"needs client {version}, so it leaves older clients' threads alone")
            return None
        return value

    def whole(self, *key: str, least: int = 0, feature: str = "") -> int | None:
        value = self.get(*key, feature=feature)
        if value is None:
            return None
        if type(value) not in (int, float) or not least <= value <= 10**8 or value % 1:
            self.refuse(key, f"a whole number from {least:,} to 100,000,000", value)
        return int(value)

    def switch(self, *key: str) -> bool | None:
        value = self.get(*key)
        if not isinstance(value, bool | None):
            self.refuse(key, "true or false", value)
        return value

    def choice(self, *key: str, among: tuple[str, ...]) -> str | None:
        value = self.get(*key)
        if value is not None and value not in among:
            self.refuse(key, " or ".join(map(json.dumps, among)), value)
        return None if value is None else str(value)

    def table(self, *key: str) -> list[str]:
        """The names in a table."""
        value = self.get(*key) or {}
        if not isinstance(value, Mapping):
            self.refuse(key, "a table of settings", value)
        return list(value)

    def items(self, *key: str, of: type[ItemT]) -> list[ItemT]:
        """A list of names (`str`) or of tables (`dict`)."""
        value = self.get(*key) or []
        if not isinstance(value, list) or not all(isinstance(each, of) for each in value):
            self.refuse(key, f"a list of {'names' if of is str else 'tables'}", value)
        return list(value)

    def not_simulated(self, *keys: str) -> None:
        """Warn of each of these dotted keys that the file holds."""
        for key in (tuple(each.split(".")) for each in keys):
            if self.get(*key) is not None:
                self.warn(key, "bears on the context or the cache, and is not simulated")

    def warn(self, key: Key, what: str) -> None:
        self.warnings.append(f"{self.path or 'Your settings'}: {'.'.join(key)} {what}.")

    def refuse(self, key: Key, allowed: str, value: object) -> NoReturn:
        shown = json.dumps(value, default=str)[:SHOWN_CHARS]
        place = f"{self.path}{_line_of(self.path, key)}" if self.path else "The environment"
        raise InputError(f"{place}: {'.'.join(key)} must be {allowed}, not {shown}.")


def _line_of(path: Path, key: Key) -> str:
    """Finds a key's line by looking for each part after the last: parsers keep no positions."""
    text, position = read_text(path), 0
    for part in key:
        if (position := text.find(part, position)) < 0:
            return ""
    return f":{text.count(chr(10), 0, position) + 1}"


def is_toml(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def read_document(
    path: Path, comments: bool = False, trailing_commas: bool = False
) -> dict[str, Any]:
    """Parses TOML or JSON. A `.jsonc` file may always have comments and trailing commas."""
    if is_toml(path):
        return read_toml(path)
    text, is_jsonc = read_text(path), path.suffix.lower() == ".jsonc"
    mode: int = rapidjson.PM_COMMENTS if comments or is_jsonc else rapidjson.PM_NONE
    mode |= rapidjson.PM_TRAILING_COMMAS if trailing_commas or is_jsonc else rapidjson.PM_NONE
    try:
        content = rapidjson.loads(text if text.strip() else "{}", parse_mode=mode)
    except (ValueError, RecursionError) as error:
        if found := _PARSE_ERROR.match(str(error)):
            line = text.encode().count(b"\n", 0, int(found[1])) + 1
            raise InputError(f"{path}:{line}: not valid JSON: {found[2]}") from error
        raise InputError(f"{path} is nested too deeply, or holds too long a number.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold one JSON object, as a settings file does.")
    return content
