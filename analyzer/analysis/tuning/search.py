"""Finds the choice to advise: near the cheapest, changing and compacting as little as it can."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from analyzer.analysis.tuning.space import IDLING, KEEP, LIFETIMES, Choice, Mask, Numbers, Space

NEAR_BEST = 0.02
# A setting is worth changing only if it saves this share of the whole.
WORTH_CHANGING = 0.005
Z_90 = 1.645
SESSIONS_TO_SET_A_WINDOW = 3
_FAILS = 2.0**80  # above any real cost


@dataclass(frozen=True)
class Curve:
    """One group's results for each window, with the other settings as advised."""

    spend: np.ndarray[tuple[int], np.dtype[np.float64]]  # infinite where a thread fails
    compactions: Numbers

    @property
    def near_best(self) -> Numbers:
        return np.flatnonzero(self.spend <= self.spend.min() * (1 + NEAR_BEST))


@dataclass(frozen=True)
class Found:
    advised: Choice
    cheapest: Choice
    curves: list[Curve]


def search(space: Space, threads: Mask) -> Found:
    """Choose on `threads` alone."""

    def by_group(values: np.ndarray, subagent: bool) -> np.ndarray:
        members = [
            threads & (space.group == g) & (space.subagent == subagent)
            for g in range(len(space.groups))
        ]
        return np.stack([values[..., each].sum(axis=-1) for each in members])

    priced = np.where(space.failed, _FAILS, space.spend)
    cost = by_group(priced, False), by_group(priced, True)
    count = (
        by_group(space.totals["compactions"], False),
        by_group(space.totals["compactions"], True),
    )
    windows = np.arange(len(space.windows))
    settable = np.array(
        [
            space.large_sessions(threads & (space.group == g)) >= SESSIONS_TO_SET_A_WINDOW
            for g in range(len(space.groups))
        ]
    )

    def by_window(sums: tuple[np.ndarray, np.ndarray], choice: Choice) -> np.ndarray:
        lowered = np.maximum(windows, choice.subagent_window)
        main = sums[0][:, :, choice.lifetime, choice.idling]
        return np.asarray(main + sums[1][:, lowered, choice.subagent_lifetime, KEEP])

    def allowed(choice: Choice) -> np.ndarray:
        return np.where(settable[:, None] | (windows == KEEP), by_window(cost, choice), _FAILS)

    def least(choice: Choice) -> float:
        return float(allowed(choice).min(axis=1).sum())

    def with_best_windows(choice: Choice) -> Choice:
        return replace(choice, windows=tuple(allowed(choice).argmin(axis=1).tolist()))

    enough_subagents = space.large_sessions(threads & space.subagent) >= SESSIONS_TO_SET_A_WINDOW
    options = product(
        windows.tolist() if enough_subagents else [KEEP],
        range(len(LIFETIMES)),
        range(len(LIFETIMES)),
        range(len(IDLING)),
    )
    best = min((Choice((), *option) for option in options), key=least)
    cheapest = with_best_windows(best)

    for setting in ("subagent_window", "subagent_lifetime", "idling", "lifetime"):
        simpler = replace(best, **{setting: KEEP})  # type: ignore[arg-type]
        if not _clearly_cheaper(
            space, threads, with_best_windows(best), with_best_windows(simpler)
        ):
            best = simpler
    curves = [
        Curve(np.where(spend >= _FAILS, np.inf, spend), compactions)
        for spend, compactions in zip(by_window(cost, best), by_window(count, best), strict=True)
    ]
    own = {group: _fewest_compactions(curves[group]) for group in np.flatnonzero(settable).tolist()}
    # Models with too few sessions of their own take the mildest window that was advised.
    mildest = min((window for window in own.values() if window != KEEP), default=KEEP)
    advised = tuple(
        own.get(group, mildest if np.isfinite(curve.spend[mildest]) else KEEP)
        for group, curve in enumerate(curves)
    )
    return Found(replace(best, windows=advised), cheapest, curves)


def _clearly_cheaper(space: Space, threads: Mask, choice: Choice, simpler: Choice) -> bool:
    """Whether the saving matters, and is more than the luck of a few sessions."""
    before, after = (space.spend[space.cells(each)][threads] for each in (simpler, choice))
    saved = np.bincount(space.session[threads], before - after)
    noise = Z_90 * saved.std() * np.sqrt(len(saved))
    return bool(saved.sum() > max(noise, WORTH_CHANGING * before.sum()))


def _fewest_compactions(curve: Curve) -> int:
    near = curve.near_best
    return KEEP if KEEP in near else int(near[curve.compactions[near].argmin()])
