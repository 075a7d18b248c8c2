"""Peer groups for judging a record: the reference records of entities with a like profile."""

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.estimators.neighbours import Neighbours
from peerdrift.detectors.kernels import kernel, kernel_with
from peerdrift.detectors.records.cohorts import PEERS
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.parameters import RecordParameters
from peerdrift.detectors.records.profiles import traits_of
from peerdrift.detectors.records.sample import RecordSample
from peerdrift.detectors.records.scaling import FARTHEST

MOST_GROUPS = 32  # each costs a cohort in every generation
FEWEST_GROUPS = 4  # fewer would each take in nearly everybody
ROUNDS = 3  # of k-means; the groups overlap, so they need not be exact


class ProfileGroups:
    """Typical profiles, found by k-means. Their groups overlap, so an entity between two is not cut off."""

    def __init__(self, parameters: RecordParameters) -> None:
        self._parameters, self._reach = parameters, np.empty(0, np.float32)

    def fit(
        self, reference: RecordSample, records: HashedRecords, recent: Ints, random: np.random.Generator
    ) -> list[Ints]:
        """The reference rows in each group. The `recent` ones make them, and others follow their entity."""
        parameters = self._parameters
        rows = recent[(reference.profiles[recent, :1] > 0).any(axis=1)]
        size = parameters.fewest(parameters.group_size, len(recent))
        if len(rows) < FEWEST_GROUPS * size:
            return []
        # A column counts by how far profiles differ in it, beside how far records stray from their own.
        profiles = reference.profiles[rows]
        centre = _mean(profiles[:, 1:])
        between = _mean(np.abs(profiles[:, 1:] - centre))
        within = _mean(np.abs(traits_of(records)[rows] - profiles[:, 1:]))
        spread = np.maximum(within, parameters.finest_spread * between)
        self._frame = np.array([centre, 1 / np.where(spread > 0, spread, np.inf)])
        points = self._standardised(profiles)
        self._typical = _k_means(points, min(MOST_GROUPS, len(rows) // size), random)
        squares = Neighbours(points).squares(self._typical)
        reach = parameters.group_reach**2 * np.partition(squares, size, axis=1)[:, size]
        # An entity just outside a group is judged by it, as is one that differs no more than records do.
        self._reach = parameters.group_reach**2 * np.maximum(reach, 1)
        known, firsts = np.unique(reference.entities[rows], return_index=True)
        earlier = len(recent) + np.flatnonzero(np.isin(reference.entities[len(recent) :], known))
        is_in = squares <= reach[:, None]
        is_in = np.hstack([is_in, is_in[:, firsts[np.searchsorted(known, reference.entities[earlier])]]])
        return list(map(np.append(rows, earlier).compress, is_in))

    def assign(self, profiles: Matrix, first: int, compared: Ints) -> None:
        """Enter each record's group, counted from `first`. A profile like nobody's has none."""
        if len(self._reach):
            labels, squares = _nearest(self._standardised(profiles), self._typical)
            _enter(profiles, labels, squares, self._reach, first, compared)

    def _standardised(self, profiles: Matrix) -> Matrix:
        points = np.empty((len(profiles), self._frame.shape[1]), np.float32)
        _standardise(profiles, self._frame, points)
        return points


def _mean(values: Matrix) -> Floats:
    """Of each column's known values, or 0."""
    lines = np.ascontiguousarray(values.T)
    known = np.count_nonzero(~np.isnan(lines), axis=1)
    return np.asarray(np.nansum(lines, axis=1, dtype=np.float64) / np.maximum(known, 1))


def _k_means(points: Matrix, count: int, random: np.random.Generator) -> Matrix:
    """Starts are drawn by squared distance (k-means++), so a small, distinct group gets one."""
    search = Neighbours(points)
    chosen = [int(random.integers(len(points)))]
    squares = search.squares(points[chosen])[0].astype(np.float64)
    while len(chosen) < count and (sums := squares.cumsum())[-1]:
        chosen.append(int(sums.searchsorted(random.random() * sums[-1], "right")))
        squares = np.minimum(squares, search.squares(points[chosen[-1:]])[0])
    means = points[chosen]
    for _ in range(ROUNDS):
        labels, _ = _nearest(points, means)
        counts, totals = np.bincount(labels), [np.bincount(labels, column) for column in points.T]
        means = (np.column_stack(totals)[counts > 0] / counts[counts > 0, None]).astype(np.float32)
    return means


def _nearest(points: Matrix, means: Matrix) -> tuple[Ints, Matrix]:
    """Each point's nearest mean, and its squared distance."""
    labels, squares = np.zeros(len(points), np.int64), np.empty(len(points), np.float32)
    _label(points, means, labels, squares)
    return labels, squares


@kernel
def _standardise(profiles: Matrix, frame: Floats, points: Matrix) -> None:
    for row in range(len(points)):
        for column in range(points.shape[1]):
            value = (profiles[row, 1 + column] - frame[0, column]) * frame[1, column]
            points[row, column] = 0 if np.isnan(value) else min(max(value, -FARTHEST), FARTHEST)


@kernel_with(fastmath={"reassoc"})
def _label(points: Matrix, means: Matrix, labels: Ints, squares: Matrix) -> None:
    for row in range(len(points)):
        least, label = np.float32(np.inf), 0
        for mean in range(len(means)):
            square = np.float32(0)
            for column in range(points.shape[1]):
                square += (points[row, column] - means[mean, column]) ** 2
            least, label = min(least, square), mean if square < least else label
        squares[row], labels[row] = least, label


@kernel
def _enter(
    profiles: Matrix, labels: Ints, squares: Matrix, reach: Matrix, first: int, compared: Ints
) -> None:
    for row in range(len(labels)):
        if profiles[row, 0] > 0 and squares[row] <= reach[labels[row]]:
            compared[row, PEERS] = first + labels[row]
