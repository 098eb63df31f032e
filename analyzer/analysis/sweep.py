"""Many policies against one baseline: over a grid of settings, or as named."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from analyzer.analysis.groups import thread_labels
from analyzer.analysis.ranking import Contest, hold_contest
from analyzer.analysis.totals import Totals, as_totals, usd
from analyzer.analysis.workload import Workload
from analyzer.errors import UsageError
from analyzer.policy.catalog import STANDARD_WINDOW
from analyzer.policy.grid import Grid
from analyzer.policy.policy import Policy, full_key, load_policy, nested
from analyzer.policy.settings import SETTINGS
from analyzer.settings.kinds import Value
from analyzer.simulation import codes

SPLITS = ("model", "project", "role", "person")
ROW_LIMIT = 200_000
THREADS_LISTED = 20
_ASSUMPTIONS = [key for key, each in SETTINGS.items() if each.assumes]
DEFAULT_BUFFERS = "5k,13k,20k,30k,45k"
DEFAULT_WINDOWS, LONG_WINDOWS = "100k:200k:20k", "300k,400k,600k,1M"


@dataclass
class Row:
    """A policy's results in one group of threads."""

    policy: Policy
    settings: dict[str, Value]
    group: str | None
    simulated: Totals
    status: str  # "ok", or how it fails where the baseline does not: "blocks" or "thrashes"
    failing_threads: list[str]
    change_usd: float | None  # of cost plus overhead; None for a row that is never ranked
    change: float | None
    assumes: list[str]  # the settings in which it assumes otherwise than the baseline
    rank: int | None = None  # never by an assumption

    @property
    def spend_usd(self) -> float:
        return round(float(self.simulated["cost_usd"] + self.simulated["overhead_usd"]), 10)

    def as_json(self) -> dict[str, Any]:
        names = (
            "settings",
            "group",
            "status",
            "rank",
            "change_usd",
            "change",
            "failing_threads",
            "assumes",
            "simulated",
        )
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Sweep:
    axes: dict[str, list[Value]]
    today: dict[str, Value]  # each varied setting's value in the baseline
    baselines: list[Row]  # one for each group
    rows: list[Row]
    impossible: dict[str, int]  # combinations, by reason
    left_out: list[str]  # threads in which the baseline itself fails
    contest: Contest

    def best(self, group: str | None) -> Row | None:
        return next((row for row in self.rows if row.group == group and row.rank == 1), None)


def default_grid(work: Workload) -> Grid:
    long = (work.trace.steps["prompt"] > STANDARD_WINDOW).any()
    windows = f"{DEFAULT_WINDOWS},{LONG_WINDOWS}" if long else DEFAULT_WINDOWS
    return Grid({"window.tokens": windows, "auto.buffer_tokens": DEFAULT_BUFFERS})


def sweep(work: Workload, policy: Policy, grid: Grid | None, by: str | None) -> Sweep:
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
    return _hold(work, baseline, trials, by, grid.axes, today, dict(impossible))


def compare(work: Workload, policies: Sequence[Policy]) -> Sweep:
    """The first policy is the baseline."""
    for policy in policies:
        work.check(policy)
    return _hold(work, policies[0], [(policy, {}) for policy in policies], None, {}, {}, {})


def named_apart(policies: Sequence[Policy]) -> list[Policy]:
    """Rows go by name, which must then tell their files and layers apart."""

    def name(policy: Policy) -> str:
        files = [str(policy.file.path)] if policy.file and policy.file.path else []
        return "+".join([policy.name, *files, *(each.function.__name__ for each in policy.calls)])

    return [replace(each, name=name(each)) for each in policies]


def _hold(
    work: Workload,
    baseline: Policy,
    trials: list[tuple[Policy, dict[str, Value]]],
    by: str | None,
    axes: dict[str, list[Value]],
    today: dict[str, Value],
    impossible: dict[str, int],
) -> Sweep:
    labels = _labels(work, by)
    names = sorted(set(labels), key=str)
    if (size := len(names) * len(trials)) > ROW_LIMIT:
        raise UsageError(
            f"Split by {by}, this sweep has {size:,} rows; the limit is {ROW_LIMIT:,}."
        )
    numbers = {name: number for number, name in enumerate(names)}
    groups = np.array([numbers[label] for label in labels])
    contest = hold_contest(work, baseline, [trial for trial, _ in trials], groups)
    threads = work.trace.threads["name"].to_list()
    baselines, rows = [], []
    for group, name in enumerate(names):
        found = [
            _row(contest, number, group, name, settings, threads)
            for number, settings in enumerate([{}, *(settings for _, settings in trials)])
        ]
        ranked = [row for row in found[1:] if row.change_usd is not None and not row.assumes]
        # Among equals, the later value is usually the larger window, which interferes least.
        ranked.reverse()
        ranked.sort(key=lambda row: (row.change_usd, row.simulated["compactions"]))
        for rank, row in enumerate(ranked, 1):
            row.rank = rank
        baselines.append(found[0])
        rows += found[1:]
    left_out = [threads[thread] for thread in np.flatnonzero(contest.left_out)]
    return Sweep(axes, today, baselines, rows, impossible, left_out, contest)


