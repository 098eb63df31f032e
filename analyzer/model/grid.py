"""The values that a sweep varies, and the combinations that they make."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod

from analyzer.errors import UsageError
from analyzer.model.declaring import Setting
from analyzer.model.kinds import Value, parse_number
from analyzer.model.policy import full_key, parse_setting
from analyzer.model.settings import SETTINGS

GRID_LIMIT = 20_000


class Grid:
    """`axes` maps each key, as the user spelled it, to its distinct values."""

    def __init__(
        self, vary: Mapping[str, str | Sequence[object]], known: Mapping[str, Setting] = SETTINGS
    ) -> None:
        if len({full_key(key, known) for key in vary}) < len(vary):
            raise UsageError("One setting is varied twice, under two names.")
        parts = {key: _parts(key, given) for key, given in vary.items()}
        size = prod(sum(map(_length, each)) for each in parts.values())
        if size > GRID_LIMIT:
            raise UsageError(
                f"This grid has {size:,} combinations, and the limit is {GRID_LIMIT:,}. "
                "Use larger steps, or vary fewer settings at once."
            )
        self.axes: dict[str, list[Value]] = {}
        for key, each in parts.items():
            values = (parse_setting(key, v, known)[1] for part in each for v in _values(part))
            self.axes[key] = list(dict.fromkeys(values))

    def __iter__(self) -> Iterator[dict[str, Value]]:
        for values in product(*self.axes.values()):
            yield dict(zip(self.axes, values, strict=True))


class _Range:
    def __init__(self, key: str, text: str) -> None:
        numbers = [parse_number(part) for part in text.split(":")]
        match numbers:
            case [first, last, step] if first is not None and last is not None and step:
                if step > 0 and first <= last:
                    self.first, self.last, self.step = first, last, step
                    self.length = -int((first - last) // step) + bool((last - first) % step) + 1
                    return
        raise UsageError(f"{key}: {text!r} is not FIRST:LAST:STEP, rising, such as 5k:50k:5k.")


def _parts(key: str, given: str | Sequence[object]) -> list[object]:
    if isinstance(given, str):
        texts = [text.strip() for text in given.split(",") if text.strip()]
        given = [_Range(key, t) if ":" in t and t[0] in "+-.0123456789" else t for t in texts]
    if not given:
        raise UsageError(f"{key} has no values to try.")
    return list(given)


def _length(part: object) -> int:
    return part.length if isinstance(part, _Range) else 1


def _values(part: object) -> list[object]:
    if not isinstance(part, _Range):
        return [part]
    # Both ends are included, even where the last step is a short one.
    return [f"{min(part.first + n * part.step, part.last):f}" for n in range(part.length)]
