"""What the `prefix` settings take out of each thread's fixed prefix."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from analyzer.engine.prefix import DEFERRED, LISTING, PER_THREAD, SYSTEM_PART
from analyzer.model.kinds import MILLION
from analyzer.model.prefix import BEFORE_MESSAGES, SKILLS, selects
from analyzer.trace.build import Trace


class Prefixes:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    @cached_property
    def _distinct(self) -> list[tuple[str, str]]:
        return self.trace.prefix_parts["kind", "part"].unique().rows()

    def chosen(self, selectors: Sequence[str]) -> pl.Series:
        """For each row of the trace's parts, whether one of `selectors` names it."""
        names = [
            f"{kind}:{name}"
            for kind, name in self._distinct
            if any(selects(each, kind, name) for each in selectors)
        ]
        key = pl.format("{}:{}", "kind", "part")
        return self.trace.prefix_parts.select(key.is_in(names)).to_series()

    def removed(self, selectors: Sequence[str]) -> list[int]:
        """The list that `engine/prefix.py` reads. Shares, so that they follow a scaled prefix."""
        parts, chosen = self.trace.prefix_parts, self.chosen(selectors)
        left_out = parts["tokens"] * chosen
        with_deferred = left_out + parts["deferrable"] * ~chosen
        in_system = parts["kind"].is_in(BEFORE_MESSAGES)
        columns = {
            0: left_out,
            SYSTEM_PART: left_out * in_system,
            DEFERRED: with_deferred,
            DEFERRED + SYSTEM_PART: with_deferred * in_system,
            LISTING: left_out * (parts["kind"] == SKILLS),
        }
        tokens = np.zeros((self.trace.threads.height, PER_THREAD), np.int64)
        for place, column in columns.items():
            np.add.at(tokens[:, place], parts["thread"].to_numpy(), column.to_numpy())
        prefixes = self.trace.threads["prefix"].clip(1).to_numpy()[:, None]
        shares: list[int] = (-(-tokens.clip(0) * MILLION // prefixes)).ravel().tolist()
        return shares
