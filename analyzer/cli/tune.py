"""`analyze tune`."""

from typing import Any

import click

from analyzer.cli import options


@click.command("tune")
@options.sources
@options.policy
@options.settings_file
@options.scheduler
@options.selection
@options.output
def command(policy: str, **shared: Any) -> None:
    """What to put in Claude Code's settings.json. Edits nothing."""
    from analyzer.analysis.tuning.advice import tune
    from analyzer.cli.invocation import Invocation
    from analyzer.reporting.pages.tune import tune_page

    run = Invocation(**shared)
    chosen = run.policy(policy)
    run.show(tune_page(run.work, chosen, tune(run.work, chosen)))
