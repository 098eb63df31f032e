"""The notices with which Claude Code says that a subscription's limit has been reached."""

import re

from analyzer.transcripts.records import Limit

_REACHED = re.compile(
    r"You['\u2019]ve (?:hit|reached) your (?P<named>[\w .-]{0,30})limit"
    r"|(?P<older>Claude AI usage|5-hour|Session|(?:\w+ )?Weekly|Claude (?:Opus|Sonnet)[ \d.]*)"
    r" ?limit reached",
    re.IGNORECASE,
)
FIVE_HOURS, WEEK = 5 * 60, 7 * 24 * 60


def limit_in(notice: str, time_ms: int | None) -> Limit | None:
    found = _REACHED.match(notice)
    if found is None or time_ms is None:
        return None
    named = (found["named"] or found["older"] or "").lower()
    minutes = WEEK if "week" in named else FIVE_HOURS if re.search("session|5-hour", named) else 0
    return Limit(time_ms, 100.0, minutes, one_model=bool(re.search("opus|sonnet|fable", named)))
