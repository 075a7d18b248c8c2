"""How far out a record lies, as a size: 0 is ordinary and 1 is the limit at which it is flagged.

A rank says which records are oddest, and some always are. Only a size can say that none is odd.
"""

from dataclasses import asdict
from typing import NamedTuple, Self

import numpy as np

from peerdrift.detectors.estimators.neighbours import Matrix
from peerdrift.detectors.records.categories import Categories, Values
from peerdrift.detectors.records.cohorts import Cohorts
from peerdrift.detectors.records.peers import Peers
from peerdrift.detectors.records.scales import Scales
from peerdrift.events import Events, Floats, Ints, State

EVERYBODY = 0  # the first cohort; one for each common value follows, then the peer groups
CLASH = -1  # in place of a cohort: two attribute values do not go together

ORDINARY_SHARE = 0.9  # of a cohort's own records have size 0
MARGIN = 2.5  # units past those; Gaussian noise gets this far less than once in a million records
SMALL_COHORT = 8.0  # over the root of its size: how much wider the margin is for uncertain units
TAIL_SHARE, TAIL_ROOM = 0.99, 2.0  # the margin is also at least twice what one own record in 100 reaches
FINEST_UNIT = 0.1  # of everybody's: a cohort in which a number never varies still allows it some room
FEWEST_EXPECTED = 12  # a cohort that should hold fewer like records may lack them by chance
MOST_CELLS = 1 << 18  # members times columns in a cohort, which bounds the work on wide records
FEWEST_MEMBERS = 256
CALIBRATION_ROWS, COHORT_CALIBRATION_ROWS = 512, 48


class Reading(NamedTuple):
    points: Matrix  # the numbers in units, NaN where missing
    values: Values
    sizes: Floats
    cohorts: Ints  # where each record is oddest, or CLASH


