"""`analyze validate`."""

from typing import Any

import click

from analyzer.cli import options


@click.command("validate")
@options.sources
@options.policy
@options.selection
@options.output
def command(policy: str, **shared: Any) -> None:
    """How well the simulation predicts these recordings."""
    from analyzer.cli.invocation import Invocation
    from analyzer.render.pages.validate import validate_page

    run = Invocation(**shared)
    answer = run.ask.validate(run.policy(policy))
    run.show(answer, validate_page(answer))
