"""Turns policies into the engine's table of rules, with a column for each inferred profile."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from analyzer.errors import UsageError
from analyzer.policy.kinds import UNSET, ModelName, Requests, Tools, Value
from analyzer.policy.policy import Policy
from analyzer.policy.settings import DEFAULTS, SETTINGS, Rules
from analyzer.simulation.packing import message_keys
from analyzer.simulation.primitives import Table, blank_table
from analyzer.simulation.tariffs import Tariffs

Values = Mapping[str, Value]

_AUTOMATIC_LAYERS = ("auto", "reactive", "idle", "micro_size")
_BILLING_ONLY = ("analysis_tokens", "share_cache", "model", "retries", "failure_rate", "seed")
_RESHAPING = {key for key in SETTINGS if key.startswith(("summary.", "restore."))} - {
    f"summary.{name}" for name in (*_BILLING_ONLY, "seconds", "reread_tokens")
} | {"memory.enabled"}


def beneath(policy: Policy, profile: Values) -> Values:
    """What a thread's profile adds under the settings that `policy` states."""
    if policy["replay.mode"] == "rules":
        return {}
    if policy["replay.mode"] == "inferred":
        return profile
    return {**profile, **{f"{layer}.enabled": False for layer in _AUTOMATIC_LAYERS}}


class Encoder:
    def __init__(self, tools: Sequence[tuple[str, str]], tariffs: Tariffs) -> None:
        self.tools, self.tariffs = tools, tariffs
        self._lists = [0]
        self._codes: dict[tuple[str, Value], int] = {}

    @property
    def lists(self) -> NDArray[np.int64]:
        return np.array(self._lists, np.int64)

    def encode(self, policies: Sequence[Policy], profiles: Sequence[Values]) -> Table:
        table = blank_table(Rules, (len(policies), len(profiles)))
        by_mode: dict[Value, list[int]] = defaultdict(list)
        stated: dict[tuple[str, Value], list[int]] = defaultdict(list)
        for row, policy in enumerate(policies):
            by_mode[policy["replay.mode"]].append(row)
            for item in policy.values.items():
                stated[item].append(row)
        for key, value in DEFAULTS.items():
            self._set(table, key, value, ...)
        for rows in by_mode.values():
            for column, profile in enumerate(profiles):
                for key, value in beneath(policies[rows[0]], profile).items():
                    self._set(table, key, value, (rows, column))
        for (key, value), rows in stated.items():
            self._set(table, key, value, rows)
        table["manual_as_recorded"] = True
        for (key, value), rows in stated.items():
            if key in _RESHAPING:
                usual = np.array([profile.get(key, DEFAULTS[key]) == value for profile in profiles])
                table["manual_as_recorded"][rows] &= usual
        return table

    def _set(self, table: Table, key: str, value: Value, where: Any) -> None:
        if (key, value) not in self._codes:
            self._codes[key, value] = self._code(key, value)
        section, _, name = key.partition(".")
        table[section][name][where] = self._codes[key, value]

    def _code(self, key: str, value: Value) -> int:
        kind, start = SETTINGS[key].kind, len(self._lists)
        if isinstance(kind, ModelName):
            if value != "same" and not self.tariffs.catalog[str(value)].priced:
                raise UsageError(f"{key}: {value!r} has no price. Add it with --models FILE.")
            return UNSET if value == "same" else self.tariffs.current(str(value))
        if isinstance(kind, Tools) and isinstance(value, tuple):
            every = key == "result_cap.tools" and not value
            named = {name.lower() for name in value}
            self._lists += [
                every or not named.isdisjoint(map(str.lower, names)) for names in self.tools
            ]
            return start
        if isinstance(kind, Requests) and isinstance(value, tuple):
            ids = pl.Series(
                [name.encode(errors="replace").decode() for name in value], dtype=pl.String
            )
            keys = message_keys(ids)
            numbers = (
                int(n[:12]) if n.isdecimal() else k for n, k in zip(value, keys, strict=True)
            )
            self._lists += [*filter(None, numbers), 0]
            return start
        return kind.encode(value)
