"""The pages of `analyze load` and `analyze sql`."""

import sys
from pathlib import Path

import polars as pl

from analyzer.errors import InputError
from analyzer.render import text
from analyzer.render.page import Block, Code, Page, Table
from analyzer.render.pages.common import REPORT_ROWS
from analyzer.render.terminal import render_table
from analyzer.store.history import History

SCREEN_ROWS = 1_000


def load_page(history: History, store: Path, named: bool) -> Page:
    if named and history.requests.is_empty():
        raise InputError(history.why_empty)
    counts = {
        "files": history.files,
        "files_read": history.files_read,
        "sessions": history.threads["session"].n_unique(),
        "requests": history.requests.filter(pl.col("key") != 0)["key"].n_unique(),
    }
    done = [f"Merged {text.plural(history.stores_merged, 'store')}."] * bool(history.stores_merged)
    if history.files_read or not done:
        done.append(f"Read {text.plural(history.files_read, 'new or changed file')}.")
    answer = (
        f"{' '.join(done)} The store holds "
        f"{text.plural(counts['requests'], 'request')} in "
        f"{text.plural(counts['sessions'], 'session')}{' from these paths' * named}."
    )
    return Page(
        "load",
        answer,
        [Code(str(store))],
        lambda: {"store": str(store), **counts},
        lambda: {"counts": pl.DataFrame([counts])},
    )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{round(value, 6):.12g}"
    return "" if value is None else str(value)


def _table(rows: pl.DataFrame, most: int) -> Table:
    headers = [
        f"{'' if kind.is_numeric() else '<'}{text.inert(name)}"
        for name, kind in rows.schema.items()
    ]
    cells = [list(map(_cell, row)) for row in rows.head(most).rows()]
    return Table("", headers, cells, omitted=rows.height - len(cells))


def query_text(rows: pl.DataFrame) -> str:
    """As wide as the values are: a query's author chose them."""
    return render_table(_table(rows, SCREEN_ROWS), sys.maxsize)


def query_page(query: str, rows: pl.DataFrame) -> Page:
    blocks: list[Block] = [Code(query), _table(rows, REPORT_ROWS)]
    return Page(
        "sql",
        text.plural(rows.height, "row"),
        blocks,
        lambda: {"rows": rows},
        lambda: {"rows": rows},
    )
