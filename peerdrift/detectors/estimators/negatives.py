"""Made-up outliers, from which LUNAR learns what odd looks like."""

from collections.abc import Sequence

import numpy as np

from peerdrift.detectors.estimators.matrices import Matrix

UNIFORM_SHARE = {"uniform": 1.0, "subspace": 0.0, "mixed": 0.5}
PERTURBED_SHARE = 0.3  # of a row's columns, as in the paper


def make_negatives(
    normal: Matrix,
    count: int,
    kind: str,
    epsilon: float,
    box: Sequence[float],
    random: np.random.Generator,
) -> Matrix:
    """`box` and `epsilon` are in the paper's units, in which each column of `normal` runs from 0 to 1.

    A uniform negative lies anywhere in the box. A subspace negative is a normal row with Gaussian noise of
    size `epsilon` on some of its columns, so it lies close by and sharpens the boundary.
    """
    box_low, box_high = box
    low, width = normal.min(axis=0), normal.shape[1]
    span = normal.max(axis=0) - low
    span[span == 0] = 1  # a constant column can become odd too
    uniform = low + span * random.uniform(box_low, box_high, (int(count * UNIFORM_SHARE[kind]), width))
    origins = normal[random.integers(len(normal), size=count - len(uniform))]
    perturbed = random.random(origins.shape) < PERTURBED_SHARE
    untouched = np.flatnonzero(~perturbed.any(axis=1))  # these would be normal rows under the wrong label
    perturbed[untouched, random.integers(width, size=len(untouched))] = True
    return np.vstack([uniform, origins + perturbed * span * epsilon * random.standard_normal(origins.shape)])
