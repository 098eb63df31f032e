"""The largest parts of a bill that a user can change. `tune` says what a change would save."""

from collections.abc import Iterator

import polars as pl

from analyzer.experiment.breaks import by_cause
from analyzer.experiment.totals import usd
from analyzer.questions.usage.bill import Bill
from analyzer.questions.usage.content import PREFIX, RESULTS
from analyzer.results.usage import Lever

LONG_CONTEXT_TOKENS = 150_000
LEAST_SHARE, LEVERS_LISTED = 0.01, 3
BY_REMEDIES = "`analyze tune` ranks the remedies by their simulated savings."
_ON_CHANGES = "Make such changes at the start of a session."
REMEDIES = {
    "expiry": BY_REMEDIES,
    "model switch": "Switch models at the start of a session, or give that work to a subagent.",
    "client upgrade": "Start a new session after an upgrade, and resume no long one.",
    "rewind": "Rewind early, while the context is small.",
    "thinking or effort change": _ON_CHANGES,
    "API: tools changed": "Connect MCP servers and plugins before a session starts.",
    "tool definitions changed": "Connect MCP servers and plugins before a session starts.",
    "system prompt changed": _ON_CHANGES,
    "API: system changed": _ON_CHANGES,
    "API: messages changed": "Check for a hook, plugin or proxy that edits earlier messages.",
    "after an interruption": "Interrupt early in a session, or let the reply finish.",
    "after a command": "Run commands that change settings at the start of a session.",
    "after loading a skill or tool": "Load skills and tools early, while the context is small.",
}
_BY_TUNING = "Run `analyze tune`: a larger window does this less often."
# What to say of causes with no remedy: they are the price of a saving, or out of the user's hands.
REMARKS = {
    "compaction": _BY_TUNING,
    "clearing": _BY_TUNING,
    "unlogged clearing": _BY_TUNING,
    "stripped thinking": "This model drops its thinking at each human turn; newer ones keep it.",
    "unexplained": "Nothing in the log shows why. Newer clients log the API's reason, so upgrade.",
    "API: other reason": "The cause lay with the API, and there is nothing to set.",
    "after an API retry": "The cause lay with the API, and there is nothing to set.",
}


def levers(bill: Bill) -> list[Lever]:
    large = (each for each in _levers(bill) if each.cost_usd > LEAST_SHARE * bill.total_usd)
    return sorted(large, key=lambda each: -each.cost_usd)[:LEVERS_LISTED]


def _levers(bill: Bill) -> Iterator[Lever]:
    steps, content = bill.contents.steps.filter("billed", "is_request"), bill.split("content")
    beyond = (pl.col("prompt") - LONG_CONTEXT_TOKENS).clip(0) * pl.col("old_rate")
    yield Lever(
        f"Context beyond {LONG_CONTEXT_TOKENS:,} tokens",
        usd(steps.select(beyond.cast(pl.Int64).sum()).item()),
        BY_REMEDIES,
    )
    yield Lever(
        f"The fixed prefix, typically {steps.select(pl.median('base')).item() or 0:,.0f} tokens",
        float(content.filter(group=PREFIX)["cost_usd"].sum()),
        f"`analyze usage --by prefix` itemises it. {BY_REMEDIES}",
    )
    results = content.filter(pl.col("group").str.starts_with(RESULTS))
    for group, cost in results["group", "cost_usd"].head(1).rows():
        yield Lever(f"{group.removeprefix(RESULTS)} results", cost, BY_REMEDIES)
    for cause, cost in by_cause(bill.breaks)["cause", "cost_usd"].rows():
        if cause in REMEDIES:
            yield Lever(f"Cache breaks ({cause})", cost, REMEDIES[cause])