class Yardstick:
    """Compares a record's numbers with everybody's, with its peers' and with those of its attribute values."""

    def __init__(
        self,
        reference: Events,
        scales: Scales,
        categories: Categories,
        peers: Peers | None,
        members: list[Ints],
        units: Matrix,
    ) -> None:
        self.reference, self.scales, self.categories, self.peers = reference, scales, categories, peers
        self.points = np.nan_to_num(scales.units(reference.numbers))
        self.cohorts = Cohorts(self.points, members, units)
        self.first_peer_group = 1 + len(categories.common)
        self.ordinary, self.margins = np.zeros(len(members)), np.ones(len(members))

    @classmethod
    def fit(cls, reference: Events, habits: Matrix, sensitivity: float, random: np.random.Generator) -> Self:
        """`reference` is in random order, so that any first part of a cohort is a fair sample."""
        scales, categories = Scales.fit(reference.numbers), Categories(reference)
        points = scales.units(reference.numbers)
        peers, groups = Peers.fit(habits, random)
        most = max(MOST_CELLS // max(points.shape[1], 1), FEWEST_MEMBERS)
        members = [np.arange(len(reference)), *map(np.flatnonzero, categories.holders), *groups]
        members = [rows[:most] for rows in members]
        units = np.vstack([np.ones(points.shape[1]), *_cohort_units(np.nan_to_num(points), members[1:])])
        yardstick = cls(reference, scales, categories, peers, members, units)
        yardstick._calibrate(points, sensitivity)
        return yardstick

    def read(self, events: Events, habits: Matrix, least: float = 0.0) -> Reading:
        """Sizes below `least` are given as `least`, which saves most of the search."""
        points, values = self.scales.units(events.numbers), self.categories.read(events)
        owners, cohorts = self._comparisons(len(events), values, habits)
        ordinary, margins = self.ordinary[cohorts], self.margins[cohorts]
        near = ordinary + least * margins
        distances = self.cohorts.distances(points[owners], cohorts, near)
        sizes, oddest = np.full(len(events), least), np.full(len(events), EVERYBODY)
        far = np.flatnonzero(distances > near)
        found = (distances[far] - ordinary[far]) / margins[far]
        owners, cohorts = owners[far], cohorts[far]
        for place in np.flatnonzero(
            (found > 0.5) & (cohorts != EVERYBODY) & (cohorts < self.first_peer_group)
        ):
            found[place] = 0.5 + (found[place] - 0.5) * self._conviction(
                points[owners[place]], cohorts[place]
            )
        np.maximum.at(sizes, owners, found)
        largest = found == sizes[owners]
        oddest[owners[largest]] = cohorts[largest]
        # The plainest reason is the best: whatever is odd for everybody is not put down to a cohort.
        oddest[owners[(cohorts == EVERYBODY) & (found > 1)]] = EVERYBODY
        clashes, _ = self.categories.worst_clash(values)
        oddest[clashes > sizes] = CLASH
        return Reading(points, values, np.maximum(sizes, clashes), oddest)

    def state(self) -> State:
        return {
            "reference": self.reference.state(),
            "scales": asdict(self.scales),
            "peers": self.peers and asdict(self.peers),
            "members": self.cohorts.members.astype(np.int16),
            "starts": self.cohorts.starts,
            "weights": self.cohorts.weights,
            "ordinary": self.ordinary,
            "margins": self.margins,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        reference = Events.from_state(state["reference"])
        peers = state["peers"] and Peers(**state["peers"])
        members = np.split(state["members"].astype(np.int64), state["starts"][1:-1])
        yardstick = cls(
            reference, Scales(**state["scales"]), Categories(reference), peers, members, state["weights"]
        )
        yardstick.cohorts.weights = state["weights"]
        yardstick.ordinary, yardstick.margins = state["ordinary"], state["margins"]
        return yardstick

    def _comparisons(self, count: int, values: Values, habits: Matrix) -> tuple[Ints, Ints]:
        """Pairs of a record and a cohort that it belongs to."""
        owners, cohorts = [np.arange(count), values.owners], [np.full(count, EVERYBODY), 1 + values.codes]
        if self.peers:
            rows, groups = self.peers.groups(habits)
            owners.append(rows)
            cohorts.append(self.first_peer_group + groups)
        return np.concatenate(owners), np.concatenate(cohorts)

    def _conviction(self, point: Matrix, cohort: int) -> float:
        """1 if like records are so common elsewhere that the cohort's lack of them is no accident."""
        limit = self.ordinary[cohort] + self.margins[cohort] / 2
        alike = np.count_nonzero(self.cohorts.squares(point, EVERYBODY, cohort) <= limit**2)
        expected = alike * self.cohorts.sizes[cohort] / self.cohorts.sizes[EVERYBODY]
        return float(expected >= FEWEST_EXPECTED)

    def _calibrate(self, points: Matrix, sensitivity: float) -> None:
        """Measure some members of each cohort against the others."""
        sizes, starts = self.cohorts.sizes, self.cohorts.starts
        counts = np.minimum(sizes, [CALIBRATION_ROWS] + [COHORT_CALIBRATION_ROWS] * (len(sizes) - 1))
        cohorts = np.repeat(np.arange(len(sizes)), counts)
        places = np.concatenate(
            [start + np.arange(count) for start, count in zip(starts, counts, strict=False)]
        )
        distances = self.cohorts.distances(
            points[self.cohorts.members[places]], cohorts, np.zeros(len(places)), places
        )
        parts = np.split(distances, np.cumsum(counts)[:-1])
        self.ordinary = np.array([np.sort(part)[int(ORDINARY_SHARE * len(part))] for part in parts])
        self.margins = MARGIN * (1 + SMALL_COHORT / np.sqrt(sizes))
        reached = (distances - self.ordinary[cohorts]) / self.margins[cohorts]
        kinds = np.searchsorted([1, self.first_peer_group], np.arange(len(sizes)), side="right")
        for kind in np.unique(kinds):
            tail = np.quantile(reached[kinds[cohorts] == kind], TAIL_SHARE)
            self.margins[kinds == kind] *= max(1, TAIL_ROOM * tail) / sensitivity


def _cohort_units(points: Matrix, members: list[Ints]) -> list[Matrix]:
    return [np.clip(points[rows[:FEWEST_MEMBERS]].std(axis=0), FINEST_UNIT, None) for rows in members]
