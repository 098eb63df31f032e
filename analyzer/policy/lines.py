"""Where a client compacts under given settings, by the engine's own rule."""

from collections.abc import Mapping
from typing import NamedTuple

from analyzer.policy.settings import number_in
from analyzer.settings.kinds import UNSET, Value
from analyzer.simulation.window import draw

RESERVE_LIMIT = 20_000


class Lines(NamedTuple):
    window: int
    effective: int  # less the reserve for output
    trigger: int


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
