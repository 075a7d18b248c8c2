"""The entities that a shard remembers, with a row of what has been learned of each."""

from typing import Any

import numpy as np

from peerdrift.core.arrays import Bools, Ints, State
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.hash_table import HashTable, pair, row_type
from peerdrift.detectors.kernels import Array

PAST = row_type(
    i8="key first last declared",  # the times of its first and last events, and its group where one is named
    # Of windows: in how many it was seen, the numbers of the first and last of them and of the last with a
    # finding, and how many in a row were suspect.
    i4="windows born latest found suspect",
    f4="taught pause",  # its windows, by how much they taught, and its longest pause
)


class Roster(HashTable):
    def __init__(self, scope: Scope, parameters: Parameters, state: State | None, **more: Any) -> None:
        super().__init__(PAST, state and state["table"], **more)
        self._shard, self._settings, self._parameters = scope.shard, scope.settings.entities, parameters
        self.windows: int = state["windows"] if state else 0  # that have been learned from
        if state:
            self.keep(self._shard.owns(self.rows["key"][1:]))

    def recall(self, now: Array) -> None:
        """Note where each entity's past is. Its `life` differs from the one before it was forgotten."""
        places = self.find(now["key"])
        past = self.rows.take(places)
        is_known = self._is_remembered(past)
        now["place"] = places * is_known
        now["life"] = pair(now["key"], np.where(is_known, past["born"], self.windows))

    def admit(self, now: Array) -> None:
        """Give a blank row to each entity that has no past."""
        if len(new := np.flatnonzero(now["place"] == 0)):
            size, keys = len(self), now["key"][new]
            now["place"][new] = places = self.add(keys)
            for array in self._arrays.values():
                array[places[places <= size]] = array[0]
            self.rows["key"][places], self.rows["born"][places] = keys, self.windows

    def forget(self, size: int) -> int:
        """`size` is that of all shards, and so is the result, up to the entities that were overdue."""
        if size > self._settings.max_entities or not self.windows % 10:  # `recall` is exact meanwhile
            self.keep(self._is_remembered(self.rows[1:]))
        if size > self._settings.max_entities:
            past = self.rows[1:]
            self.keep(self._shard.is_among_best(self._settings.max_entities, past["latest"], past["key"]))
        return min(size, self._settings.max_entities)

    def state(self) -> State:
        return {"table": super().state(), "windows": self.windows}

    def _is_remembered(self, past: Array) -> Bools:
        longest = self._settings.forget_after
        patience: Ints = np.array([0, min(self._parameters.one_off_patience, longest), longest])
        is_remembered: Bools = self.windows - past["latest"] < patience.take(past["windows"], mode="clip")
        return is_remembered
