"""The page of `analyze usage`."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import polars as pl

from analyzer.questions.usage.bill import Bill
from analyzer.questions.usage.levers import REMARKS, REMEDIES, levers
from analyzer.questions.usage.periods import PERIODS
from analyzer.render import text
from analyzer.render.page import Block, Chart, Page, Table
from analyzer.render.pages.common import Columns, scope, table_of

OVERVIEW_ROWS, SPLIT_ROWS, LIST_ROWS = 5, 31, 5


def usage_page(bill: Bill, by: str | None) -> Page:
    splits = {each: bill.split(each) for each in ([by] if by else ["content", "charge", "model"])}
    frames = {"rows": splits[by]} if by else {f"by_{each}": rows for each, rows in splits.items()}
    if by in (None, "content"):
        frames |= {"results": bill.costliest_results(), "files": bill.costliest_files()}
    blocks: list[Block] = [
        _split_table(each, rows, SPLIT_ROWS if by else OVERVIEW_ROWS)
        for each, rows in splits.items()
        if rows.height > (by is None)
    ]
    worth = [] if by else levers(bill)
    if worth:
        blocks.insert(
            0,
            "Most worth changing (what each cost, estimated; they overlap, and a change "
            "saves only part):\n"
            + "\n".join(
                f"{number}. {text.inert(each.what)}: {text.dollars(each.cost_usd)}. {each.action}"
                for number, each in enumerate(worth, 1)
            ),
        )
    if not by:
        remedy = pl.col("cause").replace_strict(REMEDIES | REMARKS, return_dtype=pl.String)
        frames["cache_breaks"] = bill.breaks.with_columns(remedy=remedy)
    blocks += _lists(frames, LIST_ROWS if by else 0)
    facts = {
        "by": by,
        "total_usd": bill.total_usd,
        "estimated_usd": bill.estimated_usd,
        "period": bill.period,
        **({} if by else {"worth_changing": list(map(asdict, worth))}),
    }
    return Page(
        "usage",
        _answer(bill),
        blocks,
        lambda: {**facts, **frames},
        lambda: frames,
        lambda: _charts(bill),
    )


def _answer(bill: Bill) -> str:
    if not bill.total_usd:
        return f"No request in {scope(bill.work)} has a price, so there is no bill to split."
    days = list(dict.fromkeys(bill.period))
    when = {0: "", 1: " on {}", 2: " from {} to {}"}[len(days)].format(*days)
    source = (
        "estimated from text in part" if bill.work.trace.threads["estimated"].any() else "recorded"
    )
    unlogged = (
        f", but for an estimated {text.dollars(bill.estimated_usd)} of unlogged summary calls"
    )
    return (
        f"{scope(bill.work)} cost {text.dollars(bill.total_usd)}{when}, at API prices "
        f"({source}{unlogged * bool(bill.estimated_usd)})."
    )


def _split_table(by: str, rows: pl.DataFrame, most: int) -> Table:
    """What does not fit is summed in one row, so that the table adds up."""
    rows = rows.reverse() if by in PERIODS else rows
    shown = most if rows.height > most + 1 else rows.height
    name = text.short_name if by == "session" else str
    lines = [(name(group), cost, share) for group, cost, share in rows.head(shown).rows()]
    sums = {f"{rows.height - shown:,} more": rows[shown:]}
    sums |= {"total": rows} if most == SPLIT_ROWS else {}
    lines += [
        (label, part["cost_usd"].sum(), part["share"].sum())
        for label, part in sums.items()
        if part.height
    ]
    cells = [[label, text.dollars(cost), text.percent(share)] for label, cost, share in lines]
    chart = "context-by-content" if by == "content" else "cost-over-time"
    how = " (estimated: each is charged for every request that carried it)" * (by == "content")
    return Table(f"By {by}{how}", (f"<{by}", "cost", "share"), cells, charts=[chart])


def _lists(frames: dict[str, pl.DataFrame], screen_rows: int) -> Iterator[Table]:
    sized: Columns = [("tokens", "tokens", text.tokens), ("cost", "cost_usd", text.dollars)]
    lists: dict[str, tuple[str, Columns]] = {
        "cache_breaks": (
            "Cache breaks (recorded; causes inferred)",
            [
                ("<cause", "cause", str),
                ("breaks", "breaks", text.count),
                ("extra cost", "cost_usd", text.dollars),
            ],
        ),
        "results": (
            "Costliest results (estimated)",
            [
                ("<tool", "tool", str),
                ("<file", "file", text.folder_name),
                ("<thread", "thread", text.short_name),
                *sized,
            ],
        ),
        "files": (
            "Costliest files (estimated)",
            [("<file", "file", str), ("results", "results", text.count), *sized],
        ),
    }
    for name, (title, columns) in lists.items():
        if name in frames and frames[name].height:
            table = table_of(title, frames[name], columns, screen_rows=screen_rows)
            if name == "cache_breaks":
                remedies = frames[name].head(3)["cause", "remedy"]
                note = "\n".join(f"{cause}: {remedy}" for cause, remedy in remedies.rows())
                yield replace(table, note=note, screen_rows=3)
                every: Columns = [("<cause", "cause", str), ("<remedy", "remedy", str)]
                table = table_of("Each cause's remedy", frames[name], every, screen_rows=0)
            yield table


def _charts(bill: Bill) -> Iterator[Chart]:
    from analyzer.render.charts import usage

    yield from usage.cost_over_time(bill)
    yield from usage.context_by_content(bill)
