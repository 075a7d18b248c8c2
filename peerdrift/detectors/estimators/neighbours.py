"""Exact nearest neighbours. A row's result never depends on the rest of its batch.

Among many reference rows, a tree or a matrix product picks candidates, and the kernel of the exhaustive
search measures them.
"""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from peerdrift.core.arrays import Ints
from peerdrift.detectors.estimators import product
from peerdrift.detectors.estimators.exhaustive import LANES, NO_SKIP, least, measure_all, sort_candidates
from peerdrift.detectors.estimators.matrices import Matrix, bounded

if TYPE_CHECKING:
    from scipy.spatial import KDTree

NOBODY = -1  # in `skip`: this row is not one of the reference rows
MANY_ROWS, MANY_REFERENCE_ROWS = 256, 4096  # from which candidates repay their preparation
NARROW, WIDE = 6, 24  # columns: a tree helps up to the one, and a product from the other


class Nearest(NamedTuple):
    """A line for each row, nearest first. Of equally near reference rows the earliest comes first.

    A tree takes any of those that tie for the last place, but always the same ones.
    """

    distances: Matrix
    indices: Ints


class Neighbours:
    """Euclidean search among fixed reference rows, in their precision. float32 is about twice as fast.

    >>> Neighbours(np.array([[0.0], [1.0], [5.0]])).search(np.array([[4.0]]), k=2)
    Nearest(distances=array([[1., 3.]]), indices=array([[2, 1]]))
    """

    def __init__(self, reference: Matrix) -> None:
        self._precision = np.float32 if reference.dtype == np.float32 else np.float64
        self._columns = bounded(reference.T, self._precision)
        self._width, self._count = self._columns.shape

    def __len__(self) -> int:
        return int(self._count)

    @property
    def reference(self) -> Matrix:
        return self._columns.T

    def search(self, rows: Matrix, k: int, skip: Ints | None = None) -> Nearest:
        """`skip` gives, for each row, the reference row to leave out because it is that row, or NOBODY."""
        available = self._count - (skip is not None)
        if not 1 <= k <= available:
            raise ValueError(f"cannot find {k} neighbours among {available} reference rows")
        if skip is not None and (len(skip) != len(rows) or np.any(np.greater_equal(skip, self._count))):
            raise ValueError("skip must name one reference row, or NOBODY, for each row")
        rows, skip = self._prepared(rows), NO_SKIP if skip is None else np.array(skip, np.int64)
        is_large = self._count >= max(MANY_REFERENCE_ROWS, LANES * k)
        if is_large and self._width <= NARROW:
            _, found = self._tree.query(rows, range(1, k + bool(len(skip)) + 1))
            squares, indices = self._sorted(rows, found, k, skip)
        elif is_large and self._width >= WIDE and len(rows) >= MANY_ROWS:
            squares, indices = self._by_product(rows, k, skip)
        else:
            squares, indices = least(rows, self._columns, k, skip)
        return Nearest(np.sqrt(squares, squares), indices)

    def distances(self, rows: Matrix, k: int) -> Matrix:
        return self.search(rows, k).distances

    def among_themselves(self, k: int) -> Nearest:
        """Each reference row's neighbours among the others."""
        return self.search(self.reference, k, np.arange(len(self)))

    def squares(self, rows: Matrix) -> Matrix:
        """The squared distance from each row to every reference row."""
        squares = np.empty((len(rows), len(self)), self._precision)
        measure_all(self._prepared(rows), self._columns, squares)
        return squares

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self.reference, leafsize=24, balanced_tree=False)

    def _by_product(self, rows: Matrix, k: int, skip: Ints) -> tuple[Matrix, Ints]:
        """A product's last bits change with the batch, so a row for which they might matter is redone."""
        found, others = product.candidates(rows, np.ascontiguousarray(self.reference), k + bool(len(skip)))
        squares, found = self._sorted(rows, found, k, skip)
        unsure = np.flatnonzero(squares[:, -1] >= others)
        skip = skip[unsure] if len(skip) else NO_SKIP
        squares[unsure], found[unsure] = least(rows[unsure], self._columns, k, skip)
        return squares, found

    def _sorted(self, rows: Matrix, found: Ints, k: int, skip: Ints) -> tuple[Matrix, Ints]:
        squares = np.empty(found.shape, rows.dtype)
        gathered = np.empty((self._width, found.shape[1]), rows.dtype)
        sort_candidates(rows, self._columns, skip, found, gathered, squares)
        return squares[:, :k].copy(), found[:, :k].copy()

    def _prepared(self, rows: Matrix) -> Matrix:
        if rows.shape[1:] != (self._width,):
            raise ValueError(f"rows of shape {rows.shape} do not have {self._width} columns")
        return bounded(rows, self._precision)
