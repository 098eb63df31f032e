"""How the results move over a grid of settings."""

from collections import Counter
from dataclasses import replace
from itertools import cycle
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import asdict

from analyzer.errors import UsageError
from analyzer.experiment.comparison import BASELINE, Comparison, compare
from analyzer.experiment.groups import numbered_groups
from analyzer.experiment.scenario import Scenario
from analyzer.experiment.totals import as_totals
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.model.catalog import STANDARD_WINDOW
from analyzer.model.grid import Grid
from analyzer.model.kinds import Value
from analyzer.model.policy import Policy, full_key, load_policy, nested
from analyzer.model.settings import SETTINGS
from analyzer.model.splits import SWEEP_SPLITS
from analyzer.questions.ranking import standings
from analyzer.questions.validation.trust import assess_comparison
from analyzer.results.sweep import (
    GroupBaseline,
    Impossible,
    Sweep,
    SweepExhibits,
    SweepRow,
    SweepTotal,
)

ROW_LIMIT = 200_000
DEFAULT_BUFFERS = "5k,13k,20k,30k,45k"
DEFAULT_WINDOWS, LONG_WINDOWS = "100k:200k:20k", "300k,400k,600k,1M"


def default_grid(work: Workload) -> Grid:
    long = (work.trace.steps["prompt"] > STANDARD_WINDOW).any()
    windows = f"{DEFAULT_WINDOWS},{LONG_WINDOWS}" if long else DEFAULT_WINDOWS
    return Grid({"window.tokens": windows, "auto.buffer_tokens": DEFAULT_BUFFERS})


def sweep(work: Workload, scenario: Scenario, grid: Grid | None, by: str | None) -> Sweep:
    policy, threads = scenario.policy, work.trace.threads
    base = policy if grid else policy.changed({"auto.enabled": True})
    grid = grid or default_grid(work)
    impossible: Counter[str] = Counter()
    trials = []
    for settings in grid:
        trial = base.changed(settings)
        if reason := work.resolver.conflict(trial):
            impossible[reason] += 1
        else:
            trials.append((trial, settings))
    if not trials:
        raise UsageError(f"Every combination is impossible: {'; '.join(impossible)}.")
    baseline = load_policy("inferred", policy.layers) if work.resolver.conflict(policy) else policy
    baseline = baseline.without_layers()
    today = {key: _today(work, baseline, full_key(key, policy.known)) for key in grid.axes}
    if by not in (None, *SWEEP_SPLITS):
        raise UsageError(f"A sweep can be split by {', '.join(SWEEP_SPLITS)}; not by {by!r}.")
    names, groups = numbered_groups(threads, by)
    if (size := len(names) * len(trials)) > ROW_LIMIT:
        raise UsageError(
            f"Split by {by}, this sweep has {size:,} rows; the limit is {ROW_LIMIT:,}."
        )
    work.check(baseline)
    scenarios = [replace(scenario, policy=trial) for trial, _ in trials]
    found = compare(work, replace(scenario, policy=baseline), scenarios, groups=groups)

    def rows(found: Comparison, group: int, name: str | None) -> list[SweepRow]:
        ranked = zip(trials, standings(found, threads["name"], group), strict=True)
        return [SweepRow(settings, name, **asdict(row)) for (_, settings), row in ranked]

    total = None
    if by:
        pooled = found.pooled()
        total = SweepTotal(as_totals(pooled.totals[BASELINE, 0]), rows(pooled, 0, None))
    return Sweep(
        plan=scenario.prices.plan,
        policy=work.described(baseline),
        today=today,
        baselines=[
            GroupBaseline(name, as_totals(found.totals[BASELINE, group]))
            for group, name in enumerate(names)
        ],
        rows=[row for group, name in enumerate(names) for row in rows(found, group, name)],
        total=total,
        impossible=[Impossible(*each) for each in impossible.items()],
        left_out_of_ranking=threads["name"].filter(found.left_out).to_list(),
        trust=assess_comparison(work, found),
        calibration=work.calibration,
        exhibits=SweepExhibits(grid.axes, baseline, [trial for trial, _ in trials]),
    )


def _today(work: Workload, baseline: Policy, key: str) -> Value:
    """Where threads differ, the value under which most tokens were sent."""
    steps = work.trace.steps
    if key not in SETTINGS:
        return "off"  # the baseline runs none of the user's layers
    if key == "cache.ttl" and baseline[key] == "recorded":
        hourly = steps.filter(pl.col("lifetime_ms") == codes.HOUR_MS)["prompt"].sum()
        return "1h" if 2 * hourly > steps["prompt"].sum() else "5m"
    weights: Counter[Value] = Counter()
    sent = steps.group_by(work.inference.steps["setup"]).agg(pl.sum("prompt"))
    for number, tokens in sent.sort("setup").rows():
        weights[work.resolver.values(baseline, number)[key]] += tokens
    value = weights.most_common(1)[0][0]
    if key == "window.tokens" and value == "none":
        return int(steps.select(pl.max("model_window")).item())  # the first that limits nothing
    return value


def stored_rows(result: Sweep) -> pl.DataFrame:
    """The rows as the store keeps them, each with its whole policy."""

    def text(value: object) -> str:
        return msgspec.json.encode(value).decode()

    def whole(policy: Policy) -> dict[str, Any]:
        stated = nested(policy.values).items()
        own = {name: result.policy.get(name, {}) | values for name, values in stated}
        return result.policy | own | {"name": policy.name}

    rows = [
        (row.group, row.status, text(row.settings), text(whole(policy)), text(row.simulated))
        for row, policy in zip(result.rows, cycle(result.exhibits.policies))
    ]
    schema = dict.fromkeys(("group", "status", "settings", "policy", "totals"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")
