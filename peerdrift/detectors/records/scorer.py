"""The neighbour scorer: how far out a record lies, as a size. 0 is ordinary, and 1 is the limit.

A rank says which records are oddest, and some always are. Only a size can say that none is odd.
"""

from typing import NamedTuple

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.kernels import kernel
from peerdrift.detectors.records.categories import Categories
from peerdrift.detectors.records.cohorts import EVERYBODY, FIRST_VALUE, NO_COHORT, PEERS, Members
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.limits import fit_limits, make_cohorts
from peerdrift.detectors.records.parameters import RecordParameters
from peerdrift.detectors.records.peers import ProfileGroups
from peerdrift.detectors.records.profiles import usual_numbers
from peerdrift.detectors.records.sample import NORMAL, RecordSample
from peerdrift.detectors.records.scaling import Scaling

PAIR = -2  # in place of a cohort: two attribute values do not go together


class Measures(NamedTuple):
    """What the neighbour scorer finds for each record."""

    features: Matrix  # what the chosen detector sees: the numbers in units, and how rare each value is
    overall: Floats  # the size among everybody, which counts only as far as the chosen detector agrees
    specific: Floats  # the largest size in a single column, in another cohort or of a pair
    cohorts: Ints  # where the record is plainly odd, or else oddest; or PAIR

    @property
    def sizes(self) -> Floats:
        return np.maximum(self.overall, self.specific)

    def clear(self, row: int) -> None:
        self.overall[row] = self.specific[row] = 0

    def part(self, rows: slice) -> "Measures":
        return Measures(self.features[rows], self.overall[rows], self.specific[rows], self.cohorts[rows])


class Reading(NamedTuple):
    """Records in the terms of one reference set."""

    points: Matrix  # the numbers in units
    features: Matrix
    compared: Ints  # a line of cohorts for each record: everybody, its peers, and each of its common values
    pair_sizes: Floats


