"""`analyze compare`."""

from typing import Any

import click

from analyzer.cli import options

USUAL = ("inferred", "claude-code", "all-layers")


@click.command("compare")
@options.sources
@click.option(
    "--policy",
    multiple=True,
    default=USUAL,
    metavar="NAME|FILE",
    shell_complete=options.complete_policy,
    help=f"Give it once for each; the first is the baseline.  [default: {', '.join(USUAL)}]",
)
@options.changes
@options.selection
@options.output
def command(policy: tuple[str, ...], **shared: Any) -> None:
    """Presets and policy files, side by side."""
    from analyzer.analysis.sweep import compare
    from analyzer.cli.invocation import Invocation
    from analyzer.reporting.pages.compare import compare_page

    run = Invocation(**shared)
    policies = [run.policy(name) for name in (policy if policy[1:] else ("inferred", *policy))]
    run.show(compare_page(run.work, compare(run.work, policies)))
