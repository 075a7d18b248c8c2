"""An entity's score: the log odds that it moved, and that its peers did not.

    ratio = product over its values of (1 - m + m destination / stay) ^ evidence
    score = log( sum of prior * ratio  /  (1 + sum of company * ratio) )

The sums go over destinations: each other group, and last "elsewhere". m is the share of a mover's values
that come from its destination, and company is the share of its peers that went there too.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift.forecast import FieldFit, Forecast
from peerdrift.detectors.drift.profiles import GroupProfiles
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.usage import Usage
from peerdrift.detectors.kernels import Array, kernel, vector_kernel
from peerdrift.detectors.shards import GRAIN

MOST_NATS = 600  # keeps a ratio within floating point
ROOT_OF_HALF = int(np.float32(0.5**0.5).view(np.int32))  # its bits


@dataclass(frozen=True, slots=True)
class Odds:
    """One row for each of the shard's entities. The scores of one that was not judged are NaN."""

    scores: Floats
    alone: Floats  # the score if no peer had moved
    destinations: Ints  # a group's id, or NO_GROUP for elsewhere
    bound_for: Ints  # its place
    leaning: Floats  # group by destination: the members in all shards whose `alone` is above 0
    highest: float  # `alone`, in all shards

    @classmethod
    def of(cls, usage: Usage, rows: Ints, ratios: Floats, totals: GroupTotals) -> Self:
        """From the `move_ratios` of the entities in `rows`."""
        places, tuning = totals.places, usage.tuning
        prior = np.concatenate([totals.sizes / totals.sizes.sum(), [tuning.elsewhere]])
        (alone, excuses), bound_for = np.full((2, len(places)), np.nan), np.full(len(places), -1)
        routes = np.zeros((2, len(totals.ids), len(prior)))
        _weigh_alone(ratios, rows, places, prior, alone, bound_for, routes)
        (went, leaning), highest = usage.shard.sum(routes, [alone[rows].max(initial=0)])
        # One peer, or far fewer than make a split, excuse nobody. Otherwise drifters would hide each other.
        went -= np.maximum(1, tuning.least_split / 2 * totals.judged)[:, None]
        _weigh_company(ratios, rows, places, prior, alone, went, excuses)
        alone, destinations = np.log(alone), np.concatenate([totals.ids, [NO_GROUP]])[bound_for]
        scores = alone - np.log1p(excuses / np.maximum(totals.judged, 1)[places])
        return cls(scores, alone, destinations, bound_for, leaning, np.log(max(highest)))


def move_ratios(usage: Usage, rows: Ints, forecast: Forecast, fit: FieldFit, groups: GroupProfiles) -> Floats:
    """Entity by destination, beside a stayer, who may do just what its peers do for a window."""
    used, mass, past_mass, tuning = forecast.used, forecast.mass, forecast.past_mass, usage.tuning
    # A history that is short beside this window may not have shown all the entity's ways yet.
    trust = np.maximum(mass, 1) ** -tuning.temper * past_mass / np.maximum(past_mass + mass, 1e-9)
    trust[usage.records[rows] == 1] *= tuning.single_record
    repeats = used.data ** fit.repeat_power.astype(np.float32)[groups.field_of].take(used.columns)

    moved = np.zeros((len(rows), groups.destinations.shape[1]), np.float32)
    like_peers = np.zeros(len(rows))
    shares = fit.peer_share.astype(np.float32), np.float32(tuning.moved_share)
    _add_evidence(forecast, repeats, trust, groups.field_of, *shares, groups.destinations, moved, like_peers)
    stayed = np.logaddexp(np.log(1 - tuning.like_peers), np.log(tuning.like_peers) + like_peers)
    ratios = moved[:, : len(groups.totals.ids) + 1] - stayed[:, None]
    return np.asarray(np.exp(np.clip(ratios, -MOST_NATS, MOST_NATS, out=ratios), out=ratios))


@vector_kernel
def _log(number: np.float32) -> np.float32:
    """Right to six digits. Unlike the library's, it is worked out for many numbers in one instruction.

    The number is m 2^e with m near 1, and log m = 2 (t + t^3/3 + t^5/5 + ...) for t = (m - 1) / (m + 1).
    """
    bits = np.float32(number).view(np.int32)
    exponent = np.int32(np.int32(bits - ROOT_OF_HALF) >> 23)
    near_one = np.int32(bits - (exponent << 23)).view(np.float32)
    t = (near_one - np.float32(1)) / (near_one + np.float32(1))
    series = t * (np.float32(2) + t * t * (np.float32(2 / 3) + t * t * np.float32(2 / 5)))
    return np.float32(np.float32(exponent) * np.float32(np.log(2)) + series)


@vector_kernel
def _add_evidence(
    forecast: Forecast,
    repeats: Array,
    trust: Array,
    field_of: Ints,
    peer_share: Array,
    moved_share: np.float32,
    destinations: Array,
    moved: Array,
    like_peers: Floats,
) -> None:
    used, kept_share = forecast.used, np.float32(1) - moved_share
    for row in range(len(moved)):
        for entry in range(used.starts[row], used.starts[row + 1]):
            value, peers = used.columns[entry], forecast.peers[entry]
            field = np.uint64(field_of[value])
            habit = forecast.before[entry] / max(forecast.past_mass[row, field], np.float32(1e-9))
            slope = moved_share / (habit + peer_share[field] * (peers - habit))
            evidence = repeats[entry] * trust[row, field]
            like_peers[row] += evidence * _log(kept_share + slope * peers)
            for place in range(destinations.shape[1]):
                moved[row, place] += evidence * _log(kept_share + slope * destinations[value, place])


@kernel
def _weigh_alone(
    ratios: Floats, rows: Ints, places: Ints, prior: Floats, alone: Floats, best: Ints, routes: Floats
) -> None:
    """`routes` has two tables of group by destination: the chances of having gone, and those who lean."""
    for at in range(len(rows)):
        home, odds, highest, likeliest = places[rows[at]], 0.0, 0.0, 0
        ratios[at, home] = 0
        for place in range(len(prior)):
            own = prior[place] * ratios[at, place]
            odds += own
            if own > highest:
                highest, likeliest = own, place
        for place in range(len(prior)):
            routes[0, home, place] += np.rint(prior[place] * ratios[at, place] / (1 + odds) / GRAIN) * GRAIN
        alone[rows[at]], best[rows[at]] = odds, likeliest
        routes[1, home, likeliest] += odds > 1


@kernel
def _weigh_company(
    ratios: Floats, rows: Ints, places: Ints, prior: Floats, alone: Floats, went: Floats, excuses: Floats
) -> None:
    for at in range(len(rows)):
        home, excuse = places[rows[at]], 0.0
        for place in range(len(prior)):
            if went[home, place] > 0:
                own = prior[place] * ratios[at, place] / (1 + alone[rows[at]])
                excuse += max(went[home, place] - own, 0.0) * ratios[at, place]
        excuses[rows[at]] = excuse
