"""Finds the choice to advise: near the cheapest, changing and compacting as little as it can.

It may not lose on any meter that applies, even if the agent reacts as live experiments show.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from analyzer.questions.tuning.space import KEEP, SESSIONS_FOR_A_WINDOW, Choice, Mask, Space
from analyzer.results.tuning import EXTRA_REQUESTS

NEAR_BEST = 0.02
# A setting is worth changing only if it saves this share of the whole.
WORTH_CHANGING = 0.005
Z_90 = 1.645
ROUNDS = 4

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Found:
    advised: Choice
    cheapest: Choice
    near_best: list[list[int]]  # by group: window options


def search(space: Space, threads: Mask) -> Found:
    """Choose on `threads` alone. It goes on from its own advice until that would stand."""
    searcher = _Searcher(space, threads)
    first = found = searcher.improve(space.as_is)
    for _ in range(ROUNDS):
        found = searcher.improve(start := found.advised)
        if found.advised == start:
            break
    return Found(found.advised, first.cheapest, found.near_best)


class _Searcher:
    def __init__(self, space: Space, threads: Mask) -> None:
        self.space, self.threads = space, threads
        reacted = space.spend * (1 + EXTRA_REQUESTS * space.compactions / space.requests.clip(1))
        # Each case that may apply, as a share of what the threads cost today. Recent use first.
        cases = np.concatenate([reacted * space.weight, reacted, space.spend]) * threads
        today = space.pick(cases, space.as_is).sum(axis=1).clip(1)
        self.cases: Floats = np.where(
            space.failed & threads, np.inf, cases / today[:, None, None, None]
        )
        self.sums = {
            role: self._by_group(self.cases, role) for role in (False, True)
        }  # by case, window, mix and group
        self.counts = {
            role: self._by_group(space.compactions * threads, role) for role in (False, True)
        }
        self.settable = [
            group.in_use
            and space.large_sessions(threads & (space.group == number)) >= SESSIONS_FOR_A_WINDOW
            for number, group in enumerate(space.groups)
        ]

    def _by_group(self, values: np.ndarray, role: bool) -> np.ndarray:
        space = self.space
        members = ((space.group == g) & (space.subagent == role) for g in range(len(space.groups)))
        return np.stack([values[..., each].sum(axis=-1) for each in members], axis=-1)

    def _with(self, sums: dict[bool, np.ndarray], knobs: tuple[int, ...]) -> np.ndarray:
        main, sub = (sums[role][..., self.space.mix(knobs, role), :] for role in (False, True))
        return np.asarray(main + sub)

    def _total(self, choice: Choice) -> Floats:
        """By case."""
        groups = np.arange(len(choice.windows))
        return np.asarray(
            self._with(self.sums, choice.knobs)[:, list(choice.windows), groups].sum(axis=1)
        )

    def _objective(self, cases: Floats) -> Floats:
        return np.asarray(cases[: len(self.space.meters)].mean(axis=0))

    def _curves(self, knobs: tuple[int, ...], start: Choice) -> Floats:
        """The objective by window and group; infinite where that would lose in some case."""
        cases = self._with(self.sums, knobs)
        kept = cases[:, list(start.windows), np.arange(len(start.windows))]
        allowed = np.logical_and((cases <= kept[:, None]).all(axis=0), self.settable)
        allowed[list(start.windows), np.arange(len(start.windows))] = True
        return np.where(allowed, self._objective(cases), np.inf)

    def _cheapest(self, knobs: tuple[int, ...], start: Choice) -> Choice:
        return Choice(tuple(self._curves(knobs, start).argmin(axis=0).tolist()), knobs)

    def improve(self, start: Choice) -> Found:
        today = self._total(start)
        every = (
            self._cheapest(knobs, start)
            for knobs in product(*(range(len(each)) for each in self.space.options))
        )
        safe = [each for each in every if (self._total(each) <= today).all()]
        best = cheapest = min(safe, key=lambda each: float(self._objective(self._total(each))))
        for knob in reversed(range(len(best.knobs))):
            knobs = (*best.knobs[:knob], start.knobs[knob], *best.knobs[knob + 1 :])
            if (simpler := self._cheapest(knobs, start)) in safe and not self._clearly_cheaper(
                best, simpler
            ):
                best = simpler
        curves, counts = self._curves(best.knobs, start), self._with(self.counts, best.knobs)
        near = [
            np.flatnonzero(curve <= curve.min() * (1 + NEAR_BEST)).tolist() for curve in curves.T
        ]
        windows = tuple(
            kept
            if kept in options
            else min(options, key=lambda option: (counts[option, group], option != KEEP))
            for group, (kept, options) in enumerate(zip(start.windows, near, strict=True))
        )
        mild = Choice(windows, best.knobs)
        return Found(mild if (self._total(mild) <= today).all() else best, cheapest, near)

    def _clearly_cheaper(self, choice: Choice, simpler: Choice) -> bool:
        """Whether it loses in no case, and on the user's own meter saves more than luck would."""
        space = self.space
        before, after = (space.pick(self.cases, each) for each in (simpler, choice))
        saved = np.bincount(space.session[self.threads], (before - after)[0, self.threads])
        noise = Z_90 * saved.std() * np.sqrt(len(saved))
        loses = ((before - after).sum(axis=1) < 0).any()
        return bool(not loses and saved.sum() > max(noise, WORTH_CHANGING * before[0].sum()))
