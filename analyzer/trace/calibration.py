"""Learns a quantity from a thread's own samples, then its project's, then the rest, then a default.

Each level's mean is pulled towards the level above it, so one odd sample cannot run away with it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

SOURCES = ("default", "rest", "project", "thread")
NOTHING, WHOLE_THREAD = -1, -2  # special values of `leave_out`, which is otherwise a step


class Sample(NamedTuple):
    thread: int
    step: int
    value: int


class Learned(NamedTuple):
    value: int
    source: str  # the nearest level that had a sample


class Scope(NamedTuple):
    """Whom a thread learns from: threads of the same agent, role and way of compacting."""

    kind: Hashable
    project: str
    usual: Mapping[str, int]  # the client's defaults, which replace each quantity's own


@dataclass(frozen=True)
class Quantity:
    name: str
    label: str
    default: int
    low: int
    high: int
    # The weight, in samples, of the level above: for other projects, the project and the thread.
    inertia: tuple[float, float, float] = (8, 2, 1)


class Learner:
    def __init__(self, quantity: Quantity, scopes: Sequence[Scope], samples: Iterable[Sample]):
        self.quantity, self.scopes = quantity, scopes
        self.samples: dict[int, int] = {}  # by step
        self._sums: dict[Hashable, list[int]] = defaultdict(lambda: [0, 0])
        for sample in samples:
            value = self.samples[sample.step] = min(max(sample.value, quantity.low), quantity.high)
            for level in self._levels(sample.thread):
                self._sums[level][0] += value
                self._sums[level][1] += 1

    def _levels(self, thread: int) -> tuple[Hashable, Hashable, Hashable]:
        scope = self.scopes[thread]
        return (scope.kind,), scope[:2], thread

    def learn(self, thread: int, leave_out: int = NOTHING) -> Learned:
        """The value for `thread`, as if its sample at step `leave_out` had not been seen."""
        sums = [self._sums[level] for level in self._levels(thread)]
        sums.append([self.samples[leave_out], 1] if leave_out in self.samples else [0, 0])
        if leave_out == WHOLE_THREAD:
            sums[-1] = sums[-2]
        value = float(self.scopes[thread].usual.get(self.quantity.name, self.quantity.default))
        source = SOURCES[0]
        for depth, inertia in enumerate(self.quantity.inertia):
            level, within = sums[depth], sums[depth + 1]
            total, count = level[0] - within[0], level[1] - within[1]
            if count:
                value, source = (total + inertia * value) / (count + inertia), SOURCES[depth + 1]
        return Learned(round(value), source)
