"""Many policies against one baseline: over a grid of settings, or as named."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from analyzer.errors import UsageError
from analyzer.experiment.comparison import Contest, hold_contest
from analyzer.experiment.groups import thread_labels
from analyzer.experiment.totals import Totals, as_totals, usd
from analyzer.experiment.workload import Workload
from analyzer.model import codes
from analyzer.model.catalog import STANDARD_WINDOW
from analyzer.model.grid import Grid
from analyzer.model.kinds import Value
from analyzer.model.policy import Policy, full_key, load_policy, nested
from analyzer.model.settings import SETTINGS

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
    interval: list[float] | None = None  # of `change`, at 90%; only in a comparison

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
    total: list[Row]  # where there are groups: the baseline and each policy, over them all

    def best(self, group: str | None) -> Row | None:
        rows = (*self.rows, *self.total)
        return next((row for row in rows if row.group == group and row.rank == 1), None)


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
    if by not in (None, *SPLITS):
        raise UsageError(f"A sweep can be split by {', '.join(SPLITS)}; not by {by!r}.")
    names, groups = _groups(work, by)
    if (size := len(names) * len(trials)) > ROW_LIMIT:
        raise UsageError(
            f"Split by {by}, this sweep has {size:,} rows; the limit is {ROW_LIMIT:,}."
        )
    policies, varied = zip(*trials, strict=True)
    contest = hold_contest(work, baseline, policies, groups)
    found = [_ranked(work, contest, varied, group, name) for group, name in enumerate(names)]
    return Sweep(
        grid.axes,
        today,
        [rows[0] for rows in found],
        [row for rows in found for row in rows[1:]],
        dict(impossible),
        _left_out(work, contest),
        contest,
        _ranked(work, contest.pooled(), varied) if by else [],
    )


def compare(work: Workload, policies: Sequence[Policy]) -> Sweep:
    """The first policy is the baseline."""
    for policy in policies:
        work.check(policy)
    by_session = hold_contest(work, policies[0], policies, _groups(work, "session")[1])
    contest = by_session.pooled()
    base, *rows = _ranked(work, contest, [{} for _ in policies])
    for number, row in enumerate(rows, 1):
        row.interval = None if row.change is None else by_session.interval(number)
    return Sweep({}, {}, [base], rows, {}, _left_out(work, contest), contest, [])


def named_apart(policies: Sequence[Policy]) -> list[Policy]:
    """Rows go by name, which must then tell their files and layers apart."""

    def name(policy: Policy) -> str:
        files = [str(policy.settings_path)] if policy.settings_path else []
        return "+".join([policy.name, *files, *(each.function.__name__ for each in policy.calls)])

    return [replace(each, name=name(each)) for each in policies]


def _ranked(
    work: Workload,
    contest: Contest,
    settings: Sequence[dict[str, Value]],
    group: int = 0,
    name: str | None = None,
) -> list[Row]:
    """One group's rows, with the baseline first."""
    threads = work.trace.threads["name"]
    rows = [
        _row(contest, number, group, name, each, threads)
        for number, each in enumerate([{}, *settings])
    ]
    ranked = [row for row in rows[1:] if row.change_usd is not None and not row.assumes]
    # Among equals, the later value is usually the larger window, which interferes least.
    ranked.reverse()
    ranked.sort(key=lambda row: (row.change_usd, row.simulated["compactions"]))
    for rank, row in enumerate(ranked, 1):
        row.rank = rank
    return rows


def _left_out(work: Workload, contest: Contest) -> list[str]:
    return work.trace.threads["name"].filter(contest.left_out).to_list()


def _row(
    contest: Contest,
    number: int,
    group: int,
    name: str | None,
    settings: dict[str, Value],
    threads: pl.Series,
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
    stated = (key for key in _ASSUMPTIONS if key in policy.values or key in baseline.values)
    return [key for key in stated if policy[key] != baseline[key]]


def _groups(work: Workload, by: str | None) -> tuple[list[str | None], NDArray[np.int64]]:
    """Their names, and each thread's place among those."""
    threads = work.trace.threads
    labels: Sequence[str | None] = thread_labels(threads, by) if by else [None] * threads.height
    numbers = {name: number for number, name in enumerate(sorted(set(labels), key=str))}
    return list(numbers), np.array([numbers[label] for label in labels])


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

    sections = nested(work.in_force(result.baselines[0].policy))

    def whole(policy: Policy) -> dict[str, Any]:
        own = {
            name: sections.get(name, {}) | values for name, values in nested(policy.values).items()
        }
        return {"name": policy.name, **sections, **own}

    rows = [
        (
            row.group,
            row.status,
            text(row.settings),
            text(whole(row.policy)),
            text(row.simulated),
        )
        for row in result.rows
    ]
    schema = dict.fromkeys(("group", "status", "settings", "policy", "totals"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")
