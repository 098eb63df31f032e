"""Models: their windows, prices and cache rules. A user's own file adds to or replaces entries."""

import re
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from analyzer.errors import InputError
from analyzer.model.policy import read_toml

STANDARD_WINDOW, LONG_WINDOW = 200_000, 1_000_000
SHIPPED = Path(__file__).with_name("models.toml")

Price = Annotated[float, Meta(ge=0, le=1_000)]
Factor = Annotated[float, Meta(gt=0, le=10)]
Tokens = Annotated[int, Meta(ge=0, le=100_000_000)]

_DECORATION = re.compile(r"(\[1m\]|@.*|-v\d+(:\d+)?|-\d{8}|-\d{4}-\d\d-\d\d|-latest)+$")


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    """Prices are USD per million tokens. Without `input` and `output` a model is unpriced."""

    aliases: tuple[str, ...] = ()
    window: Annotated[int, Meta(ge=1_000, le=100_000_000)] = STANDARD_WINDOW
    max_output: Tokens = 32_000
    input: Price | None = None
    output: Price | None = None
    read: Price | None = None  # by default 0.1 x input
    write: Price | None = None  # 1.25 x input
    write_1h: Price | None = None  # 2 x input
    min_cached: Tokens = 1_024
    strips_thinking: bool = False
    edit_voids_thinking: bool = False
    token_ratio: Factor = 1.2
    fast: Factor = 1.0
    tiers: dict[str, Factor] = {}  # other service tiers, each as a multiple of every price
    search: Price = 0.01  # USD for one web search
    cache_minutes: Annotated[int, Meta(ge=1, le=100_000)] = 10  # of an automatic cache
    long_above: Tokens = 0
    long_input: Factor = 2.0
    long_output: Factor = 1.5
    changes: tuple[dict[str, Any], ...] = ()  # each holds `since` and the values from that day on

    @property
    def priced(self) -> bool:
        return self.input is not None and self.output is not None

    def periods(self) -> list[tuple[int, "Model"]]:
        """The model's terms over time, each with its first millisecond."""
        periods = [(0, self)]
        for change in self.changes:
            day = msgspec.convert(change.get("since"), date)
            since = datetime(day.year, day.month, day.day, tzinfo=UTC)
            terms = msgspec.structs.asdict(periods[-1][1]) | change
            del terms["since"]
            periods.append((int(since.timestamp()) * 1_000, msgspec.convert(terms, Model)))
        return periods


def plain_name(model_id: str) -> str:
    """Without the date, `[1m]`, and what Bedrock, Vertex or a gateway adds."""
    name = _DECORATION.sub("", model_id.strip().lower()).rpartition("/")[2]
    if "claude-" in name:
        name = name[name.index("claude-") :].replace(".", "-").removesuffix("-0")
    return name


class Catalog:
    def __init__(self, extra: Path | None = None) -> None:
        self.models = dict(_shipped())
        if extra:
            _add_models(self.models, extra)

    def __getitem__(self, model_id: str) -> Model:
        model = self.models.get(plain_name(model_id), Model())
        if "[1m]" in model_id.lower():
            return msgspec.structs.replace(model, window=LONG_WINDOW)
        return model


@cache
def _shipped() -> dict[str, Model]:
    return _add_models({}, SHIPPED)


def _add_models(models: dict[str, Model], path: Path) -> dict[str, Model]:
    """An entry for a known model changes only the values that it gives."""
    for name, terms in read_toml(path).items():
        known = models.get(plain_name(name))
        if known and isinstance(terms, dict):
            terms = msgspec.structs.asdict(known) | {"aliases": ()} | terms
        try:
            model = msgspec.convert(terms, Model)
            model.periods()
        except msgspec.ValidationError as error:
            raise InputError(f'{path}: model ["{name}"]: {error}.') from error
        models |= {plain_name(each): model for each in (name, *model.aliases)}
    return models
