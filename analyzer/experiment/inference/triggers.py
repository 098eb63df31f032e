"""The trigger that was really in force, from where the client did and did not fire."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import median_low
from typing import NamedTuple

import polars as pl

from analyzer.model import codes
from analyzer.trace.calibration import Scope
from analyzer.trace.expressions import AFTER_COMPACTION

# How far the client's count may differ from our estimate of it.
COUNT_SLACK = 3_000
NEIGHBOURS = 10
_ROUND_WINDOWS = (100_000, 50_000, 10_000, 5_000, 1_000, 1)


class Segment(NamedTuple):
    """A thread's requests from one compaction to the next, or to its end."""

    thread: int
    first_step: int
    last_step: int
    time_ms: int
    usual: int  # the client's default trigger, or past the window if it has none
    headroom: int  # the window less the trigger
    passed: int  # the highest count at which the client did not fire
    fired: int | None  # the count at which it did fire
    refused: bool  # it ended in a compaction after a refusal


class Trigger(NamedTuple):
    tokens: int | None  # None where the client's default holds
    source: str


def segments_of(steps: pl.DataFrame) -> list[Segment]:
    """`steps` needs `client_count`, `checks`, the `usual` trigger and its `headroom`."""
    alike = pl.col("usual") == pl.col("usual").last()
    # Most failed attempts go unlogged, so a segment with one was over its trigger for a while.
    untried = pl.col("failures").sum() == 0
    rows = (
        steps.lazy()
        .filter(
            pl.col("is_request") | AFTER_COMPACTION | (pl.col("failures") > 0),
            pl.col("role") != codes.SUMMARY_CALL,
        )
        .with_columns(segment=(AFTER_COMPACTION.cum_sum() - AFTER_COMPACTION.cast(pl.UInt32)))
        .group_by("thread", "segment", maintain_order=True)
        .agg(
            first_step=pl.first("step"),
            last_step=pl.last("step"),
            time_ms=pl.last("time_ms"),
            usual=pl.last("usual"),
            headroom=pl.last("headroom"),
            passed=pl.col("client_count")
            .filter(
                ~AFTER_COMPACTION & alike & untried & (pl.col("parent") >= 0) & pl.col("checks")
            )
            .max()
            .fill_null(0),
            fired=pl.col("client_count").filter(pl.col("recorded_layer") == codes.AUTO).last(),
            refused=pl.last("recorded_layer") == codes.REACTIVE,
        )
    )
    return [Segment(*row) for row in rows.drop("segment").collect().rows()]


def trigger_shown_by(segments: Sequence[Segment]) -> int | None:
    """The trigger that explains `segments`, or None for the default. One must have fired."""
    latest = [each for each in segments if each.fired is not None][-1]
    alike = [each for each in segments if each.usual == latest.usual]
    counts = [each.fired for each in alike if each.fired is not None]
    passed, fired = max(each.passed for each in alike), min(counts)
    if passed < latest.usual <= fired:
        return None
    if passed >= fired + COUNT_SLACK:  # the setting changed on the way
        return median_low(counts) // 1_000 * 1_000
    if passed >= fired:
        return passed + 1
    # People choose round windows.
    headroom = latest.headroom
    triggers = ((fired + headroom) // unit * unit - headroom for unit in _ROUND_WINDOWS)
    return next(each for each in triggers if each > passed)


def _to_pass_on(segments: Sequence[Segment]) -> int | None:
    """The trigger to assume elsewhere. One within COUNT_SLACK of the default is the default."""
    trigger = trigger_shown_by(segments)
    return trigger if trigger and abs(trigger - segments[-1].usual) > COUNT_SLACK else None


class TriggerLearner:
    """Learns a thread's trigger from its own compactions, or else from the nearest thread's."""

    def __init__(self, segments: Sequence[Segment], scopes: Sequence[Scope]) -> None:
        self.scopes = scopes
        self.by_thread: dict[int, list[Segment]] = defaultdict(list)
        for segment in segments:
            self.by_thread[segment.thread].append(segment)
        self._witnesses: dict[Hashable, list[tuple[int, int, int]]] = defaultdict(list)
        for thread, own in self.by_thread.items():
            if fired := [each for each in own if each.fired is not None]:
                witness = fired[-1].time_ms, thread, _to_pass_on(own) or 0
                for _, level in self._levels(fired[-1]):
                    self._witnesses[level].append(witness)
        for witnesses in self._witnesses.values():
            witnesses.sort()

    def _levels(self, segment: Segment) -> tuple[tuple[str, Hashable], ...]:
        scope = self.scopes[segment.thread]
        return ("project", (scope[:2], segment.usual)), ("rest", (scope.kind, segment.usual))

    def in_force(self, thread: int) -> Trigger:
        own = self.by_thread.get(thread)
        if not own:
            return Trigger(None, "default")
        if any(each.fired is not None for each in own):
            return Trigger(trigger_shown_by(own), "thread")
        borrowed = self._borrowed(own[-1])
        contradicted = borrowed.tokens and borrowed.tokens <= max(each.passed for each in own)
        return Trigger(None, "default") if contradicted else borrowed

    def without(self, thread: int, index: int) -> Trigger:
        """The trigger for a thread's segment, as if that segment had not been seen."""
        own = self.by_thread[thread]
        near = own[max(0, index - NEIGHBOURS) : index] + own[index + 1 : index + 1 + NEIGHBOURS]
        near = [each for each in near if each.usual == own[index].usual]
        if any(each.fired is not None for each in near):
            return Trigger(_to_pass_on(near), "thread")
        return self._borrowed(own[index])

    def _borrowed(self, segment: Segment) -> Trigger:
        for source, level in self._levels(segment):
            witnesses = self._witnesses.get(level, [])
            at = bisect_left(witnesses, (segment.time_ms,))
            closest = witnesses[max(0, at - 2) : at + 2]
            near = [each for each in closest if each[1] != segment.thread]
            if near:
                _, _, trigger = min(near, key=lambda each: abs(each[0] - segment.time_ms))
                return Trigger(trigger or None, source)
        return Trigger(None, "default")
