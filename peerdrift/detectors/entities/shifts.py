"""Groups that move, split or merge: many members turn to values that the group hardly used before."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array

from peerdrift.detectors.entities.matrices import blocks, rows_of, sum_by_field, with_data
from peerdrift.detectors.entities.peers import Peers
from peerdrift.events import Floats, Ints, State
from peerdrift.verdicts import NO_GROUP

GROWTH = 4  # a value is taken up when its share in a group grows by this factor
TURNED = 0.5  # the share of a field in such values, beyond the usual, at which an entity or group has turned
UNTURNED = 0.15  # those who stay behind in a split are below this on average; in a fad, everybody is above
FEWEST, LEAST_SHARE = 3, 0.15  # of a group's members, on either side of a split
LEAST_WEIGHT = 20  # of followers' values in the field: a handful of records turn by chance
LIKENESS = 0.7  # followers joined a group if they resemble it at least this much as its members do
USUAL_WINDOWS = 5
REMEMBERED = 500  # shifts, so that one that comes with every weekend is told once
SIGNATURE = 8  # values by which a shift is recognised


@dataclass(frozen=True, slots=True)
class Shift:
    kind: Literal["moved", "split", "merged"]
    group: int
    members: int  # that were active
    followers: Ints
    joined: int  # an existing group, or NO_GROUP
    is_news: bool  # False where the group has made this turn before


@dataclass(slots=True)
class ShiftWatch:
    usual: list[Floats] = field(default_factory=list)  # by recent window: each field's share in new values
    told: list[tuple[int, list[str]]] = field(default_factory=list)  # a group, and the values that it took up

    def find(self, now: csr_array, peers: Peers, rows: Ints, labels: list[str]) -> list[Shift]:
        """`rows` are the entities with a group and with records."""
        now_shares = peers.now / np.maximum(peers.now_mass, 1)[peers.field_of]
        taken_up = now_shares > GROWTH * peers.past / np.maximum(peers.past_mass, 1)[peers.field_of]
        taken_up &= (peers.past_mass > 0)[peers.field_of]  # a field that was empty before has not turned
        fresh, mass = np.zeros((2, len(rows), len(peers.now_mass)))
        for block in blocks(len(rows)):
            part = now[rows[block]]
            is_fresh = taken_up[part.indices, peers.places[rows[block]][rows_of(part)]]
            fresh[block] = sum_by_field(with_data(part, part.data * is_fresh), peers.field_of)
            mass[block] = sum_by_field(part, peers.field_of)

        earlier = self.usual
        self.usual = [*earlier, fresh.sum(axis=0) / np.maximum(mass.sum(axis=0), 1)][-USUAL_WINDOWS:]
        if not earlier:
            return []
        # In a field where new values are the rule, such as a counter, nothing stands out.
        usual = np.quantile(earlier, 0.5, axis=0, method="lower")
        turns = (fresh / np.maximum(mass, 1) - usual) / np.maximum(1 - usual, TURNED) * (usual < TURNED)

        found = {}
        for place in range(len(peers.ids)):
            members = np.flatnonzero(peers.places[rows] == place)
            if len(members) >= FEWEST and (turn := _turn(turns[members], mass[members])):
                found[place] = len(members), rows[members[turn[1]]], turn[0]
        shifts = []
        for place, (count, followers, is_split) in found.items():
            group, joined = int(peers.ids[place]), _joined(now[followers], peers, list(found))
            growth = now_shares[:, place] * taken_up[:, place]
            values = [labels[v] for v in np.argsort(-growth, kind="stable")[:SIGNATURE] if growth[v]]
            is_news = self._is_news(group, values)
            if is_split:
                shifts.append(Shift("split", group, count, followers, joined, is_news))
            else:
                shifts.append(
                    Shift("moved" if joined < 0 else "merged", group, count, followers, joined, is_news)
                )
        return shifts

    def _is_news(self, group: int, values: list[str]) -> bool:
        if any(g == group and 2 * len(set(values) & set(before)) >= len(values) for g, before in self.told):
            return False
        self.told = [*self.told, (group, values)][-REMEMBERED:]
        return True

    def state(self) -> State:
        return {"usual": self.usual, "told": self.told}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state)


def _turn(turns: Floats, mass: Floats) -> tuple[bool, Ints] | None:
    """From a group's members by fields: whether it split, and who turned. None if it did not shift."""
    field = (turns * mass).sum(axis=0).argmax()
    turns, mass = turns[:, field], mass[:, field]
    turned, stayed = turns >= TURNED, (turns < TURNED) & (mass > 0)
    fewest = max(FEWEST, LEAST_SHARE * len(turns))
    if turned.sum() < fewest or mass[turned].sum() < LEAST_WEIGHT:
        return None
    if stayed.sum() >= fewest and np.average(turns[stayed], weights=mass[stayed]) < UNTURNED:
        return True, np.flatnonzero(turned)
    if np.average(turns, weights=mass) >= TURNED:
        return False, np.flatnonzero(turns >= UNTURNED)
    return None


def _joined(followers: csr_array, peers: Peers, shifted: list[int]) -> int:
    """The steady group whose ways the followers took up, if there is one."""
    theirs = peers.resemblance(followers).sum(axis=0) / followers.sum()
    theirs[shifted] = -np.inf
    best = theirs.argmax()
    past = csr_array(peers.past[None, :, best])
    members = peers.resemblance(past)[0, best] / max(past.sum(), 1)
    return int(peers.ids[best]) if theirs[best] > LIKENESS * abs(members) else NO_GROUP
