"""Each entity's habit: the running mean of its recent records, in a table of fixed size."""

from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from peerdrift.config.fields import Fields
from peerdrift.detectors.estimators.neighbours import Matrix
from peerdrift.events import Events, Ints, State, Strings

SLOTS = 1 << 18  # entities remembered; when a bucket is full, its longest-silent entity is forgotten
BUCKET = 8
MEMORY = 24  # records: long enough to average over an entity that alternates between two kinds of work
MOST_NUMBERS = 32  # the first so many tell peers apart, which bounds the table for wide records
SKETCH = 8  # columns into which attribute values are hashed, as random signs
SIGNS = np.where(np.arange(1 << SKETCH)[:, None] >> np.arange(SKETCH) & 1, 1, -1).astype(np.float32)
KEY, COUNT, LAST_SEEN = range(3)


class Habits:
    def __init__(self, fields: Fields) -> None:
        columns = min(len(fields.numbers), MOST_NUMBERS) + SKETCH * bool(fields.attributes)
        # Peers are compared on numbers, so without numbers a habit is of no use.
        self.width = 1 + columns if fields.entity and fields.numbers else 0
        self._clock = 0
        self._entries = np.zeros((SLOTS if self.width else 0, 3), np.int64)
        self._means = np.zeros((len(self._entries), columns), np.float32)

    def advance(self, events: Events, *, learn: bool = True) -> Matrix:
        """The habit of each record's first entity just before that record, or NaN while it has none."""
        habits = np.full((len(events), self.width), np.nan, np.float32)
        if self.width:
            owners = np.flatnonzero(events.entities.lengths)
            keys = _hashes(events.entities.values[events.entities.offsets[owners]])
            _advance(keys, owners, traits_of(events), self._clock, learn, self._entries, self._means, habits)
            self._clock += len(owners) * learn
        return habits

    def state(self) -> State:
        slots = np.flatnonzero(self._entries[:, COUNT])
        return {
            "clock": self._clock,
            "slots": slots,
            "entries": self._entries[slots],
            "means": self._means[slots],
        }

    @classmethod
    def from_state(cls, fields: Fields, state: State) -> Self:
        habits = cls(fields)
        habits._clock = state["clock"]
        habits._entries[state["slots"]] = state["entries"]
        habits._means[state["slots"]] = state["means"]
        return habits


def _hashes(strings: Strings) -> Ints:
    digests = map(xxh3_64_intdigest, map(str.encode, strings.tolist()))
    return np.fromiter(digests, np.uint64, len(strings)).view(np.int64)


def traits_of(events: Events) -> Matrix:
    """What is averaged. arcsinh needs no fitted scale, and keeps one huge value from ruling a habit."""
    numbers = np.arcsinh(np.ascontiguousarray(events.numbers[:, :MOST_NUMBERS])).astype(np.float32)
    if not events.attributes:
        return numbers
    sketch = np.zeros((len(events), SKETCH), np.float32)
    for field, column in enumerate(events.attributes):
        # Each attribute reads other bits of the hash, so that one word means different things in two of them.
        patterns = _hashes(column.values) >> field % (64 - SKETCH) & len(SIGNS) - 1
        _add_signs(column.offsets, patterns, SIGNS, sketch)
    return np.hstack([numbers, sketch])


@njit(cache=True, nogil=True)
def _add_signs(offsets: Ints, patterns: Ints, signs: Matrix, sketch: Matrix) -> None:
    for row in range(len(sketch)):
        for value in range(offsets[row], offsets[row + 1]):
            for column in range(SKETCH):
                sketch[row, column] += signs[patterns[value], column]


@njit(cache=True, nogil=True)
def _slot(key: int, entries: NDArray[np.int64]) -> int:
    """The key's own slot, or else the longest-silent one of its bucket."""
    first = oldest = key & (len(entries) - BUCKET)
    for slot in range(first, first + BUCKET):
        if entries[slot, KEY] == key:
            return slot
        if entries[slot, LAST_SEEN] < entries[oldest, LAST_SEEN]:
            oldest = slot
    return oldest


@njit(cache=True, nogil=True)
def _advance(
    keys: Ints,
    owners: Ints,
    traits: Matrix,
    clock: int,
    learn: bool,
    entries: Ints,
    means: Matrix,
    out: Matrix,
) -> None:
    for place in range(len(keys)):
        row, slot = owners[place], _slot(keys[place], entries)
        count = entries[slot, COUNT] if entries[slot, KEY] == keys[place] else 0
        weight = 1 / min(count + 1, MEMORY)
        if count:
            out[row, 0] = min(count, MEMORY)
        for column in range(means.shape[1]):
            mean, trait = means[slot, column], traits[row, column]
            if count:
                out[row, 1 + column] = mean
            if learn and (count == 0 or np.isnan(mean)):
                means[slot, column] = trait
            elif learn and not np.isnan(trait):
                means[slot, column] = mean + weight * (trait - mean)
        if learn:
            entries[slot, KEY], entries[slot, COUNT] = keys[place], count + 1
            entries[slot, LAST_SEEN] = clock + place + 1
