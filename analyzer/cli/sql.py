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
    from analyzer.questions.views import build_views
    from analyzer.render.exports import check_dates, to_csv
    from analyzer.render.pages.store import query_page, query_text
    from analyzer.store.query import check_query, run_query

    select, run = check_query(query), Invocation(**shared)
    rows = run_query(select, build_views(run.work, mentioned_in=query))
    check_dates(rows)
    run.show(query_page(query, rows), to_csv(rows) if as_csv else query_text(rows))
