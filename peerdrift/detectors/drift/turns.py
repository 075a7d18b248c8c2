"""Groups that move, split or merge: many members turn to values that they and the group hardly used."""

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift.naming import LISTED, highest
from peerdrift.detectors.drift.profiles import GroupProfiles
from peerdrift.detectors.drift.samples import pooled
from peerdrift.detectors.drift.shifts import Kind, Shift
from peerdrift.detectors.drift.splits import difference
from peerdrift.detectors.drift.usage import Usage
from peerdrift.detectors.kernels import Array

COMPARED = 3000  # followers and hosts, or a sample of about so many of each, show whether they are alike


class Turns:
    """An entity's turn is the share of a field that is in values which it and its group took up.

    Shares also grow when other values stay away, as on a Sunday. So only what is new to the entity counts.
    """

    def __init__(self, usage: Usage, rows: Ints, groups: GroupProfiles) -> None:
        """The caller fills in `fresh` and `mass`, which are entity by field for the judged `rows`."""
        self._usage, self._tuning, self._groups = usage, usage.tuning, groups
        self._rows, self._places = rows, groups.totals.places[rows]
        self.fresh, self.mass = np.empty((2, len(rows), groups.mass.shape[1]), np.float32)
        totals, field_of = groups.totals, groups.field_of
        mass, past_mass = groups.mass.take(field_of, axis=1), groups.past_mass.take(field_of, axis=1)
        shares = totals.now / np.maximum(mass, 1)
        has_grown = shares > usage.tuning.growth * totals.past / np.maximum(past_mass, 1)
        self.taken_up: Floats = shares * (has_grown & (totals.holders > 1) & (past_mass > 0))

    def shifts(self, earlier: list[Floats]) -> tuple[list[Shift], Floats]:
        """The shifts, and each field's overall turn. The first window only shows what turn is usual."""
        tuning, totals, (groups, fields) = self._tuning, self._groups.totals, self._groups.mass.shape
        cells = (self._places[:, None] * fields + np.arange(fields)).ravel()
        own = (np.bincount(cells, each.ravel(), groups * fields) for each in (self.fresh, self.mass))
        fresh, mass = (each.reshape(groups, fields) for each in self._usage.shard.sum(*own))
        overall = fresh.sum(axis=0) / np.maximum(mass.sum(axis=0), 1)
        if not earlier:
            return [], overall
        usual = np.sort(earlier, axis=0)[-min(2, len(earlier))]  # a turn that came twice is a rhythm
        # About as much of a group's present will be new as only one member held of its past.
        lone = self._usage.dictionary.by_field(totals.past * (totals.past_holders == 1))
        usual = np.maximum(usual, lone / np.maximum(self._groups.past_mass, 1))
        turns = self._excess(fresh, mass, usual)
        best = np.arange(groups), turns.argmax(axis=1)
        by_chance = tuning.standard_errors * np.sqrt(usual[best] / np.maximum(totals.judged, 1))
        may_shift = turns[best] >= np.maximum(tuning.turned / 4, by_chance)
        may_shift &= (totals.judged >= tuning.smallest_group) & (mass[best] >= tuning.least_turned_weight)
        candidates = [(place, best[1][place]) for place in may_shift.nonzero()[0]]
        shifts = [shift for at in candidates if (shift := self._shift(*at, turns[at], usual[at]))]
        # Two groups that merge into each other are one event, told of the lesser.
        ranks = {(shift.group, shift.joined): (shift.members, -shift.group) for shift in shifts}
        told = [s for s in shifts if ranks[s.group, s.joined] <= ranks.get((s.joined, s.group), (np.inf,))]
        return told, overall

    def _excess(self, fresh: Array, mass: Array, usual: Floats) -> Floats:
        """The turn beyond the usual one. Where new values are the rule, as with a counter, there is none."""
        whole = self._tuning.turned
        excess = (fresh - usual * mass) * (usual < whole) / np.maximum(1 - usual, whole)
        return np.asarray(excess / np.maximum(mass, 1))

    def _shift(self, place: int, field: int, turn: float, usual: Floats) -> Shift | None:
        """In a merger each side keeps half of its ways, so half a turn is enough. A quarter is none."""
        tuning, members = self._tuning, (self._places == place).nonzero()[0]
        whole, half, quarter = tuning.turned, tuning.turned / 2, tuning.turned / 4
        rows, mass = self._rows[members], self.mass[members, field].astype(float)
        own = self._excess(self.fresh[members, field], mass, usual)
        keys = self._usage.past.keys[rows]
        _, turns, mass = pooled(self._usage.shard, keys, turns=own, mass=mass).values()

        turned, stayed = turns >= whole, (turns < whole) & (mass > 0)
        fewest_apart = max(tuning.smallest_group, tuning.least_split * len(turns))
        is_split = min(turned.sum(), stayed.sum()) >= fewest_apart
        is_split = is_split and np.average(turns[stayed], weights=mass[stayed]) < quarter  # or it is a fad
        least, fewest = (whole, 0) if is_split else (quarter, len(turns) / 2)
        moved, followers = int(np.count_nonzero(turns >= least)), rows[own >= least]
        weight, shares = mass[turns >= least].sum(), self.taken_up[place]
        if moved < max(tuning.smallest_group, fewest) or weight < tuning.least_turned_weight:
            return None
        joined = self._joined(place, followers, moved, shares > 0) if is_split or turn >= half else NO_GROUP
        if not is_split and joined == NO_GROUP and turn < whole:
            return None
        kind: Kind = "split" if is_split else "moved" if joined == NO_GROUP else "merged"
        values = self._usage.dictionary.labels[highest(shares, LISTED)].tolist()
        return Shift(kind, int(self._groups.totals.ids[place]), len(turns), moved, followers, joined, values)

    def _joined(self, place: int, followers: Ints, moved: int, is_taken_up: Bools) -> int:
        """The group whose values the followers took up, if they now do what it does."""
        usage, totals, weights = self._usage, self._groups.totals, self._usage.weights.take(followers)
        [used] = usage.shard.sum(np.bincount(weights.columns, weights.data, len(is_taken_up)))
        resemblance = (used[:, None] * self._groups.log_lift)[is_taken_up].sum(axis=0)
        source = resemblance[: len(totals.ids)].argmax()
        if source == place or totals.judged[source] < self._tuning.smallest_group:
            return NO_GROUP
        hosts = usage.drawn(self._rows[self._places == source], totals.judged[source] / COMPARED, 0)
        rows = np.append(hosts, usage.drawn(followers, moved / COMPARED, 0))
        sides = np.arange(len(rows)) >= len(hosts)
        both = pooled(usage.shard, usage.past.keys[rows], weights=usage.weights.take(rows), sides=sides)
        gap = difference(both["weights"], both["sides"], usage.dictionary, self._tuning)
        return int(totals.ids[source]) if gap < self._tuning.alike else NO_GROUP
