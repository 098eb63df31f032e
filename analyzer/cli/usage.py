"""`analyze usage`."""

from typing import Any

import click

from analyzer.cli import options
from analyzer.model.splits import USAGE_SPLITS


@click.command("usage")
@options.sources
@click.option("--by", type=click.Choice(USAGE_SPLITS), help="Give one split of the bill.")
@options.selection
@options.output
def command(by: str | None, **shared: Any) -> None:
    """Where the tokens went, and what is most worth changing."""
    from analyzer.cli.invocation import Invocation
    from analyzer.render.pages.usage import usage_page

    run = Invocation(**shared)
    answer = run.ask.usage(by)
    run.show(answer, usage_page(answer))
