"""A thread's context over time: recorded against simulated, with the lines, events and breaks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from analyzer.engine.records import OK
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.model.policy import Policy
from analyzer.model.rules import WARNING_TOKENS
from analyzer.questions.replay import Simulation
from analyzer.render import text
from analyzer.render.charts import style
from analyzer.render.page import Chart

THREADS_CHARTED = 3
CROWDED = 40  # events, past which markers shrink
# A line this far above the peak would flatten everything else, so it is named and not drawn.
LINE_REACH = 1.5


class _Outline(NamedTuple):
    policy: Policy
    compactions: int
    blocked: int
    mean_tokens: int


def timelines(
    work: Workload, recorded: pl.DataFrame, runs: Sequence[Simulation]
) -> Iterator[Chart]:
    """For the threads that fail, then the costliest, then those where layers act."""
    threads = recorded.filter("billed").group_by("thread").agg(pl.sum("cost", "prompt"), pl.len())
    fails = pl.col("thread").is_in(runs[0].outcome.failed[0].nonzero()[0].tolist())
    acting = pl.sum_horizontal(
        pl.col("thread").is_in(run.events["thread"].unique().to_list()) for run in runs
    )
    order = (
        fails,
        pl.col("cost") == pl.max("cost"),
        acting,
        pl.col("cost"),
        pl.col("prompt"),
        pl.col("thread"),
    )
    chosen = threads.sort(order, descending=True).head(THREADS_CHARTED)
    for number, (thread, length) in enumerate(chosen["thread", "len"].rows(), 1):
        if number == 1 or length > CROWDED // 4:
            name = text.short_name(work.trace.threads["name"][thread])
            own = recorded.filter("is_request", pl.col("thread") == thread)
            yield _timeline(f"timeline-{number}", name, own, runs)


def _timeline(file: str, name: str, recorded: pl.DataFrame, runs: Sequence[Simulation]) -> Chart:
    """A panel for each run, so that none hides another."""
    simulated = [run.requests[recorded["step"]] for run in runs]
    breaks = (
        [recorded, *simulated]
        if any(each["broke"].any() for each in (recorded, *simulated))
        else []
    )
    heights = [4.0 if len(runs) == 1 else 1.5] * len(runs) + [0.2 * len(breaks)] * bool(breaks)
    figure, panels = style.new_figure(
        1.5 + sum(heights), len(heights), sharex=True, height_ratios=heights
    )
    peak = max(each.select(pl.max("prompt")).item() for each in (recorded, *simulated))
    outlines = []
    for number, (axes, run, requests) in enumerate(zip(panels, runs, simulated, strict=False)):
        outlines.append(_draw_run(axes, recorded, run, requests, number, len(runs) == 1))
        if len(runs) == 1:
            _set_thresholds(axes, requests, peak)
        else:
            axes.set(title=f"{style.label(run.policy.name)}, simulated", ylim=(0, peak * 1.1))
        axes.set(ylabel="context, tokens", ylim=(0, None))
        style.in_tokens(axes.yaxis)
    if breaks:
        names = [style.label(run.policy.name, 14) if runs[1:] else "simulated" for run in runs]
        _mark_breaks(panels[-1], ["recorded", *names], breaks)
    _label_time(panels[-1], recorded["time_ms"].to_list())
    return style.finish(file, figure, _finding(name, recorded, outlines))


def _draw_run(
    axes: Axes,
    recorded: pl.DataFrame,
    run: Simulation,
    requests: pl.DataFrame,
    number: int,
    alone: bool,
) -> _Outline:
    numbers = recorded["seq"] + 1
    events = run.events.filter(pl.col("thread") == recorded["thread"][0]).with_columns(
        request=pl.col("step") - recorded["step"][0] + 1
    )
    axes.fill_between(numbers, recorded["prompt"], color=style.PALE, label="recorded", linewidth=0)
    axes.plot(numbers, recorded["prompt"], color=style.GREY, linewidth=0.8)
    axes.plot(
        numbers,
        requests["prompt"],
        color=style.colour(number),
        linewidth=1.3,
        label="simulated" if alone else None,
        marker="." if len(numbers) < 10 else "",
    )
    _mark_events(axes, events, alone, run.policy.layer_names)
    return _Outline(
        run.policy,
        compactions=int((events["compaction_id"] > 0).sum()),
        blocked=int((requests["billed"] & ~requests["sent"]).sum()),
        mean_tokens=int(requests["prompt"].sum()) // requests.height,
    )


def _finding(name: str, recorded: pl.DataFrame, runs: list[_Outline]) -> str:
    if len(runs) > 1:
        smallest, *_, largest = sorted(runs, key=lambda run: run.mean_tokens)
        return (
            f"{name}: the simulated context averages {text.tokens(smallest.mean_tokens)} under "
            f"{smallest.policy.name}, and {text.tokens(largest.mean_tokens)} under "
            f"{largest.policy.name}"
        )
    policy, compactions, blocked, _ = runs[0]
    under = "simulated" if policy.label == "inferred" else f"under {policy.label}"
    peak = text.tokens(recorded.select(pl.max("prompt")).item())
    if not (compactions or blocked or recorded["recorded_compactions"].sum()):
        return f"{name} grew to {peak} tokens, with no compaction recorded or {under}"
    trouble = f", and {text.plural(blocked, 'request')} blocked" if blocked else ""
    return (
        f"{name}: {text.plural(compactions, 'compaction')} {under}{trouble}, "
        f"against {recorded['recorded_compactions'].sum()} recorded"
    )


def _mark_breaks(lanes: Axes, names: Sequence[str], series: Sequence[pl.DataFrame]) -> None:
    for lane, requests in enumerate(series):
        broken, colour = requests.filter("broke")["seq"] + 1, style.colour(lane - 1)
        lanes.scatter(broken, [lane] * len(broken), 60, colour if lane else style.GREY, marker="|")
    lanes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.4, -0.6))
    lanes.set_title("cache breaks")


def _mark_events(axes: Axes, events: pl.DataFrame, by_layer: bool, names: Sequence[str]) -> None:
    failed = events.filter(pl.col("outcome") != OK)
    done = events.filter(pl.col("outcome") == OK, pl.lit(by_layer) | (pl.col("compaction_id") > 0))
    for number, layer in enumerate(done["layer"].unique().sort()):
        own = done.filter(pl.col("layer") == layer)
        axes.scatter(
            own["request"],
            own["tokens_before"],
            s=36 if by_layer and own.height <= CROWDED else 12,
            marker=style.MARKERS[number * by_layer % len(style.MARKERS)],
            color=style.colour(number + 1) if by_layer else style.INK,
            label=style.label(names[layer]) if by_layer else "compaction",
            zorder=3,
        )
    if failed.height:
        axes.scatter(
            failed["request"],
            failed["tokens_before"],
            marker="x",
            color=style.INK,
            s=22,
            label="failed or refused",
            zorder=4,
        )


def _set_thresholds(axes: Axes, requests: pl.DataFrame, peak: int) -> None:
    lines = {
        "warning line": (requests["trigger"] - WARNING_TOKENS, ":", style.GREY),
        "auto trigger": (requests["trigger"], "--", style.RED),
        "blocking line": (requests["blocking_line"], "-.", style.INK),
    }
    beyond = []
    for name, (line, dashes, colour) in lines.items():
        within = requests.select(pl.when(line <= peak * LINE_REACH).then(line)).to_series()
        if within.count():
            axes.step(requests["seq"] + 1, within, dashes, color=colour, linewidth=1, label=name)
        else:
            beyond.append(f"{name} {text.tokens(line[-1])}")
    if beyond:
        axes.set_title(f"above the chart: {', '.join(beyond)}", color=style.GREY, fontsize=9)


def _label_time(axes: Axes, times: list[int]) -> None:
    """Pauses would swamp a true time axis, so requests are spaced evenly and labelled with time."""

    def tick(value: float, _: object) -> str:
        if not 0 <= value <= len(times) or not times[0]:
            return f"{value:.0f}"
        hours, minutes = divmod(
            max(0, times[max(0, int(value) - 1)] - times[0]) // codes.MINUTE_MS, 60
        )
        return f"{value:.0f}\n{hours}:{minutes:02}"

    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(tick))
    axes.set_xlabel("request, and hours:minutes since the first" if times[0] else "request")
