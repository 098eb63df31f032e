"""Takes the luck out of a curve of cost against a setting.

Such a curve is jagged, since each session's cost jumps with where its last compaction happens to
fall. That says nothing of the next session, so a choice is made on the smoothed curve.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

BANDWIDTH = 0.15  # a value 15% away weighs about 60% as much


def smoothed(
    places: ArrayLike, values: ArrayLike, bandwidth: float = BANDWIDTH
) -> NDArray[np.float64]:
    """Smooths the last axis of `values`, by a Gaussian kernel over the logarithm of `places`.

    NaN marks a failure. It stays NaN, and does not affect its neighbours.
    """
    logarithms, known = np.log(np.asarray(places, np.float64)), ~np.isnan(values)
    kernel = np.exp(-0.5 * ((logarithms[:, None] - logarithms) / bandwidth) ** 2)
    sums = np.nan_to_num(values) @ kernel
    return np.where(known, sums / np.where(known, known @ kernel, 1), np.nan)
