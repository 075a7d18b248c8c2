"""What each group did before and does now, as a probability for each value within its field."""

from typing import NamedTuple, Self

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.drift.dictionary import Dictionary
from peerdrift.detectors.drift.matrices import Rows, by_value
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.kernels import Array, kernel, vector_kernel

MOST_LOG_ODDS = 60  # of another group over an entity's own, which keeps the odds within floating point


class SmoothedShares(NamedTuple):
    """Each group's share of each value is its weight over its field's mass. It leans towards everybody's."""

    weights: Array  # group by value
    mass: Array  # group by field
    common: Array  # everybody's share of each value

    @classmethod
    def of(cls, totals: Floats, mass: Floats, common: Floats, lean: Floats, field_of: Ints) -> Self:
        parts = totals + lean.take(field_of, axis=1) * common, mass + lean, common
        return cls(*(part.astype(np.float32) for part in parts))

    def shares(self, field_of: Ints) -> Array:
        return np.asarray(self.weights / self.mass.take(field_of, axis=1))


class GroupProfiles:
    """The groups' members are those from before this window."""

    def __init__(self, totals: GroupTotals, dictionary: Dictionary, tuning: DriftParameters) -> None:
        self.totals, self.field_of, self._tuning = totals, dictionary.field_of, tuning
        self.mass, self.past_mass = dictionary.by_field(totals.now), dictionary.by_field(totals.past)
        lone = dictionary.by_field(np.maximum(totals.past_holders, totals.holders) == 1)
        smoothing = tuning.lean + tuning.lean_per_lone_value * lone, self.field_of

        before, steadying = totals.past.sum(axis=0), tuning.past_weight
        common = dictionary.shares(before + tuning.unseen)
        self._past = SmoothedShares.of(totals.past, self.past_mass, common, *smoothing)
        self.log_lift = by_value(np.log(self._past.shares(self.field_of) / self._past.common))

        common = dictionary.shares(totals.all_now + steadying * before + tuning.unseen)
        steadied = totals.now + steadying * totals.past, self.mass + steadying * self.past_mass
        self._present = SmoothedShares.of(*steadied, common, *smoothing)
        # The last destination is where no group is. There a value is anybody's or a rare one, with even odds.
        self.destinations = by_value(self._present.shares(self.field_of))
        self.destinations[:, len(totals.ids)] = (common + dictionary.is_pool) / 2
        self._sizes = by_value(totals.sizes[:, None])

    def peers(
        self, used: Rows, mass: Array, history: Rows, past_mass: Array, before: Array, places: Ints
    ) -> Array:
        """For each entry of `used`: its present share among the entity's peers, without the entity."""
        steadying, peers = np.float32(self._tuning.past_weight), np.empty_like(used.data)
        own = used.data + steadying * before, mass + steadying * past_mass
        membership = self._membership(history, past_mass, places)
        _mix(used, *own, membership, places, self.field_of, self._present, self.destinations, peers)
        return peers

    def _membership(self, history: Rows, past_mass: Array, places: Ints) -> Array:
        """Row by group: the odds that each group is the entity's peers. Its own group's past is without it.

        Each field has one vote, so that a field of long lists does not drown the others.
        """
        votes, lifts = np.empty((2, len(history.data)), np.float32)
        _vote(history, past_mass, places, self.field_of, self._past, float(self._tuning.lean), votes, lifts)
        odds = history.with_data(votes).times(self.log_lift)
        at_home = np.add.reduceat(votes * np.log(lifts, out=lifts), history.starts[:-1])
        odds[np.arange(len(places)), places] = at_home
        odds -= at_home[:, None]
        odds *= self._tuning.sharpness
        np.minimum(odds, MOST_LOG_ODDS, out=odds)
        return np.asarray(np.exp(odds, out=odds) * self._sizes)


@kernel
def _vote(
    history: Rows,
    mass: Array,
    places: Ints,
    field_of: Ints,
    past: SmoothedShares,
    lean: float,
    votes: Array,
    lifts: Array,
) -> None:
    """For each entry: its vote, and the value's share among the group's other members over everybody's."""
    for row in range(len(places)):
        home = np.uint64(places[row])
        for entry in range(history.starts[row], history.starts[row + 1]):
            value, weight = history.columns[entry], history.data[entry]
            field, common = np.uint64(field_of[value]), past.common[value]
            votes[entry] = weight / (mass[row, field] + np.float32(lean))
            others = max(past.weights[home, value] - weight, common)
            lifts[entry] = others / ((past.mass[home, field] - mass[row, field]) * common)


@vector_kernel
def _mix(
    used: Rows,
    own: Array,
    own_mass: Array,
    membership: Array,
    places: Ints,
    field_of: Ints,
    present: SmoothedShares,
    shares: Array,
    peers: Array,
) -> None:
    for row in range(len(places)):
        home, whole = np.uint64(places[row]), np.float32(0)
        for group in range(shares.shape[1]):
            whole += membership[row, group]
        at_home, membership[row, home] = membership[row, home], 0
        for entry in range(used.starts[row], used.starts[row + 1]):
            value = used.columns[entry]
            field = np.uint64(field_of[value])
            others = max(present.weights[home, value] - own[entry], present.common[value])
            share = at_home * others / (present.mass[home, field] - own_mass[row, field])
            for group in range(shares.shape[1]):
                share += membership[row, group] * shares[value, group]
            peers[entry] = share / whole
