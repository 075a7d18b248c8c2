"""The open window, summed up for each entity and for each of its values. Events are added one by one."""

from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Floats, Ints, Strings
from peerdrift.core.events import Events
from peerdrift.core.windows import DAY, MICROSECOND, Window, to_datetime
from peerdrift.detectors.hash_table import HashTable, Index, add, row_type
from peerdrift.detectors.kernels import Array, inlined, row_kernel

HOUR = DAY // 24
HOURS, WEEKDAYS = 24, 7  # the columns of `clock`
HUGE = 1e100  # its square can still be summed

# The columns of `totals`: two, one for each attribute, four for each number, and each number's readings.
COUNT, RATE, DISTINCT = range(3)
SUM, LARGEST, LEVEL, SPREAD = range(4)  # all but the sum are of logarithms, and the spread is their squares

# A run is events that each follow within a slice. The open one is kept, and the one with the most events.
NOW = row_type(
    # `place` is its row in the roster, and `life` the key of its values. `usual` is its count, or 0 if it is
    # new, and `variance` that of the count's logarithm. `total` is its score when it had `scored` - 1 events.
    i8="key first last run_first best_span pause slice declared group life",
    i4="count run best_run in_slice place scored",
    f4="usual variance total",
)
# Its key is its slot and then its value's row, in 32 bits each. Its times count from the window's start.
CELL = row_type(
    i8="key",
    i4="count run best_run place",
    # Newness is 1 for a value that the entity never had, down to 0 for one that it knows. Rarity is among its
    # peers. The odds are the log-odds of a use by a stranger against one by itself. A burst is in deviations.
    f4="first last run_first best_span newness rarity odds burst",
)
VALUE = row_type(i8="key unused")  # keys with nothing between them would have kernels compiled again
LOW_BITS = 2**32 - 1