def _row(
    contest: Contest,
    number: int,
    group: int,
    name: str | None,
    settings: dict[str, Value],
    threads: list[str],
) -> Row:
    totals, base = contest.totals[number, group], contest.totals[0, group]
    failing = contest.failing_threads(number, group)
    status = "ok"
    if failing:
        status = "thrashes" if totals["thrashing_threads"] > base["thrashing_threads"] else "blocks"
    ranked = not failing and group in contest.ranked_groups
    change = contest.change(number, group)
    return Row(
        contest.policies[number],
        settings,
        name,
        as_totals(totals),
        status,
        [threads[thread] for thread in failing[:THREADS_LISTED]],
        usd(change) if ranked else None,
        change / max(1, int(contest.ranked_spend[0, group])) if ranked else None,
        _assumed(contest.policies[number], contest.policies[0]),
    )


def _assumed(policy: Policy, baseline: Policy) -> list[str]:
    return [key for key in _ASSUMPTIONS if policy[key] != baseline[key]]


def _labels(work: Workload, by: str | None) -> list[str | None]:
    threads = work.trace.threads
    if by is None:
        return [None] * threads.height
    if by not in SPLITS:
        raise UsageError(f"A sweep can be split by {', '.join(SPLITS)}; not by {by!r}.")
    return list(thread_labels(threads, by))


def _today(work: Workload, baseline: Policy, key: str) -> Value:
    """Where threads differ, the value under which most tokens were sent."""
    steps = work.trace.steps
    if key not in SETTINGS:
        return "off"  # the baseline runs none of the user's layers
    if key == "cache.ttl" and baseline[key] == "recorded":
        hourly = steps.filter(pl.col("lifetime_ms") == codes.HOUR_MS)["prompt"].sum()
        return "1h" if 2 * hourly > steps["prompt"].sum() else "5m"
    weights: Counter[Value] = Counter()
    sent = steps.group_by(work.inference.steps["situation"]).agg(pl.sum("prompt"))
    for number, tokens in sent.sort("situation").rows():
        weights[work.resolver.values(baseline, number)[key]] += tokens
    value = weights.most_common(1)[0][0]
    if key == "window.tokens" and value == "none":
        return int(steps.select(pl.max("model_window")).item())  # the first that limits nothing
    return value


def rows_frame(rows: Sequence[Row], named: bool = False) -> pl.DataFrame:
    """Flat, for CSV, Parquet and the API. A column that mixes kinds of value holds text."""
    columns: dict[str, list[Any]] = {"policy": [row.policy.name for row in rows]} if named else {}
    if rows[0].group is not None:
        columns["group"] = [row.group for row in rows]
    for key in rows[0].settings:
        values = [row.settings[key] for row in rows]
        plain = len(set(map(type, values))) == 1 and not isinstance(values[0], tuple)
        columns[key] = (
            values if plain else ["+".join(v) if isinstance(v, tuple) else str(v) for v in values]
        )
    for name in ("status", "rank", "change_usd", "change"):
        columns[name] = [getattr(row, name) for row in rows]
    columns |= {name: [row.simulated[name] for row in rows] for name in rows[0].simulated}
    kinds = {"rank": pl.Int64, "change_usd": pl.Float64, "change": pl.Float64}
    return pl.DataFrame(columns, schema_overrides=kinds)


def stored_rows(work: Workload, result: Sweep) -> pl.DataFrame:
    def text(value: Mapping[str, Any]) -> str:
        return msgspec.json.encode(value).decode()

    in_force = work.in_force(result.baselines[0].policy)
    rows = [
        (
            row.group,
            row.status,
            text(row.settings),
            text({"name": row.policy.name, **nested({**in_force, **row.policy.values})}),
            text(row.simulated),
        )
        for row in result.rows
    ]
    schema = dict.fromkeys(("group", "status", "settings", "policy", "totals"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")
