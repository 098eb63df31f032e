"""`analyze sql`."""

from typing import Any

import click

from analyzer.cli import options


@click.command("sql")
@click.argument("query")
@options.sources
@options.selection
@options.output
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def command(query: str, as_csv: bool, **shared: Any) -> None:
    """Query history, read-only.

    The views are sessions, requests, tool_results, compactions, cache_breaks and sweep_results.
    `analyze sql "DESCRIBE requests"` lists a view's columns.
    """
    from analyzer.cli.invocation import Invocation
    from analyzer.render.exports import check_dates, to_csv
    from analyzer.render.pages.store import query_page, query_text

    run = Invocation(**shared)
    answer = run.ask.sql(query)
    check_dates(rows := answer.result.rows)
    run.show(answer, query_page(query, rows), to_csv(rows) if as_csv else query_text(rows))
