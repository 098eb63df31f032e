"""Named policies side by side, against the first."""

from collections.abc import Sequence

from msgspec.structs import asdict

from analyzer.experiment.comparison import compare
from analyzer.experiment.groups import numbered_groups
from analyzer.experiment.scenario import Scenario
from analyzer.experiment.simulation import simulate
from analyzer.experiment.workload import Workload
from analyzer.questions.ranking import standings
from analyzer.questions.series import run_series
from analyzer.questions.validation.trust import assess_comparison
from analyzer.results.sweep import PolicyComparison, PolicyRow


def compare_policies(
    work: Workload, scenarios: Sequence[Scenario], charts: bool = False
) -> PolicyComparison:
    for each in scenarios:
        work.check(each.policy)
    threads, names = work.trace.threads, scenarios[-1].policy.layer_names
    _, sessions = numbered_groups(threads, "session")
    by_session = compare(work, scenarios[0], scenarios, groups=sessions)
    found = by_session.pooled()
    ranked = standings(found, threads["name"])
    first = asdict(ranked[0].simulated)
    rows = [
        PolicyRow(
            policy=work.described(found.scenarios[number].policy),
            interval=None if row.change is None else by_session.interval(number),
            difference={
                name: round(value - first[name], 10)
                for name, value in asdict(row.simulated).items()
            },
            tokens_freed_by_layer={
                name: int(tally["freed"])
                for name, tally in zip(names, found.tallies[number], strict=True)
                if tally["fired"]
            },
            **asdict(row),
        )
        for number, row in enumerate(ranked, 1)
    ]
    runs = {each.policy.name: simulate(work, each) for each in scenarios if charts}
    return PolicyComparison(
        scenarios[0].prices.plan,
        rows,
        threads["name"].filter(found.left_out).to_list(),
        assess_comparison(work, found),
        work.calibration,
        run_series(work, runs) if charts else None,
    )
