"""Whether a set of entities is one group or two."""

from math import log2

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints
from peerdrift.detectors.drift.dictionary import Dictionary
from peerdrift.detectors.drift.matrices import Rows
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.kernels import Array, kernel, vector_kernel

POWER_ROUNDS, MEANS_ROUNDS = 6, 3  # rough is enough: all groups are refined together afterwards
TRUSTS = np.array([[0.3], [0.6], [0.9]], np.float32)  # of a half over the whole; each field takes its best


def halve(profiles: Rows, values: int, start: Floats) -> Bools:
    """Cut across the direction in which the profiles vary most, and refine. True is the lesser half.

    The search begins at random positions, given in `start`.
    """
    positions, direction = start.astype(np.float32), np.empty(values, np.float32)
    for _ in range(POWER_ROUNDS):
        positions = _project(profiles, positions - positions.sum() / len(positions), direction)
    sides = positions > positions.sum() / len(positions)
    for _ in range(MEANS_ROUNDS):
        nearness = [_project(profiles, side.astype(np.float32), direction) for side in (sides, ~sides)]
        sides = nearness[0] > nearness[1]
    return np.asarray(sides if 2 * np.count_nonzero(sides) <= len(sides) else ~sides)


def gain(
    checked: Rows, history: Rows, sides: Bools, dictionary: Dictionary, tuning: DriftParameters
) -> float:
    """How much better its half predicts an entity's values in `checked` than the whole does, on average.

    The unit is nats for each record, added over the fields, so a field that tells nothing adds nothing. The
    entity's own history is left out of both predictions.
    """
    halves, field_of, fields = sides.astype(np.int64), dictionary.field_of, len(dictionary.field_names)
    totals = history.by_group(halves, 2, len(dictionary))[0]
    mass, used = dictionary.by_field(totals), np.bincount(field_of, totals.any(axis=0))
    # The third rows are those of the whole, in which no value that is used is impossible.
    totals = np.concatenate([totals, totals[:1] + totals[1:] + tuning.unseen])
    mass = np.concatenate([mass, mass[:1] + mass[1:] + tuning.unseen * np.maximum(used, 1)])
    own = history.at(checked, len(dictionary)), history.by_field(field_of, fields)
    lifts, votes = np.empty((2, len(checked.data)), np.float32)
    checked_mass = checked.by_field(field_of, fields)
    _lift(checked, checked_mass, *own, halves, field_of, totals, mass, float(tuning.lean), lifts, votes)
    entry_fields = field_of.take(checked.columns)
    by_trust = [np.bincount(entry_fields, each) for each in votes * np.log(1 + TRUSTS * (lifts - 1))]
    return float(np.maximum.reduce(by_trust).sum() / np.count_nonzero(checked.lengths))


def difference(weights: Rows, sides: Bools, dictionary: Dictionary, tuning: DriftParameters) -> float:
    """The mean gain of keeping two sides apart, as if they were of one size."""
    share = np.count_nonzero(sides) / len(sides)
    balance = -share * log2(share) - (1 - share) * log2(1 - share)
    return gain(weights, weights, sides, dictionary, tuning) / balance


@vector_kernel
def _project(profiles: Rows, weights: Array, direction: Array) -> Array:
    """Each profile's position along their weighted sum. It is written over the weights."""
    square = 1e-30
    for value in range(len(direction)):
        direction[value] = 0
    for row in range(len(weights)):
        weight = weights[row]
        if weight != 0:
            for entry in range(profiles.starts[row], profiles.starts[row + 1]):
                direction[profiles.columns[entry]] += weight * profiles.data[entry]
    for value in range(len(direction)):
        square += direction[value] * direction[value]
    for row in range(len(weights)):
        position = np.float32(0)
        for entry in range(profiles.starts[row], profiles.starts[row + 1]):
            position += direction[profiles.columns[entry]] * profiles.data[entry]
        weights[row] = position / np.sqrt(square)
    return weights


@kernel
def _lift(
    checked: Rows,
    checked_mass: Array,
    own: Array,
    own_mass: Array,
    halves: Ints,
    field_of: Ints,
    totals: Floats,
    mass: Floats,
    lean: float,
    lifts: Array,
    votes: Array,
) -> None:
    """For each entry: the value's share in the entity's half over that in the whole, and its vote."""
    for row in range(len(halves)):
        for entry in range(checked.starts[row], checked.starts[row + 1]):
            value, side = checked.columns[entry], np.uint64(halves[row])
            field = np.uint64(field_of[value])
            whole = (totals[2, value] - own[entry]) / (mass[2, field] - own_mass[row, field])
            in_half = totals[side, value] - own[entry] + lean * whole
            lifts[entry] = in_half / ((mass[side, field] - own_mass[row, field] + lean) * whole)
            votes[entry] = checked.data[entry] / checked_mass[row, field]
