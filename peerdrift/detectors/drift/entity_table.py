"""What is remembered of each entity, and when it is forgotten."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from peerdrift.core.arrays import Bools, Ints, State, Strings
from peerdrift.core.texts import keys_of
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift.matrices import STEPS, Rows, starts_of
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.hash_table import HashTable, row_type
from peerdrift.detectors.shards import Shard

KEY_BITS = 40  # of a key, the low ones; among entities that were absent equally long, the lowest is kept


@dataclass(frozen=True)
class EntityTable:
    """One row for each of a shard's entities, sorted by name. No array is changed in place.

    Times count the windows that held a record.
    """

    names: Strings
    keys: Ints
    history: Rows  # entity by value: its decayed weights
    groups: Ints
    records: Ints  # in all windows so far
    windows: Ints  # in which it was active
    last_seen: Ints
    moves: Ints
    moved_at: Ints
    moved_to: Ints
    missed_shift: Bools  # its group shifted while it was away

    @classmethod
    def newcomers(cls, names: Strings) -> Self:
        zeros, nowhere = np.zeros(len(names), np.int64), np.full(len(names), NO_GROUP)
        past = Rows.blank(zeros), nowhere, zeros, zeros, zeros, zeros, zeros, nowhere, zeros > 0
        return cls(names, keys_of(names), *past)

    def __len__(self) -> int:
        return len(self.names)

    def find(self, keys: Ints) -> Ints:
        """The row of each of these entities, or -1."""
        return self._index.find(keys) - 1

    def groups_of(self, keys: Ints) -> Ints:
        return np.asarray(self._index.get(keys)["group"])

    def only(self, is_kept: Bools) -> Self:
        if len(rows := is_kept.nonzero()[0]) == len(self):
            return self
        return type(self)(**{name: column.take(rows) for name, column in self._columns().items()})

    def admit(self, names: Strings) -> tuple[Self, Ints, Ints]:
        """The table with these sorted newcomers in it, the rows of its former entities, and theirs."""
        new_rows = self.names.searchsorted(names) + np.arange(len(names))
        is_new = np.zeros(len(self) + len(names), bool)
        is_new[new_rows] = True
        old_rows = (~is_new).nonzero()[0]
        order = np.empty(len(is_new), np.int64)
        order[old_rows], order[new_rows] = np.arange(len(self)), np.arange(len(self), len(order))
        ours, theirs = self._columns(), self.newcomers(names)._columns()
        for columns in (ours, theirs):
            columns["history"] = columns["history"].lengths
        both = {name: np.concatenate([ours[name], theirs[name]])[order] for name in ours}
        history = self.history._replace(starts=starts_of(both.pop("history")))
        return type(self)(history=history, **both), old_rows, new_rows

    def seen_last(self, among: Bools | slice, most: int, shard: Shard) -> Bools:
        """Whether each of these is one of the `most` in all shards that were seen last."""
        low_bits = self.keys[among] % 2**KEY_BITS
        return shard.is_among_best(most, self.last_seen[among], -low_bits << (63 - KEY_BITS))

    def after(self, records: Ints, movers: Ints, is_shifted: Bools, now: int) -> Self:
        """With a window's records counted. `is_shifted` marks those whose group shifted in it."""
        is_active, has_moved = records > 0, np.bincount(movers, minlength=len(self)) > 0
        return replace(
            self,
            records=self.records + records,
            windows=self.windows + is_active,
            last_seen=np.where(is_active, now, self.last_seen),
            moves=self.moves + has_moved,
            moved_at=np.where(has_moved, now, self.moved_at),
            moved_to=np.where(has_moved, self.groups, self.moved_to),
            missed_shift=(self.missed_shift | is_shifted) & ~is_active,
        )

    def recent(self, now: int, forget_after: int, tuning: DriftParameters) -> Self:
        patience = np.where(self.windows == 1, min(tuning.patience, forget_after), forget_after)
        return self.only(now - self.last_seen < patience)

    def usual_counts(self, rows: Ints, decay: float) -> Rows:
        """Roughly how many records of a window hold each value: the histories with their damping undone."""
        history = self.history.take(rows)
        factors = (1 - decay) / (1 - decay ** np.maximum(self.windows[rows], 1))
        return history.with_data(np.exp2(history.data * factors.repeat(history.lengths)) - 1)

    def state(self) -> State:
        """Four bytes for each entry of a history."""
        starts, columns, data = self.history
        steps = np.multiply(data, STEPS, out=np.empty(len(data), np.uint16), casting="unsafe")
        stored = {name: column for name, column in self._columns().items() if name != "keys"}
        return stored | {"history": [starts, columns, steps]}

    @classmethod
    def from_state(cls, state: State, shard: Shard) -> Self:
        """The state may be a parent shard's, with the entities of others in it."""
        (starts, columns, steps), keys = state["history"], keys_of(state["names"])
        history = Rows(starts, columns, steps * np.float32(1 / STEPS))
        whole: State = state | {"keys": keys, "history": history}
        return cls(**whole).only(shard.owns(keys))

    @cached_property
    def _index(self) -> HashTable:
        index = HashTable(row_type(i8="key group"))
        index.add(self.keys)
        index.rows["group"] = np.append(NO_GROUP, self.groups)
        return index

    def _columns(self) -> State:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
