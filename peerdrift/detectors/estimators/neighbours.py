"""Exact nearest neighbours, by a kernel whose result for a row never depends on the rest of its batch.

A matrix product would be about as fast, but its last bits change with the shape of the batch.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from peerdrift.events import Ints

Matrix = NDArray[np.floating[Any]]

NOBODY = -1  # in `skip`: this row is not one of the reference rows
MIN_LANES = 64  # enough to fill the vector registers
HEADROOM = 1e4  # clipped this far below the root of the largest float, 25 million squares still add up


class Nearest(NamedTuple):
    """A line for each row, nearest first. Of equally near reference rows the earliest comes first."""

    distances: Matrix
    indices: Ints


class Neighbours:
    """Euclidean search among fixed reference rows, in their precision. float32 is about twice as fast.

    >>> Neighbours(np.array([[0.0], [1.0], [5.0]])).search(np.array([[4.0]]), k=2)
    Nearest(distances=array([[1., 3.]]), indices=array([[2, 1]]))
    """

    def __init__(self, reference: Matrix) -> None:
        precision = np.float32 if reference.dtype == np.float32 else np.float64
        self._columns = bounded(reference.T, precision)

    def __len__(self) -> int:
        return int(self._columns.shape[1])

    @property
    def reference(self) -> Matrix:
        return self._columns.T

    def search(self, rows: Matrix, k: int, skip: Ints | None = None) -> Nearest:
        """`skip` gives, for each row, the reference row to leave out because it is that row, or NOBODY."""
        available = len(self) - (skip is not None)
        if not 1 <= k <= available:
            raise ValueError(f"cannot find {k} neighbours among {available} reference rows")
        skip = np.full(len(rows), NOBODY) if skip is None else np.array(skip, np.int64)
        if len(skip) != len(rows) or (skip >= len(self)).any():
            raise ValueError("skip must name one reference row, or NOBODY, for each row")
        squares = np.full((len(rows), k), np.inf, self._columns.dtype)
        indices = np.zeros((len(rows), k), np.int64)
        lanes = np.empty(min(len(self), max(MIN_LANES, 2 * k)), squares.dtype)
        scratch = np.empty(len(self), squares.dtype)
        _search(self._prepared(rows), self._columns, skip, scratch, lanes, squares, indices)
        return Nearest(np.sqrt(squares), indices)

    def distances(self, rows: Matrix, k: int, skip: Ints | None = None) -> Matrix:
        return self.search(rows, k, skip).distances

    def among_themselves(self, k: int) -> Nearest:
        """Each reference row's neighbours among the others."""
        return self.search(self.reference, k, np.arange(len(self)))

    def squares(self, rows: Matrix) -> Matrix:
        """The squared distance from each row to every reference row."""
        squares = np.empty((len(rows), len(self)), self._columns.dtype)
        _measure_all(self._prepared(rows), self._columns, squares)
        return squares

    def _prepared(self, rows: Matrix) -> Matrix:
        if rows.shape[1:] != self._columns.shape[:1]:
            raise ValueError(f"rows of shape {rows.shape} do not have {len(self._columns)} columns")
        return bounded(rows, self._columns.dtype)


def bounded(values: Matrix, precision: Any) -> Matrix:
    """A contiguous copy whose distances cannot overflow: within ±1.8e15 in float32, ±1.3e150 in float64."""
    limit = np.sqrt(np.finfo(precision).max) / HEADROOM
    copy: Matrix = np.clip(values, -limit, limit, out=np.empty(values.shape, precision))
    return copy


def bounded_sparse(rows: csr_array, precision: Any) -> csr_array:
    return csr_array((bounded(rows.data, precision), rows.indices, rows.indptr), rows.shape, copy=True)


# The kernels allocate nothing and use plain loops, which keeps their first compilation short.


@njit(cache=True, nogil=True)
def _measure(row: Matrix, columns: Matrix, squares: Matrix) -> None:
    """Sum squared differences in column order. Four columns at once save three passes over `squares`."""
    width, count = columns.shape
    for other in range(count):
        squares[other] = 0
    for first in range(0, width - 3, 4):
        w, x, y, z = columns[first], columns[first + 1], columns[first + 2], columns[first + 3]
        a, b, c, d = row[first], row[first + 1], row[first + 2], row[first + 3]
        for other in range(count):
            p, q, r, s = w[other] - a, x[other] - b, y[other] - c, z[other] - d
            squares[other] += (p * p + q * q) + (r * r + s * s)
    for last in range(width - width % 4, width):
        column, value = columns[last], row[last]
        for other in range(count):
            gap = column[other] - value
            squares[other] += gap * gap


@njit(cache=True, nogil=True)
def _measure_all(rows: Matrix, columns: Matrix, squares: Matrix) -> None:
    for row in range(len(rows)):
        _measure(rows[row], columns, squares[row])


@njit(cache=True, nogil=True)
def _upper_bound(squares: Matrix, lanes: Matrix, k: int) -> Any:
    """Deal `squares` into lanes and keep each lane's least. The k-th of those bounds the k-th of all."""
    for lane in range(len(lanes)):
        lanes[lane] = np.inf
    for start in range(0, len(squares), len(lanes)):
        dealt = squares[start : start + len(lanes)]
        for lane in range(len(dealt)):
            lanes[lane] = dealt[lane] if dealt[lane] < lanes[lane] else lanes[lane]
    bound = np.inf
    for lane in range(len(lanes)):
        least, rank = lanes[lane], 0
        for other in range(len(lanes)):
            rank += lanes[other] <= least
        bound = least if (rank >= k) & (least < bound) else bound
    return bound


@njit(cache=True, nogil=True)
def _insert(square: float, index: int, best: Matrix, indices: Ints) -> None:
    """Put a candidate in its place among the sorted `best`, if it has one."""
    place = len(best)
    while place and (square < best[place - 1] or (square == best[place - 1] and index < indices[place - 1])):
        if place < len(best):
            best[place], indices[place] = best[place - 1], indices[place - 1]
        place -= 1
    if place < len(best):
        best[place], indices[place] = square, index


@njit(cache=True, nogil=True)
def _first_copies(squares: Matrix, best: Matrix, indices: Ints) -> None:
    """A row with k copies or more may have thousands, and sorting them all would take long."""
    found = 0
    for other in range(len(squares)):
        if squares[other] == 0:
            best[found], indices[found] = 0, other
            found += 1
            if found == len(best):
                return


@njit(cache=True, nogil=True)
def _search(
    rows: Matrix, columns: Matrix, skip: Ints, squares: Matrix, lanes: Matrix, best: Matrix, indices: Ints
) -> None:
    for row in range(len(rows)):
        _measure(rows[row], columns, squares)
        if skip[row] >= 0:
            squares[skip[row]] = np.inf
        bound = _upper_bound(squares, lanes, best.shape[1])
        if bound == 0:
            _first_copies(squares, best[row], indices[row])
            continue
        for lane in range(len(lanes)):
            if lanes[lane] <= bound:
                for other in range(lane, len(squares), len(lanes)):
                    if squares[other] <= bound:
                        _insert(squares[other], other, best[row], indices[row])
