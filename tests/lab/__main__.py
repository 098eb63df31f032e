"""Record twins of each agent's newest release, and print the tables of docs/accuracy.md.

It exits with 1 if a figure misses its target, a run fails, or a log holds rows that its reader does
not know. It needs Linux on x86-64, npm, ip, unshare, python3 and libfaketime.
"""

import sys
from pathlib import Path

import click

from tests.lab import advice, recording
from tests.lab.clients import CLIENTS
from tests.lab.report import Report
from tests.lab.runs import Run


def is_chosen(name, family, agents, only):
    if only:
        return name in only
    by_default = family.get("scored", True) and not family.keys() & {"version", "job_lengths"}
    return by_default and family["agent"] in (agents or CLIENTS)


class Lab:
    def __init__(self, folder, keep_requests, report):
        self.folder, self.keep_requests, self.report = folder, keep_requests, report

    def runs_of(self, name, family):
        """Records those that the folder lacks."""
        version = family.get("version") or recording.newest_version(family["agent"])
        runs = []
        for variant, plan in recording.plans_of(family, version).items():
            place = self.folder / name / variant
            if not recording.is_recorded(plan, place):
                click.echo(f"Recording {name}/{variant} on {plan['package']}", err=True)
                recording.record(plan, place, self.keep_requests)
            if recording.is_recorded(plan, place):
                runs.append(Run(place))
            else:
                self.report.faults.append(f"The run in {place} came to no end.")
        return runs

    def check_advice(self, name, family):
        def runs_under(settings, model=family["model"]):
            jobs = enumerate(advice.jobs_of(family | {"model": model}, settings))
            return [run for n, job in jobs for run in self.runs_of(f"{name}-{model}-{n}", job)]

        before = runs_under({"default": {}})
        with self.report.noting_errors(name):
            settings, promised = advice.advised(before)
            self.report.add_advice(before, runs_under({"advised": settings}), promised)
            if later := family.get("later_model"):  # which the history lacks
                sides = (
                    runs_under(each, later) for each in ({"default": {}}, {"advised": settings})
                )
                self.report.add_advice(*sides, promised)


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
        lab, known, runs = Lab(folder, requests, report), recording.read_families(families), []
        if unknown := set(only) - set(known):
            raise click.UsageError(f"{families} has no family {min(unknown)}")
        for name, family in known.items():
            if is_chosen(name, family, agents, only):
                if "job_lengths" in family:
                    lab.check_advice(name, family)
                else:
                    runs += lab.runs_of(name, family)
    if not (runs or report.advice or report.faults):
        report.faults.append(f"{folder} holds no run to score.")
    if not no_score:
        report.add(runs)
    click.echo(report)
    sys.exit(bool(report.faults))


if __name__ == "__main__":
    main()
