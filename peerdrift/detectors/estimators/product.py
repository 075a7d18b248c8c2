"""A matrix product picks a few candidates for each row's nearest neighbours among many wide rows."""

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.estimators.exhaustive import LANES, MEASURED, least
from peerdrift.detectors.estimators.matrices import Matrix, bounded

PRODUCT_CELLS = 1 << 22  # at a time
SPARE = 4  # candidates beyond those wanted, since the rounding of a product may have misplaced a few


def candidates(rows: Matrix, reference: Matrix, count: int) -> tuple[Ints, Floats]:
    """Their indices, and for each row a bound below its squared distance to all the others.

    The product is never above a squared distance, whatever its rounding. Clipping only lowers it.
    """
    centre, precision = np.median(reference[:: len(reference) // LANES], axis=0), np.finfo(np.float32)
    left, right = (bounded(each - centre, np.float32) for each in (rows, reference))
    share = 1 - 4 * (rows.shape[1] + 4) * precision.eps
    own, theirs = (share * np.square(each).sum(axis=1) - np.sqrt(precision.tiny) for each in (left, right))
    left = np.column_stack([-2 * left, own, np.ones_like(own)])
    right = np.column_stack([right, np.ones_like(theirs), theirs])
    step = 1 + PRODUCT_CELLS // len(reference)
    parts = [
        least(left[start : start + step] @ right.T, MEASURED, count + SPARE)
        for start in range(0, len(rows), step)
    ]
    squares, found = map(np.vstack, zip(*parts, strict=True))
    return found, squares[:, -1]
