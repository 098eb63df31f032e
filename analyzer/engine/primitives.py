"""What lets one engine run both as plain Python and as machine code.

Engine functions read and write records by field name. Interpreted, a record is a dataclass;
compiled, it is a row of a structured array with the same fields. Marking a function only notes
it, so that LLVM is not loaded until it is needed.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
RecordT = TypeVar("RecordT")

ENGINE_FUNCTIONS: dict[Callable[..., Any], bool] = {}  # and whether to inline each
CALLBACKS: dict[int, Callable[..., int]] = {}  # by address


def jitable(function: FunctionT) -> FunctionT:
    """Part of the engine. It may not allocate."""
    ENGINE_FUNCTIONS[function] = False
    return function


def inlined(function: FunctionT) -> FunctionT:
    """Part of the engine that runs at every request, where a call would cost more than its work."""
    ENGINE_FUNCTIONS[function] = True
    return function


def call_out(
    address: int, policy: int, place: int, thread: int, seq: int, tokens: int, cold: int
) -> int:
    """Call a Python function. Compiled, this goes through a C pointer."""
    return CALLBACKS[address](policy, place, thread, seq, tokens, cold)


def copy_record(to: Sequence[RecordT], at: int, source: Sequence[RecordT], index: int) -> None:
    """Overwrite a record in place. Compiled, this copies its bytes."""
    _copy_fields(to[at], source[index])


def _copy_fields(target: Any, source: Any) -> None:
    for name in source.__dataclass_fields__:
        value = getattr(source, name)
        if isinstance(value, int):
            setattr(target, name, value)
        else:
            _copy_fields(getattr(target, name), value)
