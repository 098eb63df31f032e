"""`analyze compare`."""

from pathlib import Path
from typing import Any

import click

from analyzer.cli import options

USUAL = ("inferred", "claude-code", "all-layers")


@click.command("compare")
@options.sources
@click.option(
    "--policy",
    multiple=True,
    metavar="NAME|FILE",
    shell_complete=options.complete_policy,
    help=f"Give it once for each; the first is the baseline.  [default: {', '.join(USUAL)}]",
)
@click.option(
    "--settings",
    "files",
    type=options.FILE,
    multiple=True,
    help="An agent's own settings file. Give it once for each; each policy is tried with each.",
)
@options.changes
@options.selection
@options.output
def command(policy: tuple[str, ...], files: tuple[Path, ...], **shared: Any) -> None:
    """Presets, policy files and settings files, side by side."""
    from analyzer.analysis.sweep import compare, named_apart
    from analyzer.cli.invocation import Invocation
    from analyzer.reporting.pages.compare import compare_page

    run = Invocation(**shared)
    names = policy or (("inferred",) if files else USUAL)
    rows: list[tuple[str, Path | None]] = [
        (name, file) for name in names for file in files or [None]
    ]
    if not rows[1:] or (files and not policy):
        rows.insert(0, ("inferred", None))
    policies = named_apart([run.policy(*row) for row in rows])
    run.show(compare_page(run.work, compare(run.work, policies)))
