"""Quick ways to pick a few candidates for each row's nearest neighbours among many reference rows.

Each gives the candidates' indices, and for each row a bound below the squared distance to all the others.
"""

from math import sqrt

import numpy as np

from peerdrift.core.events import Floats, Ints
from peerdrift.detectors.estimators.exhaustive import LANES, MEASURED, Matrix, bounded, least

PRODUCT_CELLS = 1 << 22  # at a time
SPARE = 4  # candidates beyond those wanted, since the rounding of a product may have misplaced a few


def by_tree(rows: Matrix, reference: Matrix, count: int) -> tuple[Ints, Floats]:
    """For few columns."""
    from scipy.spatial import KDTree

    tree, precision = KDTree(reference, leafsize=24, balanced_tree=False), np.finfo(rows.dtype)
    # Rows that lie together take the same way through the tree, so they are asked for together.
    order = KDTree(rows, leafsize=64, balanced_tree=False, compact_nodes=False).indices
    distances, found = np.empty((len(rows), count + 1)), np.empty((len(rows), count + 1), np.int64)
    distances[order], found[order] = tree.query(rows[order], count + 1)
    return found[:, :-1], _kept_share(rows, precision) * distances[:, -1] ** 2 - sqrt(precision.tiny)


def by_product(rows: Matrix, reference: Matrix, count: int) -> tuple[Ints, Floats]:
    """For many columns. The product is never above a squared distance, and clipping only lowers it."""
    centre, precision = np.median(reference[:: len(reference) // LANES], axis=0), np.finfo(np.float32)
    left, right = (bounded(each - centre, np.float32) for each in (rows, reference))
    share = _kept_share(rows, precision)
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


def _kept_share(rows: Matrix, precision: "np.finfo[np.floating]") -> float:
    """Rounding cannot lower a sum of squares to this share of itself."""
    return float(1 - 4 * (rows.shape[1] + 4) * precision.eps)
