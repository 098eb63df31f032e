"""The rule for where a client compacts. The engine and everything else call this one."""

from collections.abc import Mapping
from typing import NamedTuple

from analyzer.policy.kinds import UNSET, Value
from analyzer.policy.settings import number_in

RESERVE_LIMIT = 20_000


class Lines(NamedTuple):
    window: int
    effective: int  # less the reserve for output
    trigger: int


def draw(
    model_window: int, stated: int, reserve: int, buffer: int, percent: int, fixed: int
) -> tuple[int, int, int]:
    """`stated` is the user's window, and `fixed` a trigger that replaces the rule."""
    window = model_window if stated == UNSET else min(model_window, stated)
    effective = window - reserve
    by_rule = min(effective - buffer, effective * percent // 100)
    return window, effective, by_rule if fixed == UNSET else fixed


def lines_of(values: Mapping[str, Value], model_window: int, reserve: int = RESERVE_LIMIT) -> Lines:
    """A main thread's lines under `values`, on a model with that window and reserve."""
    drawn = draw(
        number_in(values, "window.model_tokens", model_window),
        number_in(values, "window.tokens", UNSET),
        number_in(values, "auto.reserve_tokens", reserve),
        number_in(values, "auto.buffer_tokens"),
        number_in(values, "auto.percent"),
        number_in(values, "auto.trigger_tokens", UNSET),
    )
    return Lines(*drawn)
