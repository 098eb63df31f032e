"""Distributions: where compactions trigger, and how long failure streaks run."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.ticker import MaxNLocator

from analyzer.render import text
from analyzer.render.charts import style
from analyzer.render.page import Chart

MOST_DOTS = 400
GOLDEN = 0.618034  # spreads dots evenly without chance


def trigger_points(series: Mapping[str, list[int]]) -> Iterator[Chart]:
    """The recorded ones come first."""
    fired = [(name, sizes) for name, sizes in list(series.items())[1:] if sizes]
    if not fired:
        return
    figure, (axes,) = style.new_figure(1.7 + 0.55 * len(series))
    for row, sizes in enumerate(series.values()):
        colour = style.colour(row - 1) if row else style.GREY
        dots = sorted(sizes)[:: -(-len(sizes) // MOST_DOTS) or 1]
        jitter = (np.arange(len(dots)) * GOLDEN + 0.5) % 1 * 0.5 - 0.25
        axes.scatter(dots, row + jitter, s=18, color=colour, alpha=0.6, linewidths=0)
        if len(dots):
            axes.plot(
                [np.median(dots)] * 2, [row - 0.35, row + 0.35], color=style.INK, label="median"
            )
    names = [f"{style.label(name, 24)} ({len(sizes):,})" for name, sizes in series.items()]
    axes.set(yticks=range(len(series)), yticklabels=names, ylim=(len(series) - 0.5, -0.5))
    axes.set(
        xlabel="context before an automatic compaction, tokens", xlim=(0, axes.get_xlim()[1] * 1.05)
    )
    style.in_tokens(axes.xaxis)
    name, sizes = fired[0]
    low, middle, high = (text.tokens(each) for each in np.percentile(sizes, (0, 50, 100)))
    finding = f"{name} compacts at a median of {middle} tokens, from {low} to {high} (simulated)"
    yield style.finish("trigger-points", figure, finding)


def failure_streaks(streaks: Mapping[str, list[int]]) -> Iterator[Chart]:
    lengths = list(streaks.items())
    longest, worst = max((max(found, default=0), name) for name, found in lengths)
    if not longest:
        return
    figure, (axes,) = style.new_figure(3.6)
    width = -(-longest // 30)
    axes.hist(
        [found for _, found in lengths],
        np.arange(0.5, max(longest, 4) + width + 0.5, width).tolist(),
        color=[style.colour(number) for number in range(len(lengths))],
        label=[style.label(name, 24) for name, _ in lengths],
        rwidth=0.8,
    )
    axes.set(xlabel="automatic compactions failed in a row", ylabel="streaks, simulated")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    yield style.finish(
        "failure-streaks", figure, f"The longest failure streak is {longest:,}, under {worst}"
    )
