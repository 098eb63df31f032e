"""A trigger that a settings file states as a share of the window."""

import math

from analyzer.agents.document import Document, Key
from analyzer.model.kinds import Value


def share_at(document: Document, *keys: Key) -> float | None:
    """The first of `keys` that is set. Other agents give these tables' names plain values."""
    for key in keys:
        if isinstance(document.content.get(key[0]), dict):
            if (share := document.get(*key)) is None:
                continue
            if type(share) not in (int, float) or not 0 < share <= 1:
                document.refuse(key, "a number above 0 and at most 1", share)
            return float(share)
    return None


def trigger_at(share: float, window: int, highest: int) -> dict[str, Value]:
    percent = round(share * 100)
    if math.isclose(percent, share * 100):
        return {"auto.percent": percent}
    return {"auto.trigger_tokens": max(1, min(highest, math.ceil(share * window)))}
