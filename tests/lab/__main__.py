"""Record twins of each agent's newest release, and print the tables of docs/accuracy.md.

It exits with 1 if a figure misses its target, a run fails, or a log holds rows that its reader does
not know. It needs Linux on x86-64, npm, ip, unshare, python3 and libfaketime.
"""

import sys
from pathlib import Path

import click

from tests.lab import recording
from tests.lab.clients import CLIENTS
from tests.lab.report import Report
from tests.lab.runs import Run


def is_chosen(name, family, agents, only):
    if only:
        return name in only
    by_default = family.get("scored", True) and "version" not in family
    return by_default and family["agent"] in (agents or CLIENTS)


def record_family(folder, family, keep_requests, report):
    version = family.get("version") or recording.newest_version(family["agent"])
    for variant, plan in recording.plans_of(family, version).items():
        if not recording.is_recorded(plan, folder / variant):
            click.echo(f"Recording {folder.name}/{variant} on {plan['package']}", err=True)
            if not recording.record(plan, folder / variant, keep_requests):
                report.faults.append(f"The run in {folder / variant} came to no end.")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--agent", "agents", multiple=True, type=click.Choice(CLIENTS), help="Only this one.")
@click.option("--family", "only", multiple=True, help="Only this one, even if it is not scored.")
@click.option(
    "--families",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default=recording.FAMILIES,
    help="Another file of families.",
)
@click.option("--no-record", is_flag=True, help="Score whatever runs FOLDER holds.")
@click.option("--no-score", is_flag=True, help="Only record.")
@click.option("--requests", is_flag=True, help="Save each request, with the agent's own prompts.")
@click.option("-v", "--verbose", is_flag=True, help="Print every pair.")
def main(folder, agents, only, families, no_record, no_score, requests, verbose):
    report = Report(verbose)
    if no_record:
        runs = [Run(path.parent) for path in sorted(folder.glob("*/*/run.json"))]
        runs = [run for run in runs if is_chosen(run.family, run.about, agents, only)]
    else:
        known, runs = recording.read_families(families), []
        if unknown := set(only) - set(known):
            raise click.UsageError(f"{families} has no family {min(unknown)}")
        for name, family in known.items():
            if is_chosen(name, family, agents, only):
                record_family(folder / name, family, requests, report)
                places = (folder / name / variant for variant in family["variants"])
                runs += [Run(place) for place in places if (place / "run.json").exists()]
    if not runs:
        report.faults.append(f"{folder} holds no run to score.")
    if not no_score:
        report.add(runs)
    click.echo(report)
    sys.exit(bool(report.faults))


if __name__ == "__main__":
    main()
