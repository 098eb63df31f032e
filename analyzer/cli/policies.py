"""`analyze policies`."""

from typing import Any

import click

from analyzer.cli import options


@click.command("policies")
@click.argument("name", required=False, shell_complete=options.complete_policy)
@options.output
def command(name: str | None, **shared: Any) -> None:
    """The presets and every setting, or one preset as a TOML file."""
    from analyzer.api.wiring import policies
    from analyzer.cli.invocation import Invocation
    from analyzer.render.pages.policies import policies_page

    run = Invocation(**shared)
    answer = policies(run.policy(name) if name else None)
    run.show(answer, policies_page(answer.result))
