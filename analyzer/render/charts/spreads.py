"""Distributions: where compactions trigger, and how long failure streaks run."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib.ticker import MaxNLocator

from analyzer.engine.records import OK
from analyzer.model import codes
from analyzer.model.layers import LAYERS
from analyzer.questions.replay import Simulation
from analyzer.render import text
from analyzer.render.charts import style
from analyzer.render.page import Chart

MOST_DOTS = 400
GOLDEN = 0.618034  # spreads dots evenly without chance


def trigger_points(runs: Sequence[Simulation], recorded: pl.DataFrame) -> Iterator[Chart]:
    compacting = [codes.code_of(name) for name, each in LAYERS.items() if each.effect == "compacts"]
    summarised = pl.col("layer").is_in(compacting) | (pl.col("compaction_id") > 0)
    automatic = summarised & (pl.col("outcome") == OK) & (pl.col("layer") != codes.MANUAL)
    seen = recorded.filter(
        "billed", pl.col("recorded_layer").is_in([codes.AUTO, codes.IDLE, codes.REACTIVE])
    )
    series = [("recorded", seen["demand"], style.GREY)]
    series += [
        (run.policy.name, run.events.filter(automatic)["tokens_before"], style.colour(n))
        for n, run in enumerate(runs)
    ]
    fired = [(name, sizes) for name, sizes, _ in series[1:] if len(sizes)]
    if not fired:
        return
    figure, (axes,) = style.new_figure(1.7 + 0.55 * len(series))
    for row, (_, sizes, colour) in enumerate(series):
        dots = sizes.sort().gather_every(-(-len(sizes) // MOST_DOTS) or 1).to_numpy()
        jitter = (np.arange(len(dots)) * GOLDEN + 0.5) % 1 * 0.5 - 0.25
        axes.scatter(dots, row + jitter, s=18, color=colour, alpha=0.6, linewidths=0)
        if len(dots):
            axes.plot(
                [np.median(dots)] * 2, [row - 0.35, row + 0.35], color=style.INK, label="median"
            )
    names = [f"{style.label(name, 24)} ({len(sizes):,})" for name, sizes, _ in series]
    axes.set(yticks=range(len(series)), yticklabels=names, ylim=(len(series) - 0.5, -0.5))
    axes.set(
        xlabel="context before an automatic compaction, tokens", xlim=(0, axes.get_xlim()[1] * 1.05)
    )
    style.in_tokens(axes.xaxis)
    name, sizes = fired[0]
    low, middle, high = (text.tokens(each) for each in np.percentile(sizes, (0, 50, 100)))
    finding = f"{name} compacts at a median of {middle} tokens, from {low} to {high} (simulated)"
    yield style.finish("trigger-points", figure, finding)


def failure_streaks(runs: Sequence[Simulation]) -> Iterator[Chart]:
    lengths = [(run.policy.name, _streak_lengths(run.events)) for run in runs]
    longest, worst = max((max(found, default=0), name) for name, found in lengths)
    if not longest:
        return
    figure, (axes,) = style.new_figure(3.6)
    width = -(-longest // 30)
    axes.hist(
        [found for _, found in lengths],
        np.arange(0.5, max(longest, 4) + width + 0.5, width).tolist(),
        color=[style.colour(number) for number in range(len(runs))],
        label=[style.label(name, 24) for name, _ in lengths],
        rwidth=0.8,
    )
    axes.set(xlabel="automatic compactions failed in a row", ylabel="streaks, simulated")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    yield style.finish(
        "failure-streaks", figure, f"The longest failure streak is {longest:,}, under {worst}"
    )


def _streak_lengths(events: pl.DataFrame) -> list[int]:
    """Each failure carries the streak so far, so a streak ends where the next one is shorter."""
    failures = events.filter(pl.col("extends_streak"))
    ends = (pl.col("streak").shift(-1).over("thread") <= pl.col("streak")).fill_null(True)
    return failures.filter(ends)["streak"].to_list()
