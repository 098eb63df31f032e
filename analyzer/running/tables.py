"""The engine's records as tables: numpy structured arrays with the same fields."""

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from functools import cache
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, NDArray

RecordT = TypeVar("RecordT")
Table = NDArray[np.void]


@cache
def _field_types(record: type) -> dict[str, Any]:
    return get_type_hints(record)


@cache
def dtype_of(record: type) -> np.dtype[np.void]:
    plain = {int: np.int64, bool: np.bool_}
    fields = [
        (name, plain.get(kind) or dtype_of(kind)) for name, kind in _field_types(record).items()
    ]
    return np.dtype(fields, align=True)


def blank_table(record: type, shape: int | tuple[int, ...]) -> Table:
    return np.zeros(shape, dtype_of(record))


def with_fields(table: Table, **fields: ArrayLike) -> Table:
    """A changed copy. It is made as bytes, which is several times quicker than field by field."""
    copy: Table = table.view(np.uint8).copy().view(table.dtype)
    for name, values in fields.items():
        copy[name] = values
    return copy


def to_records(record: type[RecordT], table: Table) -> list[RecordT]:
    """The rows of a table as dataclasses, for the interpreted engine."""
    return list(map(_constructor(cast(Any, record)), table.tolist()))


def to_table(record: type, records: Sequence[Any]) -> Table:
    names = list(_field_types(record))
    return np.array(
        [tuple(getattr(each, name) for name in names) for each in records], dtype_of(record)
    )


@cache
def _constructor(record: Any) -> Callable[[Any], Any]:
    kinds = list(_field_types(record).values())
    if not any(map(is_dataclass, kinds)):
        return lambda row: record(*row)
    parts = [kind if kind in (int, bool) else _constructor(kind) for kind in kinds]
    return lambda row: record(*(part(value) for part, value in zip(parts, row, strict=True)))
