"""Neighbour search within cohorts: subsets of the reference records, each with units of its own.

A missing number is left out of a distance. A row's result never depends on the rest of its batch.
"""

import numpy as np
from numpy.typing import NDArray

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.kernels import kernel, kernel_with

EVERYBODY = 0  # the first cohort; one for each common value follows, then the peer groups
NO_COHORT = -1
# A record's line of cohorts holds everybody, then its peers, and then each of its common values.
PEERS, FIRST_VALUE = 1, 2
CHUNK = 64  # members are measured in multiples of this, which fills the vector registers
NO_OWNERS = np.empty(0, np.int64)

Members = NDArray[np.uint16]  # a record is in many cohorts, so wider rows would fill a small tenant's memory


class Cohorts:
    def __init__(self, points: Matrix, members: list[Ints], weights: Matrix, neighbours: int) -> None:
        """`points` has no missing values. Each line of `weights` gives one cohort's units."""
        self.points, self.weights, self._neighbours = points, weights, neighbours
        self.sizes = np.array([len(rows) for rows in members])
        self._starts = np.concatenate([[0], np.cumsum(self.sizes)])
        # The last cohort's last chunk reads past its end.
        self._rows = np.concatenate([*members, np.zeros(CHUNK, int)]).astype(np.uint16)
        self._columns = np.ascontiguousarray(points.T).take(self._rows, axis=1)

    def members(self, cohort: int) -> Members:
        return self._rows[self._starts[cohort] : self._starts[cohort + 1]]

    def search(
        self, points: Matrix, compared: Ints, near: Floats, owners: Ints = NO_OWNERS, skip: Ints = NO_OWNERS
    ) -> tuple[Floats, Members]:
        """Each point's mean distance to its neighbours, and their rows, in each of its `compared` cohorts.

        A distance within that cohort's `near` is given as 0, with rows that mean nothing. Most searches can
        therefore end early. With `owners` for all reference rows, a point leaves out those of its `skip`.
        """
        distances, scratch = np.zeros(compared.shape), np.empty((2, len(self._rows)), np.float32)
        nearest = np.empty((*compared.shape, self._neighbours), np.uint16)
        owners = owners[self._rows] if len(owners) else owners
        cohorts = self._columns, self._starts, self._rows, self.weights, near, owners
        _search(points, compared, skip, *cohorts, scratch, distances, nearest)
        return distances, nearest


@kernel
def _term(
    points: Matrix, row: int, weights: Matrix, cohort: int, column: int
) -> tuple[np.uint64, np.float32, np.float32]:
    """A column, the point's value in it, and its weight. What is missing, or past the last, weighs 0."""
    if column >= points.shape[1] or np.isnan(points[row, column]):
        return np.uint64(0), np.float32(0), np.float32(0)
    return np.uint64(column), points[row, column], weights[cohort, column]


@kernel_with(inline="always")
def _measure(
    points: Matrix, row: int, weights: Matrix, cohort: int, columns: Matrix, first: int, squares: Matrix
) -> None:
    """From the member `first` on. Indices are unsigned, or the check for a negative one bars vector code."""
    for member in range(len(squares)):
        squares[member] = 0
    for column in range(0, points.shape[1], 4):  # four at once save three passes over `squares`
        w, a, unit_a = _term(points, row, weights, cohort, column)
        x, b, unit_b = _term(points, row, weights, cohort, column + 1)
        y, c, unit_c = _term(points, row, weights, cohort, column + 2)
        z, d, unit_d = _term(points, row, weights, cohort, column + 3)
        for member in range(len(squares)):
            at = np.uint64(first + member)
            p, q = (columns[w, at] - a) * unit_a, (columns[x, at] - b) * unit_b
            r, s = (columns[y, at] - c) * unit_c, (columns[z, at] - d) * unit_d
            squares[member] += (p * p + q * q) + (r * r + s * s)


@kernel
def _mean_of_least(squares: Matrix, rows: Members, best: Matrix, nearest: Members) -> float:
    for place in range(len(nearest)):
        best[place], nearest[place] = np.inf, 0
    worst = best[0]
    for member in range(len(rows)):
        if squares[member] < worst:
            place = len(nearest) - 1
            while place and squares[member] < best[place - 1]:
                best[place], nearest[place] = best[place - 1], nearest[place - 1]
                place -= 1
            best[place], nearest[place] = squares[member], rows[member]
            worst = best[len(nearest) - 1]
    total = 0.0
    for place in range(len(nearest)):
        total += np.sqrt(best[place])
    return total / len(nearest)


@kernel
def _search(
    points: Matrix,
    compared: Ints,
    skip: Ints,
    columns: Matrix,
    starts: Ints,
    rows: Members,
    weights: Matrix,
    near: Floats,
    owners: Ints,
    scratch: Matrix,
    distances: Floats,
    nearest: Members,
) -> None:
    squares, best, wanted = scratch[0], scratch[1], nearest.shape[2]
    for place in range(compared.shape[1]):
        for row in range(len(points)):
            cohort = compared[row, place]
            if cohort == NO_COHORT:
                continue
            bound = np.float32(near[cohort] ** 2 if near[cohort] >= 0 else -1)
            # Its peers are among everybody, and a few of them nearly always end that search.
            peers = compared[row, PEERS] if cohort == EVERYBODY and compared.shape[1] > PEERS else NO_COHORT
            tried, done, within = cohort if peers == NO_COHORT else peers, 0, np.int32(0)
            while within < wanted and starts[tried] + done < starts[tried + 1]:
                first, left = starts[tried] + done, starts[tried + 1] - starts[tried] - done
                # A search that has not ended soon seldom ends early, so its chunks grow.
                chunk = squares[done : done + CHUNK * min(1 + done // (2 * CHUNK), -(-left // CHUNK))]
                _measure(points, row, weights, cohort, columns, first, chunk)
                for member in range(len(chunk) if len(skip) else 0):
                    is_own = owners[np.uint64(first + member)] == skip[row]
                    chunk[member] += np.float32(np.inf if is_own else 0)
                for member in range(len(chunk)):
                    within = np.int32(within + ((chunk[member] <= bound) & (member < left)))
                done += len(chunk)
                if tried != cohort and within < wanted:
                    tried, done, within = cohort, 0, np.int32(0)
            if within < wanted:
                members = rows[starts[cohort] : starts[cohort + 1]]
                distance = _mean_of_least(squares, members, best, nearest[row, place])
                distances[row, place] = distance if distance > near[cohort] else 0
