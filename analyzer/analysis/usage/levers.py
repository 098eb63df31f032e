"""The parts of a bill that a user can do something about."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from analyzer.analysis.totals import usd
from analyzer.analysis.usage.bill import Bill
from analyzer.analysis.usage.content import PREFIX, RESULTS

LONG_CONTEXT_TOKENS = 150_000
LEAST_SHARE = 0.01
_ON_CHANGES = "Make such changes at the start of a session."
REMEDIES = {
    "expiry": "Run `analyze tune` to weigh the cache's lifetime, or start afresh after a pause.",
    "model switch": "Switch models at the start of a session, or give that work to a subagent.",
    "client upgrade": "Start a new session after an upgrade, and resume no long one.",
    "rewind": "Rewind early, while the context is small.",
    "thinking or effort change": _ON_CHANGES,
    "API: tools changed": "Connect MCP servers and plugins before a session starts.",
    "API: system changed": _ON_CHANGES,
    "after a command": "Run commands that change settings at the start of a session.",
    "after loading a skill or tool": "Load skills and tools early, while the context is small.",
}


@dataclass(frozen=True)
class Lever:
    what: str
    cost_usd: float  # what it cost, which is more than changing it can save
    action: str


def levers(bill: Bill, most: int = 3) -> list[Lever]:
    large = (each for each in _levers(bill) if each.cost_usd > LEAST_SHARE * bill.total_usd)
    return sorted(large, key=lambda each: -each.cost_usd)[:most]


def _levers(bill: Bill) -> Iterator[Lever]:
    steps, content = bill.contents.steps.filter("billed", "is_request"), bill.split("content")
    beyond = (pl.col("prompt") - LONG_CONTEXT_TOKENS).clip(0) * pl.col("old_rate")
    yield Lever(
        f"Context beyond {LONG_CONTEXT_TOKENS:,} tokens",
        usd(steps.select(beyond.cast(pl.Int64).sum()).item()),
        "Run `analyze tune` to see whether a smaller window pays.",
    )
    yield Lever(
        f"The fixed prefix, typically {steps.select(pl.median('base')).item() or 0:,.0f} tokens",
        float(content.filter(group=PREFIX)["cost_usd"].sum()),
        "Turn off unused MCP servers and plugins, and shorten instruction files.",
    )
    results = content.filter(pl.col("group").str.starts_with(RESULTS))
    for group, cost in results["group", "cost_usd"].head(1).rows():
        yield Lever(
            f"{group.removeprefix(RESULTS)} results",
            cost,
            "Run `analyze usage --by content` for the costliest ones.",
        )
    for cause, cost in bill.breaks["cause", "cost_usd"].rows():
        if cause in REMEDIES:
            yield Lever(f"Cache breaks ({cause})", cost, REMEDIES[cause])
