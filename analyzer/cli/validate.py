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
    from analyzer.questions.validation.report import validate
    from analyzer.render.pages.validate import validate_page

    run = Invocation(**shared)
    chosen = run.policy(policy)
    run.show(validate_page(run.work, validate(run.work, chosen)))
