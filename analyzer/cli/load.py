"""`analyze load`."""

from typing import Any

import click

from analyzer.cli import options


@click.command("load")
@options.sources
@click.option("--person", metavar="NAME", help="Whose these are.  [default for a store: its name]")
@click.option("--anonymise", is_flag=True, help="Write a new store at --db, with hashes for names.")
@options.output
def command(person: str | None, anonymise: bool, **shared: Any) -> None:
    """Bring the lasting store up to date, or merge other stores.

    Each PATH is a transcript, a folder, or another person's store.
    """
    from analyzer.cli.invocation import Invocation
    from analyzer.render.pages.store import load_page

    run = Invocation(**shared)
    if anonymise and not run.ask.db:
        raise click.UsageError("--anonymise needs --db, the new store to write.")
    answer = run.ask.load(person, anonymise)
    run.show(answer, load_page(answer.result))
