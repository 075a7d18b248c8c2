"""Kernels that measure a row against every reference row, and keep the nearest.

A row's result never depends on the rest of its batch. They allocate nothing and use plain loops, which keeps
their first compilation short.
"""

from math import ceil

import numpy as np
from numpy.typing import NDArray

from peerdrift.core.arrays import Ints
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.kernels import kernel, kernel_with

Places = NDArray[np.uint32]  # unsigned, which spares a kernel the check for a negative index

LANES = 64  # a row's distances are dealt into a multiple of this, which fills the vector registers
MEASURED = np.empty((0, 0), np.float32)  # in place of the reference: the rows hold their squares already
NO_SKIP = np.empty(0, np.int64)


def least(rows: Matrix, columns: Matrix, k: int, skip: Ints = NO_SKIP) -> tuple[Matrix, Ints]:
    """Each row's k least squares, and their indices. `columns` is the transposed reference."""
    count = rows.shape[1] if columns is MEASURED else columns.shape[1]
    lanes = LANES * ceil(2 * k / LANES)
    lines = 4 * ceil(count / (4 * lanes))  # four are read at once
    squares, indices = np.empty((len(rows), k), columns.dtype), np.empty((len(rows), k), np.int64)
    scratch = np.empty((lines + 1, lanes), columns.dtype)  # the last line is the pool of `_sort`
    _search(rows, columns, skip, scratch, np.empty((4, scratch.size), np.uint32), squares, indices)
    return squares, indices


@kernel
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


@kernel
def measure_all(rows: Matrix, columns: Matrix, squares: Matrix) -> None:
    for row in range(len(rows)):
        _measure(rows[row], columns, squares[row])


@kernel
def sort_candidates(
    rows: Matrix, columns: Matrix, skip: Ints, found: Ints, gathered: Matrix, squares: Matrix
) -> None:
    """Measure each row against its line of `found`, and sort both, by insertion: they are nearly in order."""
    for row in range(len(rows)):
        for place in range(found.shape[1]):
            for column in range(len(gathered)):
                gathered[column, place] = columns[column, found[row, place]]
        _measure(rows[row], gathered, squares[row])
        for last in range(found.shape[1]):
            place, index = last, found[row, last]
            square = np.inf if len(skip) and index == skip[row] else squares[row, last]
            while place and (square, index) < (squares[row, place - 1], found[row, place - 1]):
                squares[row, place], found[row, place] = squares[row, place - 1], found[row, place - 1]
                place -= 1
            squares[row, place], found[row, place] = square, index


@kernel_with(fastmath={"nnan", "nsz"})
def _least_of_each_lane(dealt: Matrix, minima: Matrix) -> None:
    for lane in range(len(minima)):
        minima[lane] = np.inf
    for line in range(0, len(dealt), 4):
        for lane in range(len(minima)):
            upper = min(dealt[line, lane], dealt[line + 1, lane])
            lower = min(dealt[line + 2, lane], dealt[line + 3, lane])
            minima[lane] = min(minima[lane], min(upper, lower))


@kernel
def _count_smaller(values: Matrix, count: int, counts: Places) -> None:
    """For each value, how many of the first `count` are smaller. Any after those must be infinite."""
    for place in range(len(values)):
        counts[place] = 0
    for first in range(0, count, 4):
        a, b, c, d = values[first], values[first + 1], values[first + 2], values[first + 3]
        for place in range(len(values)):
            value = values[place]
            counts[place] += (a < value) + (b < value) + (c < value) + (d < value)


@kernel
def _shortlist(dealt: Matrix, k: int, minima: Matrix, lanes: Places, listed: Places) -> np.int64:
    """List, in order, a few places that include those of the k least, and return their number.

    The k-th least of the lanes' minima bounds the k-th least of all. Each entry is written and then kept or
    not, because a branch would be mispredicted half of the time.
    """
    _least_of_each_lane(dealt, minima)
    _count_smaller(minima, len(minima), listed)
    chosen = count = np.uint32(0)
    for lane in range(len(minima)):
        lanes[chosen] = lane
        chosen += np.uint32(listed[lane] < k)
    bound = minima[lanes[0]]
    for place in range(chosen):
        bound = max(bound, minima[lanes[place]])
    for line in range(len(dealt)):
        for place in range(chosen):
            lane = lanes[place]
            listed[count] = line * len(minima) + lane
            count += np.uint32(dealt[line, lane] <= bound)
        if bound == 0 and count >= k:  # a row with k copies may have thousands
            break
    return np.int64(count)


@kernel
def _sort(
    squares: Matrix, listed: Places, pool: Matrix, ranks: Places, ties: Places, ordered: Places
) -> None:
    """Order the `listed` places by their squares, stably. Counting has no branch to mispredict."""
    for entry in range(len(pool)):
        pool[entry], ties[entry] = np.inf, 0
    for entry in range(len(listed)):
        pool[entry] = squares[listed[entry]]
    _count_smaller(pool, len(listed), ranks)
    for entry in range(len(listed)):
        rank = ranks[entry]
        ordered[rank + ties[rank]] = listed[entry]
        ties[rank] += 1


@kernel
def _search(
    rows: Matrix, columns: Matrix, skip: Ints, scratch: Matrix, places: Places, best: Matrix, indices: Ints
) -> None:
    dealt, pool = scratch[:-1], scratch[-1]
    listed, ordered, ranks, ties = places[0], places[1], places[2], places[3]
    k, squares = best.shape[1], dealt.reshape(-1)
    for other in range(len(squares)):
        squares[other] = np.inf
    for row in range(len(rows)):
        if columns.shape[1]:
            _measure(rows[row], columns, squares)
        else:
            for other in range(rows.shape[1]):
                squares[other] = max(rows[row, other], np.float32(0))
        if len(skip) and skip[row] >= 0:
            squares[skip[row]] = np.inf
        start, count = 0, _shortlist(dealt, k, pool, ranks, listed)
        while True:  # the pool nearly always holds the whole shortlist
            end = min(start + len(pool), count)
            _sort(squares, listed[start:end], pool, ranks, ties, ordered)
            if end == count:
                break
            start = end - k
            for place in range(k):
                listed[start + place] = ordered[place]
        for place in range(k):
            best[row, place], indices[row, place] = squares[ordered[place]], ordered[place]
