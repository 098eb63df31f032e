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
@options.plan
@options.layers
@options.changes
@options.selection
@options.output
def command(policy: tuple[str, ...], files: tuple[Path, ...], plan: str, **shared: Any) -> None:
    """Presets, policy files and settings files, side by side."""
    from analyzer.cli.invocation import Invocation
    from analyzer.render.pages.compare import compare_page

    run = Invocation(**shared)
    changed = bool(files or run.layers)
    names = policy or (("inferred",) if changed else USUAL)
    policies = [run.policy(name, file) for name in names for file in files or (None,)]
    if not policies[1:] or (changed and not policy):
        policies.insert(0, run.policy("inferred").without_layers())
    answer = run.ask.compare([each.named_in_full() for each in policies], plan)
    run.show(answer, compare_page(answer))
