"""`analyze replay`."""

from typing import Any

import click

from analyzer.cli import options


@click.command("replay")
@options.sources
@options.policy
@options.settings_file
@options.layers
@click.option("--at", metavar="N|ID", help="Show the context at request N, or at a message id.")
@options.selection
@options.output
def command(policy: str, at: str | None, **shared: Any) -> None:
    """What happened, and what a policy or each layer would do."""
    from analyzer.cli.invocation import Invocation

    run = Invocation(**shared)
    chosen = run.policy(policy)
    if at is None:
        from analyzer.questions.replay import replay
        from analyzer.render.pages.replay import replay_page

        run.show(replay_page(run.work, replay(run.work, chosen)))
    else:
        from analyzer.questions.inspection import inspect
        from analyzer.render.pages.inspection import inspection_page

        run.show(inspection_page(run.work, chosen, inspect(run.work, chosen, at)))
