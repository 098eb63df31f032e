"""The page of `analyze usage`."""

from collections.abc import Iterator

import polars as pl

from analyzer.model.splits import PERIODS
from analyzer.render import text
from analyzer.render.page import Block, Chart, Column, Page, Table, words
from analyzer.render.pages.common import scope, table_of
from analyzer.results.common import Answer
from analyzer.results.usage import Usage

OVERVIEW_ROWS, SPLIT_ROWS, LIST_ROWS, CAUSES_SHOWN = 5, 31, 5, 3


def usage_page(answer: Answer[Usage]) -> Page:
    result, by = answer.result, answer.result.by
    frames = {
        name: value
        for name in result.__struct_fields__
        if isinstance(value := getattr(result, name), pl.DataFrame)
    }
    splits = {by: frames["rows"]} if by else {n[3:]: frames[n] for n in frames if n[:3] == "by_"}
    blocks: list[Block] = [
        _worth_changing(result),
        *(
            _split_table(each, rows, SPLIT_ROWS if by else OVERVIEW_ROWS)
            for each, rows in splits.items()
            if rows.height > (by is None)
        ),
        *_break_tables(result.cache_breaks),
        *_costliest_tables(result, LIST_ROWS if by else 0),
    ]
    return Page("usage", _answer(answer), blocks, lambda: frames, lambda: _charts(result))


def _answer(answer: Answer[Usage]) -> str:
    bill, sessions = answer.result, scope(answer.inputs)
    if not bill.total_usd:
        return f"No request in {sessions} has a price, so there is no bill to split."
    days = list(dict.fromkeys(bill.period))
    when = {0: "", 1: " on {}", 2: " from {} to {}"}[len(days)].format(*days)
    from_text = answer.inputs and answer.inputs.estimated_threads
    source = "estimated from text in part" if from_text else "recorded"
    unlogged = (
        f", but for an estimated {text.dollars(bill.estimated_usd)} of unlogged summary calls"
    )
    return (
        f"{sessions} cost {text.dollars(bill.total_usd)}{when}, at API prices "
        f"({source}{unlogged * bool(bill.estimated_usd)})."
    )


def _worth_changing(result: Usage) -> str:
    lines = [
        f"{number}. {text.inert(each.what)}: {text.dollars(each.cost_usd)}. {each.action}"
        for number, each in enumerate(result.worth_changing or [], 1)
    ]
    title = "Most worth changing (what each cost, estimated; they overlap, and a change saves "
    return "\n".join([f"{title}only part):", *lines]) if lines else ""


def _split_table(by: str, rows: pl.DataFrame, most: int) -> Table:
    """What does not fit is summed in one row, so that the table adds up."""
    rows = rows.reverse() if by in PERIODS else rows
    shown = most if rows.height > most + 1 else rows.height
    sums = {f"{rows.height - shown:,} more": rows[shown:]}
    sums |= {"total": rows} if most == SPLIT_ROWS else {}
    cells = rows.head(shown).rows() + [
        (label, part["cost_usd"].sum(), part["share"].sum())
        for label, part in sums.items()
        if part.height
    ]
    name = words(by, text.short_name if by == "session" else str)
    columns = name, Column("cost", text.dollars), Column("share", text.percent)
    chart = "context-by-content" if by == "content" else "cost-over-time"
    how = " (estimated: each is charged for every request that carried it)" * (by == "content")
    return Table(f"By {by}{how}", columns, cells, charts=[chart])


def _break_tables(causes: pl.DataFrame | None) -> Iterator[Table]:
    if causes is None:
        return
    cause = {"cause": words("cause")}
    sizes = {"breaks": Column("breaks", text.count), "cost_usd": Column("extra cost", text.dollars)}
    note = "\n".join(map(": ".join, causes.head(CAUSES_SHOWN)["cause", "remedy"].rows()))
    title = "Cache breaks (recorded; causes inferred)"
    yield table_of(title, causes, cause | sizes, note, CAUSES_SHOWN)
    yield table_of("Each cause's remedy", causes, cause | {"remedy": words("remedy")}, "", 0)


def _costliest_tables(result: Usage, screen_rows: int) -> Iterator[Table]:
    if result.results is None or result.files is None:
        return
    sized = {"tokens": Column("tokens", text.tokens), "cost_usd": Column("cost", text.dollars)}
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
            yield from usage.cost_over_time(series, result.total_usd)
        yield from usage.context_by_content(series)
