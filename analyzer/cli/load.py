"""`analyze load`."""

from typing import Any

import click

from analyzer.cli import options


@click.command("load")
@options.sources
@click.option("--person", metavar="NAME", help="Whose these are.  [default for a store: its name]")
@click.option("--anonymise", is_flag=True, help="Write a new store at --db, with hashes for names.")
@options.output
def command(anonymise: bool, **shared: Any) -> None:
    """Bring the lasting store up to date, or merge other stores.

    Each PATH is a transcript, a folder, or another person's store.
    """
    from analyzer.cli.invocation import Invocation
    from analyzer.render.pages.store import load_page
    from analyzer.store.database import default_store

    run = Invocation(**shared)
    target = run.db or default_store()
    if anonymise and not run.db:
        raise click.UsageError("--anonymise needs --db, the new store to write.")
    run.db, run.anonymised = (None, target) if anonymise else (target, None)
    run.show(load_page(run.history, target, named=bool(run.paths)))
