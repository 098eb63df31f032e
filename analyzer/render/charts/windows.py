"""tune's chart: cost against the window, for each model."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import NullLocator, PercentFormatter

from analyzer.render import text
from analyzer.render.charts import style
from analyzer.render.page import Chart
from analyzer.results.tuning import CHANGE, TOO_LITTLE_DATA, Advice, AdviceExhibits

MOST_MODELS = 6
TICKS = (100_000, 150_000, 200_000, 300_000, 500_000, 1_000_000)


def window_curves(found: Advice, result: AdviceExhibits) -> Iterator[Chart]:
    today = {row.model: row.spend_usd or 0 for row in result.curves if row.window is None}
    models = sorted(
        (row for row in found.windows if today[row.model] and row.in_use),
        key=lambda row: -today[row.model],
    )
    if not models:
        return
    figure, (cost, count) = style.new_figure(4.8, 1, 2, sharex=True, width_ratios=(3, 2))
    for number, model in enumerate(models[:MOST_MODELS]):
        rows = [row for row in result.curves if row.model == model.model and row.window]
        windows = [row.window or 0 for row in rows]
        changes = np.array([row.spend_usd for row in rows], float) / today[model.model] - 1
        look = {"color": style.colour(number), "marker": style.MARKERS[number], "markersize": 3.5}
        cost.plot(windows, changes, label=style.label(model.model), **look)  # type: ignore[arg-type]
        compactions = np.where(np.isnan(changes), np.nan, [row.compactions for row in rows])
        count.plot(windows, compactions, **look)  # type: ignore[arg-type]
        if found.verdict == CHANGE and model.window in windows:
            style.star(cost, model.window, changes[windows.index(model.window)], "advised")
    cost.axhline(0, color=style.GREY, linestyle=":", label="the window in force")
    unit = "cost" if found.plan == "api" else "subscription use"
    cost.set_title(f"change in {unit}, simulated")
    cost.yaxis.set_major_formatter(PercentFormatter(1))
    count.set_title("compactions, simulated")
    widest = max(row.window or 0 for row in result.curves)
    for axes, ticks in ((cost, TICKS), (count, TICKS[::2])):
        axes.set(
            xscale="log",
            xlabel=f"{result.window_name}, tokens",
            xticks=[tick for tick in ticks if tick <= widest],
        )
        axes.xaxis.set_minor_locator(NullLocator())
        style.in_tokens(axes.xaxis)
    first = models[0]
    finding = (
        f"{result.title} on {style.label(first.model)}: cost is lowest at "
        f"{text.tokens(first.cheapest_window)}"
    )
    if found.verdict == TOO_LITTLE_DATA:
        finding += f", on {TOO_LITTLE_DATA} to advise"
    elif first.near_best:
        finding += f"; safe and near the best: {text.span(*map(text.tokens, first.near_best))}"
    yield style.finish("windows", figure, finding, 4)
