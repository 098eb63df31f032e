"""The page of `analyze usage`."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from analyzer.model.plans import API, SUBSCRIPTION_READ_PERCENT, USD
from analyzer.model.splits import PERIODS
from analyzer.render import text
from analyzer.render.page import Block, Chart, Column, Format, Page, Table, words
from analyzer.render.pages.common import scope, table_of
from analyzer.render.pages.usage_parts import limit_lines, prefix_blocks, unused_part
from analyzer.results.common import Answer
from analyzer.results.usage import Usage

OVERVIEW_ROWS, SPLIT_ROWS, LIST_ROWS, CAUSES_SHOWN = 5, 31, 5, 3
OVERVIEW_LIMITS, BLOCK_LIMITS = 2, 5
TO_TUNE = "Next: `analyze tune` ranks the remedies, each with its simulated saving."
_SESSION_COLUMNS = {
    "date": words("date"),
    "project": words("project", text.folder_name),
    "model": words("model", lambda name: name.removeprefix("claude-")),
    "peak_context_tokens": Column("peak", text.tokens),
}


def usage_page(answer: Answer[Usage]) -> Page:
    result = answer.result
    frames = {
        name: value
        for name in result.__struct_fields__
        if isinstance(value := getattr(result, name), pl.DataFrame)
    }
    cost = Column("cost" if result.plan == API else "units", text.amount_in(_unit(result)))
    if result.by == "prefix":
        blocks = prefix_blocks(result, cost, SPLIT_ROWS)
    elif result.by:
        table = _split_table(result.by, frames["rows"], cost, SPLIT_ROWS)
        blocks = [table] * bool(frames["rows"].height)
        blocks += [limit_lines(result.limits or [], BLOCK_LIMITS)]
        blocks += _costliest_tables(result, cost, LIST_ROWS)
    else:
        blocks = _overview(result, frames, cost)
    next_step = TO_TUNE if result.by in (None, "content", "prefix") and result.total_usd else ""
    return Page(
        "usage", _answer(answer), blocks, lambda: frames, lambda: _charts(result), [], next_step
    )


def _unit(result: Usage) -> str:
    return USD if result.plan == API else result.plan


def _answer(answer: Answer[Usage]) -> str:
    bill, sessions = answer.result, scope(answer.inputs)
    if not bill.total_usd:
        return f"No request in {sessions} has a price, so there is no bill to split."
    days = list(dict.fromkeys(bill.period))
    when = {0: "", 1: " on {}", 2: " from {} to {}"}[len(days)].format(*days)
    from_text = answer.inputs and answer.inputs.estimated_threads
    source = "estimated from text in part" if from_text else "recorded"
    write = text.amount_in(_unit(bill))
    unlogged = f", but for an estimated {write(bill.estimated_usd)} of unlogged summary calls"
    how = f"({source}{unlogged * bool(bill.estimated_usd)})."
    if bill.plan == API:
        return f"{sessions} cost {write(bill.total_usd)}{when}, at API prices {how}"
    return (
        f"{sessions} used {write(bill.total_usd)} units{when} {how} A unit is an API dollar, but "
        f"with Claude's cache reads at {SUBSCRIPTION_READ_PERCENT}% of input and its writes as "
        "input, which is how users have measured its limits."
    )


def _overview(result: Usage, frames: dict[str, pl.DataFrame], cost: Column) -> list[Block]:
    splits = {name.removeprefix("by_"): frames[name] for name in frames if name.startswith("by_")}
    return [
        limit_lines(result.limits or [], OVERVIEW_LIMITS),
        *(
            _split_table(by, rows, cost, OVERVIEW_ROWS)
            for by, rows in splits.items()
            if rows.height > 1
        ),
        unused_part(frames["prefix"]),
        *_break_tables(frames["cache_breaks"], frames["changes"], cost),
        *_costliest_tables(result, cost, 0),
    ]


def _name_column(by: str) -> Column:
    write: Format = text.short_name if by == "session" else str
    return words(by, write)


def _split_table(by: str, rows: pl.DataFrame, cost: Column, most: int) -> Table:
    """What does not fit is summed in one row, so that the table adds up."""
    splits = by.split(",")
    if splits[0] in PERIODS:
        rows = rows.sort("group", descending=True, maintain_order=True)
    names = dict(zip(("group", "subgroup"), map(_name_column, splits), strict=False))
    details = _SESSION_COLUMNS if by == "session" else {}
    columns = names | details | {"cost_usd": cost, "share": Column("share", text.percent)}
    shown = most if rows.height > most + 1 else rows.height
    sums = {f"{rows.height - shown:,} more": rows[shown:]}
    sums |= {"total": rows} if most == SPLIT_ROWS else {}
    blanks = [""] * (len(columns) - 3)
    cells: list[tuple[Any, ...]] = rows.head(shown)[list(columns)].rows() + [
        (label, *blanks, part["cost_usd"].sum(), part["share"].sum())
        for label, part in sums.items()
        if part.height
    ]
    chart = "context-by-content" if by == "content" else "cost-over-time"
    estimated = "content" in splits or "prefix" in splits
    how = " (estimated: each is charged for every request that carried it)" * estimated
    return Table(f"By {' and '.join(splits)}{how}", list(columns.values()), cells, charts=[chart])


def _break_tables(causes: pl.DataFrame, changes: pl.DataFrame, cost: Column) -> Iterator[Table]:
    cause = {"cause": words("cause")}
    extra = cost._replace(header=f"extra {cost.header}")
    sizes = {"breaks": Column("breaks", text.count), "cost_usd": extra}
    title = "Cache breaks (recorded; causes inferred)"
    yield table_of(title, causes, cause | sizes, "", CAUSES_SHOWN)
    if changes.height:
        changed = {"what_changed": words("what changed")}
        title = "What changed just before a break (recorded)"
        yield table_of(title, changes, changed | sizes, "", CAUSES_SHOWN)
    yield table_of("Each cause's remedy", causes, cause | {"remedy": words("remedy")}, "", 0)


def _costliest_tables(result: Usage, cost: Column, screen_rows: int) -> Iterator[Table]:
    if result.results is None or result.files is None:
        return
    sized = {"tokens": Column("tokens", text.tokens), "cost_usd": cost}
    results = {
        "tool": words("tool"),
        "file": words("file", text.folder_name),
        "thread": words("thread", text.short_name),
    }
    files = {"file": words("file"), "results": Column("results", text.count)}
    yield table_of(
        "Costliest results (estimated)", result.results, results | sized, "", screen_rows
    )
    yield table_of("Costliest files (estimated)", result.files, files | sized, "", screen_rows)


def _charts(result: Usage) -> Iterator[Chart]:
    from analyzer.render.charts import usage

    if series := result.exhibits:
        if len(set(result.period)) > 1 and result.total_usd:
            yield from usage.cost_over_time(series, result.total_usd, _unit(result))
        yield from usage.context_by_content(series)
