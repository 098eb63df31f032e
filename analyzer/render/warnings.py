"""Warnings, folded into two lines of a terminal."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from analyzer.render.terminal import CUT
from analyzer.render.text import inert
from analyzer.results.common import Alert

LEAD, FLAG = "warning: ", "--warnings"


def folded(alerts: Sequence[Alert], width: int) -> list[str]:
    """The gravest, and the next one if the first needs only a line. A long one wraps by itself."""
    if not alerts:
        return []
    first, *rest = sorted(alerts, key=lambda alert: alert.gravity)
    if rest and (line := _whole(first, "", width)):
        return [line, _last(rest[0], len(rest) - 1, width, first.is_summary)]
    return [_last(first, len(rest), 2 * width)]


def _whole(alert: Alert, ending: str, room: int) -> str | None:
    lines = (f"{LEAD}{inert(wording)}{ending}" for wording in alert.wordings)
    return next((line for line in lines if cell_len(line) <= room), None)


def _last(alert: Alert, hidden: int, room: int, after_a_summary: bool = False) -> str:
    """It ends with the way to see the rest, if anything is left out."""
    fullest = f"{LEAD}{inert(alert.wordings[0])}"
    if not (hidden or after_a_summary or alert.is_summary) and cell_len(fullest) <= room:
        return fullest
    ending = f" ({hidden:,} more: {FLAG})" if hidden else f" ({FLAG})"
    if line := _whole(alert, ending, room):
        return line
    start = set_cell_size(f"{LEAD}{inert(alert.wordings[-1])}", room - len(CUT + ending) + 1)
    return f"{start.rpartition(' ')[0].rstrip(' ,:;')}{CUT}{ending}"