class NeighbourScorer:
    """Compares a record's numbers with everybody's, those of each of its common values, and its peers'.

    The units and the peers come from the `recent` records. The `earlier` ones only serve as neighbours.
    """

    def __init__(self, recent: RecordSample, earlier: RecordSample, parameters: RecordParameters) -> None:
        self.parameters, self.reference = parameters, RecordSample.concat([recent, earlier])
        self.recent = self.reference[: len(recent)] if len(earlier) else recent
        reference, texts, random = self.reference, self.reference.texts(), np.random.default_rng(0)
        self.scaling = Scaling(recent.numbers, parameters)
        self.categories = Categories(texts[1:], reference.entities, parameters)
        self.first_peer_group = 1 + len(self.categories.common)

        # In random order, the first members of a cohort are a fair sample of its recent ones.
        everybody = np.append(random.permutation(len(recent)), np.arange(len(recent), len(reference)))
        places = everybody.argsort()
        by_value = [everybody[np.sort(places[rows])] for rows in self.categories.holders]
        self._peers, records = ProfileGroups(parameters), HashedRecords.from_columns(reference.numbers, texts)
        by_profile = self._peers.fit(reference, records, everybody[: len(recent)], random)
        # A rare kind that has become everybody's is no news in a cohort that lacks it by chance.
        self._is_rare_kind = reference.sizes == NORMAL
        normal = everybody[self._is_rare_kind[everybody]][: parameters.group_size]
        members = [
            np.append(rows, np.setdiff1d(normal, rows)) if len(normal) else rows
            for rows in (*by_value, *by_profile)
        ]
        points = self.scaling.units(records.numbers)
        self.cohorts = make_cohorts(points, [everybody, *members], parameters)
        families = np.repeat([EVERYBODY, FIRST_VALUE, PEERS], [1, len(by_value), len(by_profile)])
        self.ordinary, self.margins = fit_limits(points, self.cohorts, families, places, parameters)
        # Records that are not even strange get the size 0, which saves most of the search.
        self._near = self.ordinary + parameters.strange * self.margins
        ends = [parameters.neighbours - 1, -parameters.neighbours]
        self._ranges = np.ascontiguousarray(np.sort(self.cohorts.points, axis=0)[ends])
        self._usual: dict[tuple[int, int], list[float | None]] = {}

    def read(self, records: HashedRecords) -> Reading:
        """The peers are left to `measure`, which knows the profiles."""
        numbers, offsets, _, most_values = records
        features = np.empty((len(numbers), numbers.shape[1] + offsets.shape[1] - 1), np.float32)
        places = FIRST_VALUE + min(most_values, len(self.categories.common))
        compared = np.empty((len(numbers), places), np.int64)
        compared[:], compared[:, 0] = NO_COHORT, EVERYBODY
        points = self.scaling.units(numbers, features)
        return Reading(points, features, compared, self.categories.read(records, features, compared))

    def measure(self, records: HashedRecords, profiles: Matrix) -> Measures:
        points, features, compared, specific = self.read(records)
        self._peers.assign(profiles, self.first_peer_group, compared)
        sizes, nearest = self.cohorts.search(points, compared, self._near)
        if np.count_nonzero(sizes):
            self._to_sizes(sizes, nearest, compared)
            self._soften_among_peers(sizes[:, PEERS], points, profiles, compared[:, PEERS])
        measures = Measures(features, sizes[:, EVERYBODY].copy(), specific, np.empty(len(points), np.int64))
        _find_oddest(points, self._ranges, self.margins, compared, sizes, specific, measures.cohorts)
        return measures

    def usual(self, cohort: int, column: int) -> list[float | None]:
        if (key := (cohort, column)) not in self._usual:
            self._usual[key] = usual_range(self.reference.numbers[self.cohorts.members(cohort), column])
        return self._usual[key]

    def _to_sizes(self, distances: Floats, nearest: Members, compared: Ints) -> None:
        far = (distances > 0).nonzero()
        # A rare kind has few records, which lie far apart, so the margin beside one is twice as wide.
        widths = self.margins[compared[far]] * (1 + self._is_rare_kind[nearest[far]].any(axis=1))
        distances[far] = (distances[far] - self.ordinary[compared[far]]) / widths

    def _soften_among_peers(self, sizes: Floats, points: Matrix, profiles: Matrix, groups: Ints) -> None:
        """What is usual in an entity's own past is not odd beside its peers."""
        if not len(far := sizes.nonzero()[0]):
            return
        usual = self.scaling.units(usual_numbers(profiles[far], points.shape[1]))
        gaps = (points[far] - np.where(np.isnan(usual), 0, usual)) * self.cohorts.weights[groups[far]]
        own = np.sqrt(np.nansum(np.square(gaps, dtype=np.float64), axis=1)) / self.margins[groups[far]]
        sizes[far] = np.minimum(sizes[far], own)
        newcomers = far[profiles[far, 0] < self.parameters.trusted_profile]
        sizes[newcomers] /= 1 + sizes[newcomers]  # they keep their order, below the limit


def usual_range(values: Floats) -> list[float | None]:
    """The 1%, 50% and 99% values of those that are known."""
    known = np.sort(values[~np.isnan(values)])
    return [float(known[int(share * len(known))]) if len(known) else None for share in (0.01, 0.5, 0.99)]


@kernel
def _find_oddest(
    points: Matrix,
    ranges: Matrix,
    margins: Floats,
    compared: Ints,
    sizes: Floats,
    specific: Floats,
    oddest: Ints,
) -> None:
    """`specific` comes with the sizes of the pairs."""
    for row in range(len(points)):
        size, cohort = 0.0, EVERYBODY
        for place in range(PEERS, compared.shape[1]):
            if sizes[row, place] > size:
                size, cohort = sizes[row, place], compared[row, place]
        # The plainest reason is the best: what is odd for everybody, or as a pair, needs no cohort.
        if specific[row] > min(size, 1):
            cohort = PAIR
        size, beyond = max(size, specific[row]), np.float32(0)
        for column in range(points.shape[1]):
            value = points[row, column]
            if not np.isnan(value):
                beyond = max(beyond, value - ranges[1, column], ranges[0, column] - value)
        # Hundreds of ordinary columns would drown one odd column in a distance. A column's range lies further
        # in than any neighbour does, so its margin is twice as wide.
        alone = beyond / (2 * margins[EVERYBODY])
        oddest[row] = EVERYBODY if max(sizes[row, 0], alone) > min(size, 1) else cohort
        specific[row] = max(size, alone)
