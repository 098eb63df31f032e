"""Parts that several commands' pages share."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from analyzer.render import text
from analyzer.render.page import Column, Table, words
from analyzer.results.common import CalibratedValue, Inputs, Trust

REPORT_ROWS = 200
NEEDED_AGAIN = "Needed again: later calls that went back to something that had been dropped."
NO_PRICE = "no model has a price, so there is no cost to rank by. See --models."
SUBSCRIPTION_UNITS = (
    "These costs are not dollars, but tokens as a subscription's limits weigh them."
)
FIXED_ACTIONS = "A replay holds the agent's actions fixed, and cannot see answer quality."


def table_of(
    title: str,
    frame: pl.DataFrame,
    columns: Mapping[str, Column],
    note: str = "",
    screen_rows: int | None = None,
    charts: Sequence[str] = (),
) -> Table:
    """`columns` go by the frame's names for them."""
    rows = frame.head(REPORT_ROWS)[list(columns)].rows()
    omitted = frame.height - len(rows)
    return Table(title, list(columns.values()), rows, note, screen_rows, omitted, charts)


def scope(inputs: Inputs | None) -> str:
    assert inputs
    sessions = text.plural(inputs.sessions, "session")
    return sessions if inputs.threads == 1 else f"{sessions} ({inputs.threads:,} threads)"


def trust_lines(trust: Trust) -> str:
    return f"Trust: {text.inert(trust.statement)}\n{FIXED_ACTIONS}"


def listed(names: Iterable[str], most: int = 3) -> str:
    every = [text.short_name(name) for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if every[most:] else "")


def calibration_table(values: Sequence[CalibratedValue], screen_rows: int | None = None) -> Table:
    def number(value: float) -> str:
        return f"{value:.2f}" if isinstance(value, float) else text.tokens(value)

    def sources(counts: Mapping[str, int]) -> str:
        return ", ".join(f"{source} {count}" for source, count in counts.items())

    columns = (
        words("value"),
        Column("median", number),
        Column("range", lambda ends: "-".join(map(number, ends)) if ends[0] != ends[1] else ""),
        words("learned from (threads)", sources),
    )
    rows = [(each.label, each.value, (each.low, each.high), each.sources) for each in values]
    return Table("Calibration (estimated, main threads)", columns, rows, screen_rows=screen_rows)


def causes_table(
    title: str, causes: pl.DataFrame, screen_rows: int | None = None, note: str = ""
) -> Table:
    columns = {
        "cause": words("cause"),
        "breaks": Column("breaks", text.count),
        "tokens_rewritten": Column("tokens rewritten", text.tokens),
        "cost_usd": Column("extra cost", text.dollars),
    }
    table = table_of(title, causes, columns, note, screen_rows, charts=("cache-breaks",))
    return table.without_empty_columns()
