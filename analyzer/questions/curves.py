"""What a sweep's rows say along one setting at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from analyzer.experiment.smoothing import smoothed
from analyzer.model.kinds import Value
from analyzer.results.sweep import SweepRow, best_of

Axes = Mapping[str, Sequence[Value]]
LEAST_SMOOTHED, MOST_SMOOTHED = 4, 2_000  # values; the kernel holds every pair of them
SMALLEST_SIZE = 1_000  # an axis that reaches this is in tokens


def _sizes(values: Sequence[Value]) -> list[float]:
    """The values if all are numbers, and else none."""
    numbers = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
    return numbers if len(numbers) == len(values) else []


def _curves(rows: Sequence[SweepRow], key: str) -> list[list[SweepRow]]:
    """The sets of rows that differ only in `key`."""
    curves = defaultdict(list)
    for row in rows:
        curves[tuple(value for each, value in row.settings.items() if each != key)].append(row)
    return list(curves.values())


def axis_to_smooth(axes: Axes) -> str | None:
    """The axis with the most values, among those that are sizes in tokens."""
    lengths = {
        key: len(values)
        for key, values in axes.items()
        if LEAST_SMOOTHED <= len(values) <= MOST_SMOOTHED
        and max(_sizes(values), default=0) >= SMALLEST_SIZE
    }
    return max(lengths, key=lengths.__getitem__, default=None)


def smooth(rows: Sequence[SweepRow], key: str, by_trigger: bool) -> None:
    """Sets each row's `smoothed_change`. A buffer acts through the trigger, so goes by that."""
    for curve in _curves(rows, key):
        places = [row.trigger_tokens if by_trigger else row.settings[key] for row in curve]
        changes = np.array([row.change for row in curve], np.float64)
        if sizes := _sizes([each or 1 for each in places]):
            for row, change in zip(curve, smoothed(np.clip(sizes, 1, None), changes), strict=True):
                row.smoothed_change = None if row.change is None else round(float(change), 6)


def edges(rows: Sequence[SweepRow], axes: Axes) -> dict[str, str]:
    """The settings for which a value beyond those tried might be cheaper than the best row."""
    best, found = best_of(rows), {}
    if best is None or (best.change or 0) >= 0:
        return {}
    for key, values in axes.items():
        sizes, value = _sizes(values), best.settings[key]
        (curve,) = (each for each in _curves(rows, key) if any(row is best for row in each))
        levels_off = sum(row.change == best.change for row in curve) > 1
        if sizes[1:] and value and value in (min(sizes), max(sizes)) and not levels_off:
            found[key] = "lowest" if value == min(sizes) else "highest"
    return found


def without_effect(rows: Sequence[SweepRow], axes: Axes) -> list[str]:
    def is_flat(curves: list[list[SweepRow]]) -> bool:
        alike = all(row.simulated == curve[0].simulated for curve in curves for row in curve)
        return alike and len(curves) < len(rows)

    return [key for key in axes if is_flat(_curves(rows, key))]
