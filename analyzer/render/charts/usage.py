"""Cost over time, and a session's context by content."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from analyzer.engine.records import MONEY_PER_USD
from analyzer.questions.usage.bill import Bill
from analyzer.questions.usage.content import PREFIX
from analyzer.questions.usage.periods import UNDATED
from analyzer.render import text
from analyzer.render.charts import style
from analyzer.render.page import Chart

MOST_DAILY_BARS = 90
_SHADES = (*style.PALETTE, style.PALE)


def cost_over_time(bill: Bill) -> Iterator[Chart]:
    if len(set(bill.period)) < 2 or not bill.total_usd:
        return
    first, last = np.array(bill.period, "datetime64[D]")
    period, days = ("day", 1) if (last - first).astype(int) < MOST_DAILY_BARS else ("week", 7)
    dated = bill.ledger.with_columns(start=bill.labels(period)).filter(pl.col("start") != UNDATED)
    if dated.is_empty():
        return
    costs = dated.pivot("charge", index="start", values="cost", aggregate_function="sum").fill_null(
        0
    )
    figure, (axes,) = style.new_figure()
    starts, below = np.array(costs["start"].to_list(), "datetime64[D]"), np.zeros(costs.height)
    charges = [each for each in bill.split("charge")["group"] if each in costs.columns]
    for charge, shade in zip(charges, _SHADES, strict=False):
        heights = costs[charge].to_numpy() / MONEY_PER_USD
        axes.bar(starts, heights, 0.85 * days, below, color=shade, label=charge)
        below = below + heights
    locator = AutoDateLocator(minticks=2)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.set(
        ylabel=f"USD a {period}, recorded; unlogged calls estimated", ylim=(0, below.max() * 1.05)
    )
    most = f"{text.dollars(below.max())} of {text.dollars(bill.total_usd)}"
    finding = f"The costliest {period} began on {starts[below.argmax()]}: {most}"
    yield style.finish("cost-over-time", figure, finding, 4)


def context_by_content(bill: Bill) -> Iterator[Chart]:
    """Of the costliest thread."""
    threads = bill.steps.group_by("thread").agg(pl.sum("cost", "prompt"))
    thread = threads.sort("cost", "prompt", "thread")["thread"][-1]
    held = bill.contents.over_time(thread)
    ranked = sorted(held.columns, key=lambda group: -held[group].sum())
    whole = held.sum_horizontal().sum()
    if not whole:
        return
    shown, rest = ranked[: len(style.PALETTE)], ranked[len(style.PALETTE) :]
    shown.sort(key=lambda group: group != PREFIX)  # as it lies in the context
    bands = {style.label(group): held[group] for group in shown}
    bands |= {"the rest": held.select(rest).sum_horizontal()} if rest else {}
    figure, (axes,) = style.new_figure()
    axes.stackplot(range(1, held.height + 1), *bands.values(), labels=list(bands), colors=_SHADES)
    axes.set(xlabel="request", ylabel="tokens in the context, parts estimated")
    axes.margins(x=0)
    style.in_tokens(axes.yaxis)
    name = text.short_name(bill.work.trace.threads["name"][thread])
    share = text.percent(float(held[ranked[0]].sum()) / float(whole), 0)
    finding = f"In the costliest thread, {name}, the largest part is {ranked[0]} ({share})"
    yield style.finish("context-by-content", figure, finding, 4)
