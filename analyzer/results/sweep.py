"""The results of `analyze sweep` and `analyze compare`."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import polars as pl
from msgspec import Struct

from analyzer.model.kinds import Value
from analyzer.model.policy import Policy
from analyzer.results.common import CalibratedValue, PolicyInForce, Totals, Trust
from analyzer.results.series import RunSeries


class Standing(Struct, kw_only=True):
    """How a policy fares against the baseline."""

    status: str  # "ok", or how it fails where the baseline does not: "blocks" or "thrashes"
    rank: int | None  # None if it fails, or if it rests on other assumptions
    change_usd: float | None  # of cost plus overhead; None if it fails
    change: float | None
    failing_threads: list[str]
    assumes: list[str]  # the settings in which it assumes otherwise than the baseline
    simulated: Totals


StandingT = TypeVar("StandingT", bound=Standing)


class SweepRow(Standing):
    settings: dict[str, Value]
    group: str | None


class GroupBaseline(Struct, frozen=True):
    group: str | None
    simulated: Totals


class SweepTotal(Struct, frozen=True):
    """A split sweep's groups, taken together."""

    baseline: Totals
    rows: list[SweepRow]


class Impossible(Struct, frozen=True):
    reason: str
    combinations: int


class SweepExhibits(Struct, frozen=True):
    axes: dict[str, list[Value]]
    baseline: Policy
    policies: list[Policy]  # in the order of each group's rows


class SweepGroup(NamedTuple):
    name: str | None  # None for all threads together
    baseline: Totals
    rows: list[SweepRow]


class Sweep(Struct, frozen=True):
    plan: str
    policy: PolicyInForce
    today: dict[str, Value]  # each varied setting's value in the baseline
    baselines: list[GroupBaseline]
    rows: list[SweepRow]
    total: SweepTotal | None
    impossible: list[Impossible]
    left_out_of_ranking: list[str]  # threads in which the baseline itself fails
    trust: Trust
    calibration: list[CalibratedValue]
    exhibits: SweepExhibits

    def whole(self) -> SweepGroup:
        if self.total:
            return SweepGroup(None, self.total.baseline, self.total.rows)
        return SweepGroup(None, self.baselines[0].simulated, self.rows)

    def groups(self) -> list[SweepGroup]:
        """Costliest first. There are none unless the sweep was split."""
        size = len(self.exhibits.policies)
        found = (
            SweepGroup(each.group, each.simulated, self.rows[number * size : (number + 1) * size])
            for number, each in enumerate(self.baselines if self.total else [])
        )
        return sorted(found, key=lambda group: -group.baseline.spend_usd)


class PolicyRow(Standing):
    policy: PolicyInForce
    interval: list[float] | None  # of `change`, at 90%
    difference: dict[str, float]  # of each total, from the first row's
    tokens_freed_by_layer: dict[str, int]

    @property
    def name(self) -> str:
        return str(self.policy["name"])


class PolicyComparison(Struct, frozen=True):
    plan: str
    rows: list[PolicyRow]
    left_out_of_ranking: list[str]
    trust: Trust
    calibration: list[CalibratedValue]
    exhibits: RunSeries | None


def best_of(rows: Sequence[StandingT]) -> StandingT | None:
    return next((row for row in rows if row.rank == 1), None)


def sweep_frame(rows: Sequence[SweepRow]) -> pl.DataFrame:
    """Flat, for CSV, Parquet and the API. A column that mixes kinds of value holds text."""
    columns: dict[str, list[Any]] = {}
    if rows[0].group is not None:
        columns["group"] = [row.group for row in rows]
    for key in rows[0].settings:
        values = [row.settings[key] for row in rows]
        plain = len(set(map(type, values))) == 1 and not isinstance(values[0], tuple)
        columns[key] = (
            values if plain else ["+".join(v) if isinstance(v, tuple) else str(v) for v in values]
        )
    return _frame(columns, rows)


def policies_frame(rows: Sequence[PolicyRow]) -> pl.DataFrame:
    return _frame({"policy": [row.name for row in rows]}, rows)


def _frame(columns: dict[str, list[Any]], rows: Sequence[Standing]) -> pl.DataFrame:
    kinds = {"status": pl.String, "rank": pl.Int64, "change_usd": pl.Float64, "change": pl.Float64}
    columns |= {name: [getattr(row, name) for row in rows] for name in kinds}
    for name in Totals.__struct_fields__:
        columns[name] = [getattr(row.simulated, name) for row in rows]
    return pl.DataFrame(columns, schema_overrides=kinds)
