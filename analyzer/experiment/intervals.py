"""How much a figure depends on which sessions happened to be recorded."""

import numpy as np

RESAMPLES = 2_000
DRAWN_AT_ONCE = 1_000_000
LEAST_SESSIONS = 5  # with fewer, resampling says too little


def ratio_draws(top: np.ndarray, bottom: np.ndarray, seed: int = 0) -> np.ndarray:
    """The ratio of their sums, over seeded resamples."""
    generator = np.random.default_rng(seed)
    sizes = np.diff([*range(0, RESAMPLES, max(1, DRAWN_AT_ONCE // len(top))), RESAMPLES])
    draws = (generator.integers(len(top), size=(size, len(top))) for size in sizes)
    return np.concatenate([top[each].sum(1) / bottom[each].sum(1).clip(1) for each in draws])


def ends_of(draws: np.ndarray) -> list[float]:
    """A 90% interval."""
    return [round(float(end), 6) for end in np.percentile(draws, (5, 95))]
