"""Parts that several commands' pages share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from analyzer.experiment.workload import Workload
from analyzer.model.policy import Policy, nested
from analyzer.questions.validation.trust import Trust
from analyzer.render import text
from analyzer.render.page import Table

Columns = Sequence[tuple[str, str, Callable[[Any], str]]]

REPORT_ROWS = 200
NEEDED_AGAIN = "Needed again: later calls that went back to something that had been dropped."
NO_PRICE = "no model has a price, so there is no cost to rank by. See --models."
FIXED_ACTIONS = "A replay holds the agent's actions fixed, and cannot see answer quality."


def table_of(
    title: str,
    frame: pl.DataFrame,
    columns: Columns,
    note: str = "",
    screen_rows: int | None = None,
    charts: Sequence[str] = (),
) -> Table:
    """`columns` are each a header, the frame's column and how to write it."""
    rows = [
        [write(row[name]) for _, name, write in columns]
        for row in frame.head(REPORT_ROWS).to_dicts()
    ]
    headers = [header for header, _, _ in columns]
    return Table(title, headers, rows, note, screen_rows, frame.height - len(rows), charts)


def scope(work: Workload) -> str:
    threads = work.trace.threads
    sessions = text.plural(threads["session"].n_unique(), "session")
    return (
        sessions if threads.height == 1 else f"{sessions} ({text.plural(threads.height, 'thread')})"
    )


def trust_lines(trust: Trust) -> str:
    return f"Trust: {text.inert(trust.statement)}\n{FIXED_ACTIONS}"


def listed(names: Iterable[str], most: int = 3) -> str:
    every = [text.short_name(name) for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if every[most:] else "")


def policy_json(work: Workload, policy: Policy) -> dict[str, Any]:
    return {"name": policy.name, **nested(work.in_force(policy))}


def shared_json(work: Workload, trust: Trust) -> dict[str, Any]:
    return {"trust": asdict(trust), "calibration": work.calibration}


def calibration_table(work: Workload, screen_rows: int | None = None) -> Table:
    def number(value: float) -> str:
        return f"{value:.2f}" if isinstance(value, float) else text.tokens(value)

    rows = [
        [
            row["label"],
            number(row["value"]),
            f"{number(row['low'])}-{number(row['high'])}" if row["low"] != row["high"] else "",
            ", ".join(f"{source} {count}" for source, count in row["sources"].items()),
        ]
        for row in work.calibration
    ]
    headers = ("<value", "median", "range", "<learned from (threads)")
    return Table("Calibration (estimated, main threads)", headers, rows, screen_rows=screen_rows)


def causes_table(
    title: str, causes: pl.DataFrame, screen_rows: int | None = None, note: str = ""
) -> Table:
    columns: Columns = [
        ("<cause", "cause", str),
        ("breaks", "breaks", text.count),
        ("tokens rewritten", "tokens_rewritten", text.tokens),
        ("extra cost", "cost_usd", text.dollars),
    ]
    table = table_of(title, causes, columns, note, screen_rows, charts=("cache-breaks",))
    return table.without_empty_columns()
