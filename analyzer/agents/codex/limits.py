"""How much of a subscription's limits is used, as each `token_count` event states it."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from analyzer.transcripts.reader import Count
from analyzer.transcripts.records import Limit


class _Window(Struct):
    used_percent: Annotated[float, Meta(ge=0, le=10_000)]
    window_minutes: Count = None


class _Limits(Struct):
    primary: _Window | None = None
    secondary: _Window | None = None


class Readings:
    def __init__(self) -> None:
        self._last: dict[int, float] = {}  # by the window's length

    def changed(self, logged: Any, time_ms: int | None) -> list[Limit]:
        """The readings that differ from the previous ones."""
        if time_ms is None or not logged:
            return []
        try:
            limits = msgspec.convert(logged, _Limits)
        except msgspec.ValidationError:
            return []  # the event's usage must still be read
        found = []
        for window in filter(None, (limits.primary, limits.secondary)):
            # Older versions state a minute less than the window's hours.
            minutes = round((window.window_minutes or 0) / 60) * 60
            if self._last.get(minutes) != window.used_percent:
                self._last[minutes] = window.used_percent
                found.append(Limit(time_ms, window.used_percent, minutes))
        return found
