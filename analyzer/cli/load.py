"""`analyze load`."""

from typing import Any

import click

from analyzer.cli import options


@click.command("load")
@options.sources
@click.option("--person", metavar="NAME", help="Whose these are.  [default for a store: its name]")
@options.output
def command(**shared: Any) -> None:
    """Bring the lasting store up to date, or merge other stores.

    Each PATH is a transcript, a folder, or another person's store.
    """
    from analyzer.cli.invocation import Invocation
    from analyzer.reporting.pages.store import load_page
    from analyzer.store.database import default_store

    run = Invocation(**shared)
    run.db = run.db or default_store()
    run.show(load_page(run.history, run.db, named=bool(run.paths)))
