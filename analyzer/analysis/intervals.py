"""How much a figure depends on which sessions happened to be recorded."""

import numpy as np

RESAMPLES = 2_000
LEAST_SESSIONS = 5  # with fewer, resampling says too little


def ratio_draws(top: np.ndarray, bottom: np.ndarray, seed: int = 0) -> np.ndarray:
    """The ratio of their sums, over seeded resamples."""
    generator = np.random.default_rng(seed)
    draws = (generator.integers(len(top), size=len(top)) for _ in range(RESAMPLES))
    return np.array([top[draw].sum() / max(1, bottom[draw].sum()) for draw in draws])


def ends_of(draws: np.ndarray) -> list[float]:
    """A 90% interval."""
    return [round(float(end), 6) for end in np.percentile(draws, (5, 95))]
