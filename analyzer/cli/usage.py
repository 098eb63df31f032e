"""`analyze usage`."""

from typing import Any

import click

from analyzer.cli import options

_SPLITS = (
    "content",
    "charge",
    "day",
    "week",
    "block",
    "model",
    "agent",
    "role",
    "project",
    "session",
    "person",
)


@click.command("usage")
@options.sources
@click.option("--by", type=click.Choice(_SPLITS), help="Give one split of the bill.")
@click.option("--timezone", metavar="NAME", help="Such as Europe/Paris.  [default: local]")
@options.selection
@options.output
def command(by: str | None, timezone: str | None, **shared: Any) -> None:
    """Where the tokens went, and what is most worth changing."""
    from analyzer.cli.invocation import Invocation
    from analyzer.questions.usage.bill import Bill
    from analyzer.questions.usage.periods import zone_named
    from analyzer.render.pages.usage import usage_page

    zone, run = zone_named(timezone), Invocation(**shared)
    run.show(usage_page(Bill(run.work, zone), by))
