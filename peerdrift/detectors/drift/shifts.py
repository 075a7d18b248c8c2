"""A group's shift, and what is remembered of earlier ones."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.shards import Shard

MOST_TOLD = 500  # shifts that are remembered

Kind = Literal["moved", "split", "merged"]


@dataclass(frozen=True, slots=True)
class Shift:
    kind: Kind
    group: int
    members: int  # that were judged
    moved: int  # of those
    followers: Ints  # the rows of the shard's own among them
    joined: int  # an existing group, or NO_GROUP
    values: list[str]  # the main ones that it took up
    landing: int = NO_GROUP  # the other group that most of them are in once reclustered

    def landed(self, groups: Ints, shard: Shard) -> Self:
        ids, counts = shard.counts(groups[self.followers])
        main = int(ids[counts.argmax()])
        return replace(self, landing=main) if 2 * counts.max() > self.moved and main != self.group else self


@dataclass(frozen=True, slots=True)
class ShiftMemory:
    usual: list[Floats] = field(default_factory=list)  # each field's overall turn, in recent windows
    told: list[tuple[int, list[str]]] = field(default_factory=list)  # a group, and the values that it took up
    routes: list[tuple[int, int, int]] = field(default_factory=list)  # of recent shifts: from, to and when

    def is_news(self, shift: Shift) -> bool:
        """A turn that comes with every weekend is told once."""
        earlier = (values for group, values in self.told if group == shift.group)
        return all(2 * len(set(values) & set(shift.values)) < len(shift.values) for values in earlier)

    def is_late_follower(self, groups: Ints, destinations: Ints) -> Bools:
        """Who goes where part of its group has just gone. Members with few records may show that late."""
        follows = np.zeros(len(groups), bool)
        for origin, landing, _ in self.routes:
            follows |= (groups == origin) & (destinations == landing)
        return follows

    def after(self, turn: Floats, news: list[Shift], now: int, tuning: DriftParameters) -> Self:
        told = self.told + [(shift.group, shift.values) for shift in news]
        routes = self.routes + [
            (shift.group, shift.landing, now) for shift in news if shift.landing != NO_GROUP
        ]
        routes = [(origin, to, when) for origin, to, when in routes if now - when < tuning.settling]
        return type(self)([*self.usual, turn][-tuning.memory :], told[-MOST_TOLD:], routes)
