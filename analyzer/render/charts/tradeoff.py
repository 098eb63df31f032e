"""Cost against what was needed again, with the Pareto front."""

from collections.abc import Callable, Iterator, Sequence

from matplotlib.ticker import MaxNLocator, PercentFormatter

from analyzer.render import text
from analyzer.render.charts import style
from analyzer.render.page import Chart
from analyzer.results.common import Totals
from analyzer.results.sweep import StandingT

MOST_NAMED_POINTS = 16


def pareto_front(rows: Sequence[StandingT]) -> list[StandingT]:
    """The rows that no other beats on both cost and needed again."""
    front: list[StandingT] = []
    for row in sorted(rows, key=lambda row: (row.simulated.needed_again, row.change)):
        if not front or (row.change or 0) < (front[-1].change or 0):
            front.append(row)
    return front


def pareto(
    baseline: str, base: Totals, rows: Sequence[StandingT], name_of: Callable[[StandingT], str]
) -> Iterator[Chart]:
    ranked = [row for row in rows if row.change is not None]
    if len(ranked) < 2:
        return

    def points(some: Sequence[StandingT]) -> tuple[list[int], list[float]]:
        return [row.simulated.needed_again for row in some], [row.change or 0 for row in some]

    front = pareto_front(ranked)
    figure, (axes,) = style.new_figure()
    axes.scatter(
        *points(ranked), color=style.SKY, s=26 if len(ranked) < 300 else 6, label="a policy"
    )
    axes.plot(
        *points(front),
        "-o",
        color=style.BLUE,
        markersize=5,
        drawstyle="steps-post",
        label="Pareto front",
    )
    axes.scatter(
        base.needed_again,
        0,
        color=style.INK,
        marker="D",
        s=45,
        zorder=3,
        label=f"baseline: {style.label(baseline)}",
    )
    axes.margins(0.1)
    axes.set(xlabel="needed again, tool calls", ylabel="change in cost, simulated")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    taken: list[tuple[float, float]] = []
    axes.autoscale_view()
    for row in [*front[::-1], *(ranked if len(ranked) <= MOST_NAMED_POINTS else [])]:
        spot = row.simulated.needed_again, row.change or 0
        x, y = axes.transLimits.transform(spot)
        if all(abs(x - other_x) > 0.11 or abs(y - other_y) > 0.045 for other_x, other_y in taken):
            taken.append((x, y))
            axes.annotate(
                style.label(name_of(row), 24), spot, (5, 5), textcoords="offset points", fontsize=8
            )
    cheapest = front[-1]
    before, after = base.needed_again, cheapest.simulated.needed_again
    finding = (
        f"The cheapest policy, {name_of(cheapest)}, changes cost by "
        f"{text.change(cheapest.change)} and needed again from {before:,} to {after:,}"
    )
    if (cheapest.change or 0) >= 0:
        finding = f"No policy is cheaper than {baseline}"
    yield style.finish("pareto", figure, finding)
