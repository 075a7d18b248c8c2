"""What an entity would do if it stayed: its own habits, mixed with what its peers do now.

    stay = (1 - w) habit + w peers

The peer share w, and how far the repeats of a value count, are fitted for each field.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import lgamma, log
from typing import NamedTuple, Self

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints, State
from peerdrift.detectors.drift.matrices import Rows, blocks
from peerdrift.detectors.drift.profiles import GroupProfiles
from peerdrift.detectors.drift.samples import pooled
from peerdrift.detectors.drift.usage import Usage
from peerdrift.detectors.kernels import Array, kernel

PILOT, FEWEST_IN_PILOT = 10_000, 30  # the fields are fitted on about this many values, of so many entities
EM_ROUNDS = 8
CONCENTRATIONS = 2.0 ** np.arange(-1, 7)  # from "repeats say nothing" to "nearly independent"


class Forecast(NamedTuple):
    used: Rows  # entity by value: this window's weights
    places: Ints  # of the entities' groups
    mass: Array  # entity by field: its weight now
    past_mass: Array  # and in its history
    before: Array  # for each entry of `used`: the value's weight in that history
    peers: Array  # and its share among the entity's peers now, without the entity

    @classmethod
    def of(cls, used: Rows, history: Rows, places: Ints, groups: GroupProfiles) -> Self:
        mass, past_mass = (each.by_field(groups.field_of, groups.mass.shape[1]) for each in (used, history))
        before = history.at(used, len(groups.field_of))
        peers = groups.peers(used, mass, history, past_mass, before, places)
        return cls(used, places, mass, past_mass, before, peers)

    def news(self, taken_up: Floats, field_of: Ints, growth: float) -> tuple[Array, Bools, Bools]:
        """Entity by field: its weight in values that it has gained and its group has `taken_up`.

        Then for each entity: whether most of a field is new to it, and most of that is rare in its peers.
        """
        fresh, new, rare = np.zeros((3, *self.mass.shape), np.float32)
        _weigh_news(self, taken_up, field_of, float(growth), fresh, new, rare)
        is_new = (2 * new > self.mass) & (self.past_mass > 0)
        return fresh, is_new.any(axis=1), (is_new & (2 * rare > new)).any(axis=1)


def forecasts(usage: Usage, rows: Ints, groups: GroupProfiles) -> Iterator[tuple[slice, Forecast]]:
    for at in blocks(len(rows)):
        used, history = usage.weights.take(rows[at]), usage.past.history.take(rows[at])
        yield at, Forecast.of(used, history, groups.totals.places[rows[at]], groups)


@dataclass(frozen=True, slots=True)
class FieldFit:
    peer_share: Floats
    repeat_power: Floats  # a value's weight counts to this power: near 0 where values come in runs

    @classmethod
    def of(cls, usage: Usage, rows: Ints, groups: GroupProfiles) -> Self:
        """All shards fit it alike, on one sample of their judged `rows`."""
        totals, past = groups.totals, usage.past
        wanted = max(PILOT * totals.active.sum() / totals.holders.sum(), FEWEST_IN_PILOT)
        rows = usage.drawn(rows, totals.judged.sum() / wanted, -usage.now)
        own: State = {"used": usage.weights, "history": past.history, "places": totals.places}
        sample = pooled(usage.shard, past.keys[rows], **{name: own[name].take(rows) for name in own})
        _, used, history, places = sample.values()
        forecast = Forecast.of(used, history, places, groups)

        fields, count = groups.field_of[used.columns], forecast.mass.shape[1]
        cells = used.rows * count + fields
        past_mass = forecast.past_mass.take(cells)
        habit, peers = forecast.before / np.maximum(past_mass, 1e-9, dtype=float), forecast.peers
        # Every entity with a past in the field has one vote.
        votes = used.data / forecast.mass.take(cells) * (past_mass > 0)
        share, likelihoods = np.full(count, 1 / 2), np.zeros((count, len(CONCENTRATIONS)))
        odds, voters = habit / peers, np.bincount(fields, votes, count)
        for _ in range(EM_ROUNDS):
            share = (_from_peers(votes, odds, fields, 1 / share - 1, np.zeros(count)) + 1 / 2) / (voters + 1)
        uses = np.maximum(np.exp2(used.data, dtype=float) - 1, 1)
        sums = np.bincount(cells, uses)
        _add_likelihoods(uses, habit + share[fields] * (peers - habit), fields, sums, likelihoods)
        concentration = CONCENTRATIONS[likelihoods.argmax(axis=1)]
        return cls(share, concentration / (concentration + usage.tuning.bursty))


@kernel
def _from_peers(votes: Array, odds: Floats, fields: Ints, prior: Floats, sums: Floats) -> Floats:
    """Each field's votes that the peers explain. The odds are those for an entry's habit against them."""
    for entry in range(len(votes)):
        sums[fields[entry]] += votes[entry] / (1 + prior[fields[entry]] * odds[entry])
    return sums


@kernel
def _add_likelihoods(uses: Floats, stay: Floats, fields: Ints, totals: Array, likelihoods: Floats) -> None:
    """Field by concentration, of a Dirichlet-multinomial. `totals` has each entity's uses, field by field."""
    for at in range(len(CONCENTRATIONS)):
        weight, base = CONCENTRATIONS[at], lgamma(CONCENTRATIONS[at])
        for entry in range(len(uses)):
            expected = weight * stay[entry]
            gain = log(expected) if uses[entry] == 1 else lgamma(expected + uses[entry]) - lgamma(expected)
            likelihoods[fields[entry], at] += gain
        for cell in range(len(totals)):
            likelihoods[cell % len(likelihoods), at] -= lgamma(weight + totals[cell]) - base


@kernel
def _weigh_news(
    forecast: Forecast, taken_up: Floats, field_of: Ints, growth: float, fresh: Array, new: Array, rare: Array
) -> None:
    used = forecast.used
    for row in range(len(fresh)):
        for entry in range(used.starts[row], used.starts[row + 1]):
            value, weight, before = used.columns[entry], used.data[entry], forecast.before[entry]
            field = np.uint64(field_of[value])
            is_rare = weight >= growth * forecast.peers[entry] * forecast.mass[row, field]
            fresh[row, field] += weight * (
                (weight > growth * before) & (taken_up[forecast.places[row], value] > 0)
            )
            new[row, field] += weight * (before == 0)
            rare[row, field] += weight * ((before == 0) & is_rare)
