"""The page of `analyze compare`."""

from collections.abc import Iterator

from analyzer.render import text
from analyzer.render.page import Block, Chart, Column, Page, Table, words
from analyzer.render.pages import common
from analyzer.render.pages.sweep import RESULT_COLUMNS, failure_notes, result_cells
from analyzer.results.common import Answer
from analyzer.results.sweep import PolicyComparison, PolicyRow, best_of, policies_frame

_DIFFERENCES = {
    "compactions": Column("compac-\ntions", text.difference(text.count)),
    "tokens_freed": Column("tokens\nfreed", text.difference(text.tokens)),
    "cache_breaks": Column("breaks", text.difference(text.count)),
    "needed_again": Column("needed\nagain", text.difference(text.count)),
}


def compare_page(answer: Answer[PolicyComparison]) -> Page:
    result, rows = answer.result, answer.result.rows
    blocks: list[Block] = [
        Table(
            "Simulated",
            (words("policy"), Column("tokens\nfreed", text.tokens), *RESULT_COLUMNS),
            [(row.name, row.simulated.tokens_freed, *result_cells(row)) for row in rows],
            common.NEEDED_AGAIN,
            charts=("pareto",),
        ).without_empty_columns(),
        _differences_table(rows),
        common.SUBSCRIPTION_UNITS * (result.plan != "api"),
        "\n".join(failure_notes(rows, result.left_out_of_ranking)),
        common.trust_lines(result.trust),
    ]
    return Page(
        "compare",
        _answer(answer),
        blocks,
        lambda: {"policies": policies_frame(rows)},
        lambda: _charts(result),
        result.trust.cautions,
    )


def _differences_table(rows: list[PolicyRow]) -> Table:
    def interval(ends: list[float] | None) -> str:
        return " to ".join(text.change(end, 0) for end in ends) if ends and any(ends) else "-"

    def cells(row: PolicyRow) -> tuple[object, ...]:
        cost = None if rows[0].simulated.is_unpriced else row.change_usd
        changes = (row.difference[name] for name in _DIFFERENCES)
        return row.name, *changes, cost if row.status == "ok" else row.status, row.interval

    cost = Column("cost", text.difference(text.dollars))
    return Table(
        f"Difference from {rows[0].name}",
        (words("policy"), *_DIFFERENCES.values(), cost, Column("90% interval", interval)),
        list(map(cells, rows[1:])),
        "The interval is from resampling the sessions." if rows[0].interval else "",
    ).without_empty_columns()


def _charts(result: PolicyComparison) -> Iterator[Chart]:
    from analyzer.render.charts import bars, spreads, timeline, tradeoff

    rows, first = result.rows, result.rows[0]
    yield from tradeoff.pareto(first.name, first.simulated, rows, lambda row: row.name)
    yield from bars.freed_by_layer({row.name: row.tokens_freed_by_layer for row in rows})
    if series := result.exhibits:
        yield from timeline.timelines(series.timelines)
        yield from bars.break_causes(series.break_causes)
        yield from spreads.trigger_points(series.trigger_points)
        yield from spreads.failure_streaks(series.failure_streaks)


def _answer(answer: Answer[PolicyComparison]) -> str:
    first, best = answer.result.rows[0].name, best_of(answer.result.rows)
    lead = f"On {common.scope(answer.inputs)},"
    if best is None or best.change is None:
        return f"{lead} nothing can be ranked, because `{first}` fails in every thread."
    if best.simulated.is_unpriced:
        return f"{lead} {common.NO_PRICE}"
    if best.change >= 0:
        return f"{lead} no policy that completes is cheaper than `{first}`."
    saving = text.percent(-best.change)
    unsure = ", but that could be luck" * bool(best.interval and best.interval[1] >= 0)
    return f"{lead} `{best.name}` is cheapest: {saving} less than `{first}`{unsure}."
