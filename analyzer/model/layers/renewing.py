"""The layer that leaves the context alone, and keeps its cache from expiring."""

from dataclasses import dataclass

from analyzer.model.declaring import PERCENT, TOKENS, setting, switch
from analyzer.model.kinds import Whole
from analyzer.model.layers.layer import Layer

MINUTES_IN_A_DAY = 1_440
_MINUTES = Whole(0, MINUTES_IN_A_DAY)
LIFETIME_PERCENT = 90  # the usual interval


@dataclass(slots=True)
class KeepAlive:
    LAYER = Layer(
        "renews",
        when="A main thread pauses for nearly its cache's lifetime, even for good",
        what="Pings that read the cache, and so renew it, for a limited time",
        checked=True,
        acts="in the pause",
        logged=True,
    )
    enabled: bool = switch(False, "measured", "Keep the cache warm through pauses")
    minutes: int = setting(
        30, _MINUTES, "measured", "How long it goes on while the client waits for its user"
    )
    working_minutes: int = setting(
        60, _MINUTES, "documented", "How long it goes on while a tool or a subagent runs"
    )
    interval_seconds: int = setting(
        "lifetime",
        Whole(1, 60 * MINUTES_IN_A_DAY, "lifetime"),
        "measured",
        "The time between pings; by lifetime it is 90% of the cache's",
    )
    min_tokens: int = setting(0, TOKENS, "assumed", "Pings only a cache of at least this size")
    min_saving_cents: int = setting(
        "none",
        Whole(0, 100_000, "none"),
        "measured",
        "Pings only if one is expected to save this much, at API prices",
    )
    return_percent: int = setting(
        15, PERCENT, "measured", "The chance that this expectation gives an idle user's return"
    )
    message_tokens: int = setting(
        0,
        TOKENS,
        "measured",
        "A ping adds the last reply and a message of this size; 0 repeats the last request",
    )
    message_renews: bool = switch(
        False,
        "assumed",
        "Every ping with a message renews the conversation's own entry, not just the first",
        assumes=True,
    )
    open_minutes: int = setting(
        MINUTES_IN_A_DAY,
        _MINUTES,
        "assumed",
        "How long the client stays open after its last reply, unless its log shows less",
        assumes=True,
    )
