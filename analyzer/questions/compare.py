"""Named policies side by side, against the first."""

from collections.abc import Sequence

from msgspec.structs import asdict

from analyzer.experiment.scenario import Scenario
from analyzer.experiment.simulation import simulate
from analyzer.experiment.workload import Workload
from analyzer.questions.ranking import Ranker
from analyzer.questions.series import recorded_streaks, run_series
from analyzer.questions.validation.trust import assess_comparison
from analyzer.results.sweep import PolicyComparison, PolicyRow


def compare_policies(
    work: Workload, scenarios: Sequence[Scenario], charts: bool = False
) -> PolicyComparison:
    for each in scenarios:
        work.check(each.policy)
    threads, names = work.trace.threads, scenarios[-1].policy.layer_names
    ranker = Ranker(work, scenarios[0], scenarios)
    found, ranking = ranker.found, ranker.of_all()
    first = asdict(ranking.baseline.simulated)
    rows = [
        PolicyRow(
            policy=work.described(found.scenarios[number].policy),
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
        for number, row in enumerate(ranking.rows, 1)
    ]
    runs = {each.policy.name: simulate(work, each) for each in scenarios if charts}
    return PolicyComparison(
        scenarios[0].prices.plan,
        ranking.baseline.unit,
        rows,
        ranking.jaggedness,
        max(recorded_streaks(work.trace.steps), default=0),
        threads["name"].filter(found.left_out).to_list(),
        assess_comparison(work, found),
        work.calibration,
        run_series(work, runs) if charts else None,
    )
