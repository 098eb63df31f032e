"""Every setting by its key: those that the layers share first, then each layer's own."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import get_type_hints

from analyzer.model.declaring import Setting
from analyzer.model.kinds import Value
from analyzer.model.layers import LAYERS
from analyzer.model.rules import Rules

SETTINGS: dict[str, Setting] = {
    f"{section}.{each.name}": each.metadata["setting"]
    for section, record in sorted(get_type_hints(Rules).items(), key=lambda pair: pair[0] in LAYERS)
    if is_dataclass(record)
    for each in fields(record)
}
DEFAULTS: dict[str, Value] = {key: each.default for key, each in SETTINGS.items()}


def number_in(values: Mapping[str, Value], key: str, otherwise: int = 0) -> int:
    """A setting's number, or `otherwise` where it is a word such as "none"."""
    value = values.get(key, DEFAULTS[key])
    return value if isinstance(value, int) else otherwise
