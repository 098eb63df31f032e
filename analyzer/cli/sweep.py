"""`analyze sweep`."""

from pathlib import Path
from typing import Any

import click

from analyzer.cli import options
from analyzer.errors import InputError


@click.command("sweep")
@options.sources
@click.option(
    "--vary",
    multiple=True,
    metavar="KEY=VALUES",
    callback=options.pairs,
    shell_complete=options.complete_setting,
    help="Values are 5k,13k,20k or 5k:50k:5k.  [default: window against buffer]",
)
@click.option(
    "--by", type=click.Choice(["model", "project", "role", "person"]), help="Split the results."
)
@options.policy_or(None, "today; with --settings, inferred")
@options.settings_file
@options.layers
@options.scheduler
@options.selection
@options.output
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option(
    "--output", type=options.FILE, help="Also write the rows to a .csv, .parquet or .json file."
)
def command(
    policy: str | None,
    vary: dict[str, str],
    by: str | None,
    as_csv: bool,
    output: Path | None,
    **shared: Any,
) -> None:
    """How results move over a grid of settings."""
    from analyzer.cli import console
    from analyzer.cli.invocation import Invocation
    from analyzer.model.grid import Grid
    from analyzer.questions.sweep import rows_frame, stored_rows, sweep
    from analyzer.render import exports
    from analyzer.render.pages.sweep import sweep_page
    from analyzer.store.sweeps import save_sweep

    if output:
        exports.check_row_format(output)
    run = Invocation(**shared)
    chosen = run.policy(policy or ("inferred" if run.settings else "today"))
    grid = Grid(vary, chosen.known) if vary else None
    result = sweep(run.work, chosen, grid, by)
    printed = exports.to_csv(rows_frame(result.rows)) if as_csv else None
    run.show(sweep_page(run.work, result), printed, [row.policy for row in result.rows])
    if output:
        exports.write_rows(rows_frame(result.rows), output)
    if run.store:
        try:
            save_sweep(run.store, stored_rows(run.work, result), console.notify)
        except InputError as error:
            console.warn([f"This sweep was not saved. {error}"])
