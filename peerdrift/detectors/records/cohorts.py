"""Neighbour search within cohorts: subsets of the reference records, each with units of its own.

A missing number is left out of a distance. A row's result never depends on the rest of its batch.
"""

from typing import Any

import numpy as np
from numba import njit

from peerdrift.detectors.estimators.neighbours import NOBODY, Matrix
from peerdrift.events import Floats, Ints

NEIGHBOURS = 5  # so two or three like outliers cannot hide each other
CHUNK = 128  # members measured at once; most searches end with the first or second chunk


class Cohorts:
    def __init__(self, points: Matrix, members: list[Ints], units: Matrix) -> None:
        """`points` has no missing values. Each line of `units` is one cohort's unit for every column."""
        self.members = np.concatenate(members)
        self.sizes = np.array([len(rows) for rows in members])
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self.weights = (1 / units).astype(np.float32)
        self._columns = np.ascontiguousarray(points.T).take(self.members, axis=1)

    def distances(self, points: Matrix, cohorts: Ints, near: Floats, skip: Ints | None = None) -> Floats:
        """Each point's mean distance to its neighbours in its cohort, or `near` if that is more.

        A search ends as soon as it has enough members within `near`. `skip` is a place in `members`.
        """
        distances = np.empty(len(points))
        skip = np.full(len(points), NOBODY) if skip is None else skip
        best, squares = np.empty(NEIGHBOURS, np.float32), np.empty(CHUNK, np.float32)
        _search(
            points, cohorts, near, skip, self._columns, self.starts, self.weights, squares, best, distances
        )
        return distances

    def squares(self, point: Matrix, among: int, units_of: int) -> Matrix:
        """The squared distances to all members of one cohort, in the units of the same or another."""
        squares = np.empty(self.sizes[among], np.float32)
        _measure(point, self.weights[units_of], self._columns, self.starts[among], squares)
        return squares

    def nearest(self, point: Matrix, cohort: int) -> Ints:
        """The reference rows that are the point's neighbours in the cohort, nearest first."""
        squares = self.squares(point, cohort, cohort)
        last = min(NEIGHBOURS, len(squares)) - 1
        close = np.flatnonzero(squares <= np.partition(squares, last)[last])
        return self.rows(cohort)[close[np.argsort(squares[close], kind="stable")[:NEIGHBOURS]]]

    def rows(self, cohort: int) -> Ints:
        return self.members[self.starts[cohort] : self.starts[cohort + 1]]


@njit(cache=True, nogil=True, inline="always")
def _add_squares(point: Matrix, weights: Matrix, columns: Matrix, first: int, squares: Matrix) -> None:
    for member in range(len(squares)):
        squares[member] = 0
    for column in range(len(point)):
        value, weight = point[column], weights[column]
        if not np.isnan(value):
            values = columns[column, first : first + len(squares)]
            for member in range(len(squares)):
                gap = (values[member] - value) * weight
                squares[member] += gap * gap


@njit(cache=True, nogil=True)
def _measure(point: Matrix, weights: Matrix, columns: Matrix, first: int, squares: Matrix) -> None:
    _add_squares(point, weights, columns, first, squares)


@njit(cache=True, nogil=True, inline="always")
def _keep_least(squares: Matrix, best: Matrix) -> None:
    worst, better = best[-1], 0
    for member in range(len(squares)):
        better += squares[member] < worst
    for member in range(len(squares) if better else 0):
        square, place = squares[member], len(best) - 1
        if square < best[place]:
            while place and square < best[place - 1]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = square


@njit(cache=True, nogil=True)
def _search(
    points: Matrix,
    cohorts: Ints,
    near: Floats,
    skip: Ints,
    columns: Matrix,
    starts: Ints,
    weights: Matrix,
    scratch: Matrix,
    best: Matrix,
    distances: Any,
) -> None:
    for row in range(len(points)):
        cohort, end = cohorts[row], starts[cohorts[row] + 1]
        distance = np.inf
        for place in range(len(best)):
            best[place] = np.inf
        for first in range(starts[cohort], end, CHUNK):
            squares = scratch[: min(CHUNK, end - first)]
            _add_squares(points[row], weights[cohort], columns, first, squares)
            if first <= skip[row] < first + len(squares):
                squares[skip[row] - first] = np.inf
            _keep_least(squares, best)
            distance = 0.0
            for square in best:
                distance += np.sqrt(square) / len(best)
            if distance <= near[row]:
                break
        distances[row] = max(distance, near[row])
