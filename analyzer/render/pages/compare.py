"""The page of `analyze compare`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from analyzer.experiment.breaks import by_cause, list_breaks
from analyzer.experiment.totals import is_unpriced, recorded_requests
from analyzer.experiment.workload import Workload
from analyzer.questions.replay import simulate
from analyzer.questions.sweep import Row, Sweep, rows_frame
from analyzer.questions.validation.trust import assess_contest
from analyzer.render import text
from analyzer.render.page import Block, Chart, Page, Table
from analyzer.render.pages import common
from analyzer.render.pages.sweep import RESULT_HEADERS, failure_notes, result_cells

POLICIES_ON_A_TIMELINE = 6
_DIFFERENCES = (
    ("compac-\ntions", "compactions", text.count),
    ("tokens\nfreed", "tokens_freed", text.tokens),
    ("breaks", "cache_breaks", text.count),
    ("needed\nagain", "needed_again", text.count),
)


def compare_page(work: Workload, result: Sweep) -> Page:
    rows, first = result.rows, result.rows[0]
    trust = assess_contest(work, result.contest)
    priced = not is_unpriced(first.simulated)
    differences = [_difference_cells(row, first, priced) for row in rows[1:]]
    headers = ["<policy", *(header for header, _, _ in _DIFFERENCES), "cost", "90% interval"]
    results = [
        [row.policy.name, text.tokens(row.simulated["tokens_freed"]), *result_cells(row)]
        for row in rows
    ]
    blocks: list[Block] = [
        Table(
            "Simulated",
            ("<policy", "tokens\nfreed", *RESULT_HEADERS),
            results,
            common.NEEDED_AGAIN,
            charts=("pareto",),
        ).without_empty_columns(),
        Table(
            f"Difference from {first.policy.name}",
            headers,
            differences,
            "The interval is from resampling the sessions." * bool(first.interval),
        ).without_empty_columns(),
        "\n".join(failure_notes(result)),
        common.trust_lines(trust),
    ]

    def data() -> dict[str, Any]:
        return {
            "rows": [
                {
                    "policy": common.policy_json(work, row.policy),
                    **{k: v for k, v in row.as_json().items() if k not in ("settings", "group")},
                    "interval": row.interval,
                    "difference": _difference(row, first),
                    "tokens_freed_by_layer": by_layer,
                }
                for row, by_layer in zip(rows, _freed_by_layer(result), strict=True)
            ],
            "left_out_of_ranking": result.left_out,
            **common.shared_json(work, trust),
        }

    def frames() -> dict[str, Any]:
        return {"policies": rows_frame(rows, named=True)}

    charts = partial(_charts, work, result)
    return Page("compare", _answer(work, result), blocks, data, frames, charts, trust.cautions)


def _freed_by_layer(result: Sweep) -> list[dict[str, int]]:
    return [
        {
            name: int(each["freed"])
            for name, each in zip(result.rows[-1].policy.layer_names, row, strict=True)
            if each["fired"]
        }
        for row in result.contest.tallies[1:]
    ]


def _difference(row: Row, first: Row) -> dict[str, float]:
    return {name: round(value - first.simulated[name], 10) for name, value in row.simulated.items()}


def _difference_cells(row: Row, first: Row, priced: bool) -> list[str]:
    changes = _difference(row, first)
    cells = [text.signed(write(changes[name]), changes[name]) for _, name, write in _DIFFERENCES]
    cost = text.signed(text.dollars(row.change_usd), row.change_usd) if priced else "-"
    return [row.policy.name, *cells, cost if row.status == "ok" else row.status, _interval(row)]


def _interval(row: Row) -> str:
    ends = row.interval or []
    return " to ".join(text.change(end, 0) for end in ends) if any(ends) else "-"


def _charts(work: Workload, result: Sweep) -> Iterator[Chart]:
    from analyzer.render.charts import bars, spreads, timeline, tradeoff

    rows, recorded = result.rows, recorded_requests(work)
    runs = [simulate(work, row.policy) for row in rows]
    shown = runs[:POLICIES_ON_A_TIMELINE]
    yield from tradeoff.pareto(rows[0], rows, lambda row: row.policy.name)
    yield from timeline.timelines(work, recorded, shown)
    yield from bars.freed_by_layer([row.policy.name for row in rows], _freed_by_layer(result))
    yield from bars.break_causes(
        {run.policy.name: by_cause(list_breaks(work, run.requests)) for run in shown}
    )
    yield from spreads.trigger_points(runs, recorded)
    yield from spreads.failure_streaks(shown)


def _answer(work: Workload, result: Sweep) -> str:
    first, best = result.rows[0].policy.name, result.best(None)
    lead = f"On {common.scope(work)},"
    if best is None or best.change is None:
        return f"{lead} nothing can be ranked, because `{first}` fails in every thread."
    if is_unpriced(best.simulated):
        return f"{lead} {common.NO_PRICE}"
    if best.change >= 0:
        return f"{lead} no policy that completes is cheaper than `{first}`."
    saving = text.percent(-best.change)
    unsure = ", but that could be luck" * bool(best.interval and best.interval[1] >= 0)
    return f"{lead} `{best.policy.name}` is cheapest: {saving} less than `{first}`{unsure}."
