"""Each entity's profile: the running mean of its recent records, in a table of bounded size."""

from copy import deepcopy

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.core.events import Events
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.kernels import kernel
from peerdrift.detectors.records.hashed import ENTITY, HashedRecords

SLOTS = 1 << 18  # entities remembered; when a bucket is full, its longest-silent entity is forgotten
BUCKET = 8
MOST_NUMBERS = 32  # the first so many tell peers apart, which bounds the table for wide records
SKETCH = 8  # columns into which attribute values are hashed, as random signs
KEY, COUNT, LAST_SEEN = range(3)


class EntityProfiles:
    """A hash table of buckets. A full bucket doubles the table, until it has SLOTS."""

    def __init__(self, fields: Fields, memory: int, state: State | None = None) -> None:
        columns = min(len(fields.numbers), MOST_NUMBERS) + SKETCH * bool(fields.attributes)
        # Peers are compared on numbers, so without numbers a profile is of no use.
        self._width = 1 + columns if fields.entity and fields.numbers else 0
        self._memory, self._clock = memory, 0
        self._entries = np.zeros((BUCKET, 3), np.int64)
        self._means = np.zeros((BUCKET, columns), np.float32)
        if state:
            self._restore(state)

    def advance(self, records: HashedRecords, *, learn: bool = True) -> Matrix:
        """For each record, the profile of its first entity just before it, or NaN while there is none.

        A profile is the number of records behind it, and then the mean of their traits.
        """
        found = np.empty((len(records.numbers), self._width), np.float32)
        if not self._width:
            return found
        traits, done = traits_of(records), 0
        while True:
            mode = self._memory, learn, len(self._entries) < SLOTS
            table = self._clock, self._entries, self._means
            done, self._clock = _advance(records.offsets, records.keys, traits, done, *mode, *table, found)
            if done == len(found):
                return found
            self._grow()

    def begin(self, events: Events) -> Matrix:
        """Advance over the first records. Each gets the profile of its entity's others, also later ones."""
        after = deepcopy(self).advance(HashedRecords.of(events[::-1]))[::-1]
        both = np.stack([self.advance(HashedRecords.of(events)), after])
        counts = np.where(np.isnan(both), 0, both[..., :1])
        with np.errstate(invalid="ignore"):  # with no other record, a mean is not known
            profiles: Matrix = np.nansum(both * counts, axis=0) / counts.sum(axis=0)
        profiles[:, :1] = counts[..., :1].sum(axis=0).clip(max=self._memory)
        return profiles

    def state(self) -> State:
        slots = np.flatnonzero(self._entries[:, COUNT])
        return {
            "clock": self._clock,
            "size": len(self._entries),
            "slots": slots,
            "entries": self._entries[slots],
            "means": self._means[slots],
        }

    def _grow(self) -> None:
        """One more bit of each key decides whether it stays or moves to the new half."""
        state = self.state()
        slots = state["slots"] + (state["entries"][:, KEY] & state["size"])
        self._restore({**state, "size": 2 * state["size"], "slots": slots})

    def _restore(self, state: State) -> None:
        self._clock = state["clock"]
        self._entries = np.zeros((state["size"], 3), np.int64)
        self._means = np.zeros((state["size"], self._means.shape[1]), np.float32)
        self._entries[state["slots"]], self._means[state["slots"]] = state["entries"], state["means"]


def usual_numbers(profiles: Matrix, count: int) -> Floats:
    """The typical value of each of `count` numbers behind these profiles, or NaN where it is not known."""
    numbers, known = np.full((len(profiles), count), np.nan), min(count, MOST_NUMBERS)
    numbers[:, :known] = np.sinh(profiles[:, 1 : 1 + known].clip(-700, 700), dtype=np.float64)  # no overflow
    return numbers


def traits_of(records: HashedRecords) -> Matrix:
    """What is averaged. arcsinh needs no fitted scale, and keeps one huge value from ruling a profile."""
    numbers = np.arcsinh(np.ascontiguousarray(records.numbers[:, :MOST_NUMBERS]))
    traits = np.zeros((len(numbers), numbers.shape[1] + SKETCH * (records.offsets.shape[1] > 1)), np.float32)
    _fill(numbers, records.offsets, records.keys, traits)
    return traits


@kernel
def _fill(numbers: Floats, offsets: Ints, keys: Ints, traits: Matrix) -> None:
    for row in range(len(traits)):
        for column in range(numbers.shape[1]):
            traits[row, column] = numbers[row, column]
        for field in range(offsets.shape[1] - 1):
            for value in range(offsets[row, 1 + field], offsets[row + 1, 1 + field]):
                # Each attribute reads other bits, so that one word means different things in two of them.
                bits = keys[value] >> field % (64 - SKETCH)
                for bit in range(SKETCH):
                    traits[row, np.uint64(numbers.shape[1] + bit)] += np.float32(2 * (bits >> bit & 1) - 1)


@kernel
def _slot(key: int, entries: Ints) -> int:
    """The key's own slot, or else the longest-silent one of its bucket."""
    first = oldest = key & (len(entries) - BUCKET)
    for slot in range(first, first + BUCKET):
        if entries[slot, KEY] == key:
            return slot
        if entries[slot, LAST_SEEN] < entries[oldest, LAST_SEEN]:
            oldest = slot
    return oldest


@kernel
def _advance(
    offsets: Ints,
    keys: Ints,
    traits: Matrix,
    first: int,
    memory: int,
    learn: bool,
    can_grow: bool,
    clock: int,
    entries: Ints,
    means: Matrix,
    out: Matrix,
) -> tuple[int, int]:
    """Returns the row at which the table had to grow, or else the end, and the clock."""
    for row in range(first, len(out)):
        has_entity = offsets[row + 1, ENTITY] > offsets[row, ENTITY]
        key = keys[offsets[row, ENTITY]] if has_entity else 0
        slot = _slot(key, entries)
        count = entries[slot, COUNT] if has_entity and entries[slot, KEY] == key else 0
        out[row, 0] = min(count, memory) if count else np.nan
        for column in range(means.shape[1]):
            out[row, np.uint64(1 + column)] = means[slot, column] if count else np.float32(np.nan)
        if not (learn and has_entity):
            continue
        if can_grow and entries[slot, COUNT] > count:
            return row, clock
        weight, clock = np.float32(1 / min(count + 1, memory)), clock + 1
        for column in range(means.shape[1]):
            mean, trait = out[row, np.uint64(1 + column)], traits[row, column]
            moved = mean if np.isnan(trait) else mean + weight * (trait - mean)
            means[slot, column] = trait if np.isnan(mean) else moved
        entries[slot, KEY], entries[slot, COUNT], entries[slot, LAST_SEEN] = key, count + 1, clock
    return len(out), clock