class Tally:
    """An entity's row is called its slot. A cell is one of its values."""

    def __init__(self, fields: Fields, window: Window, slices: int, units: Floats, signals: int) -> None:
        attributes = len(fields.attributes)
        self.entities = HashTable(
            NOW,
            names=object,
            totals=("f8", (DISTINCT + attributes + 5 * len(units),)),
            clock=("i4", HOURS + WEEKDAYS),
            surprise=("f4", signals),
        )
        self.cells = [HashTable(CELL) for _ in fields.attributes]
        self.values = [HashTable(VALUE, names=object) for _ in fields.attributes]
        self.units = np.where(units, units, 1)
        self.window, self.length, self.latest = window, window.end - window.start, window.start
        self.slice = max(self.length // slices, 1)
        offset = to_datetime(window.start).astimezone(ZoneInfo(fields.timezone)).utcoffset()
        self.offset = (offset or timedelta()) // MICROSECOND
        self.hour = (window.start + self.offset) // HOUR  # in which the window starts, by the local clock
        # How many slots, and cells of each attribute, have had their past looked up.
        self.recalled_slots, self.recalled_cells = 0, [0] * attributes
        self.watched = 0

    @property
    def now(self) -> Array:
        return self.entities.rows

    @property
    def slack(self) -> float:
        """The share of the window that lies after its latest event."""
        return (self.window.end - self.latest) / self.length

    def watch(self, keys: Ints, names: Strings) -> None:
        """These entities get the first slots, whether or not they have events."""
        self.watched = len(_enrol(self.entities, keys, names))

    def add(self, events: Events, declared: str) -> None:
        """`declared` is the field that names an entity's group, if any."""
        entities = events.entities
        if not len(entities.codes):
            return
        # Rows are far faster to reach in order. Each entity's events keep theirs.
        slots = _enrol(self.entities, entities.keys, entities.names, entities.codes)
        ordered = np.sort(slots << 32 | entities.owners)
        slots, records = ordered >> 32, ordered & LOW_BITS
        times, totals = events.time[records], self.entities["totals"]
        self.latest = max(self.latest, int(times.max()))
        _add_times(self.now, totals, self.entities["clock"], slots, times, self.slice, self.offset)
        if len(self.units):
            numbers = events.numbers.take(records, axis=0)
            np.divide(numbers.clip(-HUGE, HUGE, out=numbers), self.units, out=numbers)
            _add_numbers(totals, slots, numbers, np.arcsinh(numbers), DISTINCT + len(self.cells))
        times = (times - self.window.start).astype(np.float32)
        for field, texts in enumerate(events.attributes):
            values = _enrol(self.values[field], texts.keys, texts.names)[texts.codes]
            cells = self.cells[field].opened(int(texts.lengths[records].sum()))
            _add_cells(*cells, totals, field, slots, times, records, texts.offsets, values, self.slice)
        if declared:
            texts = events.texts(declared)[records]
            self.now["declared"][slots[texts.owners]] = texts.keys[texts.codes]  # the last one stands


def _enrol(table: HashTable, keys: Ints, names: Strings, codes: Ints | None = None) -> Ints:
    """The row of each key, or of those that the `codes` pick. A new one is given its name."""
    known = len(table)
    places = table.add(keys if codes is None else keys[codes])
    if len(new := (places > known).nonzero()[0]):
        table["names"][places[new]] = names[new if codes is None else codes[new]]
    return places


def stretch_of(row: Any) -> tuple[int, int]:
    """How many records to tell of, and the time that they took: those of one run, if it has most of them."""
    if 3 * int(row["best_run"]) >= 2 * int(row["count"]):
        return int(row["best_run"]), int(row["best_span"])
    return int(row["count"]), int(row["last"] - row["first"])


@inlined
def _extend(row: Any, time: float, slice_length: int) -> None:
    if not row.count or time - row.last > slice_length:
        row.run, row.run_first = 0, time
    row.run, row.run_first = row.run + 1, min(row.run_first, time)
    row.first = min(row.first, time) if row.count else time
    row.last = max(row.last, time) if row.count else time
    row.count += 1
    if row.run > row.best_run:
        row.best_run, row.best_span = row.run, row.last - row.run_first


@row_kernel
def _add_times(
    rows: Array, totals: Floats, clock: Array, slots: Ints, times: Ints, slice_length: int, offset: int
) -> None:
    for at in range(len(slots)):
        slot, time = slots[at], times[at]
        now, its_slice = rows[slot], time // slice_length
        if now.count:
            now.pause = max(now.pause, time - now.last)
        if not now.count or its_slice > now.slice:
            now.slice, now.in_slice = its_slice, 0
        now.in_slice += its_slice == now.slice  # a late event belongs to no open slice
        _extend(now, time, slice_length)
        totals[slot, COUNT], totals[slot, RATE] = now.count, max(totals[slot, RATE], now.in_slice)
        clock[slot, (time + offset) // HOUR % HOURS] += 1
        clock[slot, HOURS + ((time + offset) // DAY + 3) % WEEKDAYS] += 1  # 1970 began on a Thursday


@row_kernel
def _add_numbers(totals: Floats, slots: Ints, numbers: Floats, logs: Floats, first: int) -> None:
    """The level and the squares around it come by Welford's method."""
    for at in range(len(slots)):
        for field in range(numbers.shape[1]):
            own, log, start = totals[slots[at]], logs[at, field], first + 4 * field
            if np.isnan(log):
                continue
            readings = own[first + 4 * numbers.shape[1] + field] + 1
            own[first + 4 * numbers.shape[1] + field] = readings
            own[start + SUM] += numbers[at, field]
            own[start + LARGEST] = max(own[start + LARGEST], log) if readings > 1 else log
            step = log - own[start + LEVEL]
            own[start + LEVEL] += step / readings
            own[start + SPREAD] += step * (log - own[start + LEVEL])


@row_kernel
def _add_cells(
    index: Index,
    cells: Array,
    totals: Floats,
    field: int,
    slots: Ints,
    times: Array,
    records: Ints,
    offsets: Ints,
    values: Ints,
    slice_length: int,
) -> None:
    for at in range(len(slots)):
        slot = slots[at]
        for each in range(offsets[records[at]], offsets[records[at] + 1]):
            cell = cells[add(index, slot << 32 | values[each])]
            totals[slot, DISTINCT + field] += not cell.count
            _extend(cell, times[at], slice_length)
