"""What lets one engine run both as plain Python and compiled by numba.

Engine functions read and write records by field name. Interpreted, a record is a dataclass;
compiled, it is a row of a structured array with the same fields. Marking a function only notes
it, so that numba is not imported until something is compiled.
"""

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from functools import cache
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, NDArray

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
RecordT = TypeVar("RecordT")
Table = NDArray[np.void]

ENGINE_FUNCTIONS: dict[Callable[..., Any], bool] = {}  # and whether to inline each


def jitable(function: FunctionT) -> FunctionT:
    """Part of the engine. It may not allocate."""
    ENGINE_FUNCTIONS[function] = False
    return function


def inlined(function: FunctionT) -> FunctionT:
    """Part of the engine that runs at every request, where a call would cost more than its work."""
    ENGINE_FUNCTIONS[function] = True
    return function


def copy_record(to: Sequence[RecordT], at: int, source: Sequence[RecordT], index: int) -> None:
    """Overwrite a record in place. `compiled` gives numba its own version of this."""
    _copy_fields(to[at], source[index])


def _copy_fields(target: Any, source: Any) -> None:
    for name in source.__slots__:
        value = getattr(source, name)
        if isinstance(value, int):
            setattr(target, name, value)
        else:
            _copy_fields(getattr(target, name), value)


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
