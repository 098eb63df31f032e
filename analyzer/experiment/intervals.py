"""How much a figure depends on which sessions happened to be recorded."""

from functools import lru_cache

import numpy as np

RESAMPLES = 2_000
DRAWN_AT_ONCE = 1_000_000
LEAST_SESSIONS = 5  # with fewer, resampling says too little
PERCENTILES = (5, 95)


@lru_cache(maxsize=2)
def _resamples(sessions: int, seed: int) -> list[np.ndarray]:
    """How often each resample draws each session, in blocks of resamples."""
    generator, blocks = np.random.default_rng(seed), []
    for size in np.diff([*range(0, RESAMPLES, max(1, DRAWN_AT_ONCE // sessions)), RESAMPLES]):
        drawn = generator.integers(sessions, size=(size, sessions))
        numbered = drawn + sessions * np.arange(size)[:, None]  # by resample and session
        counts = np.bincount(numbered.ravel(), minlength=drawn.size)
        blocks.append(counts.reshape(size, sessions).astype(np.uint8))
    return blocks


def resampled_sums(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """Sums `values` over each resample of its last axis, the sessions. All rows draw alike."""
    exact = np.asarray(values, np.float64)  # exact for any bill below $900,000
    blocks = _resamples(exact.shape[-1], seed)
    sums = [exact @ each.T.astype(np.float64) for each in blocks]
    return np.concatenate(sums, axis=-1) if sums[1:] else sums[0]


def ratio_draws(top: np.ndarray, bottom: np.ndarray, seed: int = 0) -> np.ndarray:
    """sum(top) / sum(bottom) in each resample. `top` may have a row for each scenario."""
    draws = resampled_sums(top, seed)
    draws /= resampled_sums(bottom, seed).clip(1)
    return draws


def ends_of(draws: np.ndarray) -> list[float]:
    """The ends of the draws' 90% interval."""
    return [round(float(end), 6) for end in np.percentile(draws, PERCENTILES)]
