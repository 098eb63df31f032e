"""The kinds of value that a setting can take: how each is parsed, shown and given to the engine."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

Value = bool | int | float | str | tuple[str, ...]

# In the engine, a setting that is left to calibration, the catalog or the recording.
UNSET = -1
MILLION = 1_000_000

_NUMBER = re.compile(
    r"([+-]?(?:\d{1,3}(?:,\d{3})+|\d[\d_]{0,20})(?:\.\d{1,9})?|\.\d{1,9})\s*([km%]?)"
)
_MULTIPLIERS = {"": 1, "%": 1, "k": 1_000, "m": MILLION}
_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def parse_number(text: str) -> Decimal | None:
    """200000, 200,000, 200k and 0.2M are the same."""
    match = _NUMBER.fullmatch(text.strip().lower())
    return match and Decimal(re.sub("[,_]", "", match[1])) * _MULTIPLIERS[match[2]]


class Kind(ABC):
    @abstractmethod
    def parse(self, given: object) -> Value | None:
        """The value that `given` spells, or None if it is not one that `describe` allows."""

    @abstractmethod
    def describe(self) -> str:
        """What is allowed, to follow "must be"."""

    def encode(self, value: Value) -> int:
        """The number that the engine reads."""
        return int(value) if isinstance(value, int) else UNSET


class Switch(Kind):
    def parse(self, given: object) -> Value | None:
        return (_SWITCHES | {"1": True, "0": False}).get(str(given).strip().lower())

    def describe(self) -> str:
        return "true or false"


@dataclass(frozen=True)
class Whole(Kind):
    low: int
    high: int
    word: str = ""  # stands for no number

    def parse(self, given: object) -> Value | None:
        if self.word and str(given).strip().lower() == self.word:
            return self.word
        number = parse_number(str(given))
        if number is None or number != int(number) or not self.low <= number <= self.high:
            return None
        return int(number)

    def describe(self) -> str:
        other = f', or "{self.word}"' if self.word else ""
        return f"a whole number from {self.low:,} to {self.high:,}{other}"


class Chance(Kind):
    """The engine reads it in millionths."""

    def parse(self, given: object) -> Value | None:
        text = f"{given:.9f}" if isinstance(given, float) else str(given).strip()
        number = parse_number(text)
        if number is not None and text.endswith("%"):
            number /= 100
        return float(number) if number is not None and 0 <= number <= 1 else None

    def describe(self) -> str:
        return "a number from 0 to 1"

    def encode(self, value: Value) -> int:
        return round(float(str(value)) * MILLION)


class Real(Kind):
    """A number with a fraction. Only a user's layer takes one, since the engine has integers."""

    def parse(self, given: object) -> Value | None:
        number = given if isinstance(given, float) else parse_number(str(given))
        return None if number is None else float(number)

    def describe(self) -> str:
        return "a number"


class Choice(Kind):
    def __init__(self, codes: dict[str, int]) -> None:
        self.codes = codes

    def parse(self, given: object) -> Value | None:
        name = str(given).strip().lower()
        return name if name in self.codes else None

    def describe(self) -> str:
        return "one of " + ", ".join(self.codes)

    def encode(self, value: Value) -> int:
        return self.codes[str(value)]


class Name(Kind):
    def parse(self, given: object) -> Value | None:
        return given.strip() or None if isinstance(given, str) else None

    def describe(self) -> str:
        return "a name"


class ModelName(Name):
    """The engine reads the model's row in the table of tariffs."""

    def describe(self) -> str:
        return 'a model in the catalog, or "same"'


class Names(Kind):
    """The engine reads where the list starts in a table that all policies share."""

    def parse(self, given: object) -> Value | None:
        if isinstance(given, str | int):
            given = re.split(r"[,+]", str(given).strip().strip("[]"))
        if not isinstance(given, list | tuple):
            return None
        return tuple(name for each in given if (name := str(each).strip().strip("\"'")))


@dataclass(frozen=True)
class Tools(Names):
    none_is_all: bool = False

    def describe(self) -> str:
        return "a list of tool names"


class PrefixParts(Names):
    """The word `none` is the empty list, so that `--vary` can try it."""

    def parse(self, given: object) -> Value | None:
        names = super().parse(given)
        return () if names == ("none",) else names

    def describe(self) -> str:
        return "a list of mcp:SERVER, file:PATH, skills and agents"


class Requests(Names):
    def describe(self) -> str:
        return "a list of request numbers or message ids"


@dataclass(frozen=True)
class ByModel(Kind):
    """A table in a file, or MODEL:VALUE+MODEL:VALUE. The value is a list in the second form."""

    each: Whole

    def parse(self, given: object) -> Value | None:
        if isinstance(given, Mapping):
            given = [f"{model}:{value}" for model, value in given.items()]
        if (entries := Tools().parse(given)) is None:
            return None
        pairs = self.pairs(entries)
        if any(not model or value is None for model, value in pairs.items()):
            return None
        return tuple(f"{model}:{value}" for model, value in pairs.items())

    def pairs(self, entries: Value) -> dict[str, Value | None]:
        parts = (each.rpartition(":") for each in entries) if isinstance(entries, tuple) else ()
        return {model: self.each.parse(value) for model, _, value in parts}

    def describe(self) -> str:
        return "a table of models and sizes, or MODEL:SIZE+MODEL:SIZE"
