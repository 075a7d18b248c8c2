"""How an entity, its group and everybody have used each value, and what that says of the open window."""

import math
from typing import Any

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.signals import damped, grains, student_surprise
from peerdrift.detectors.activity.tally import LOW_BITS
from peerdrift.detectors.hash_table import Index, add, find, pair, row_type
from peerdrift.detectors.kernels import Array, inlined, row_kernel

# Of the windows that had a value: how many there were, the value's uses in them, its records after the first
# in each, and all their records. `last` is the number of the last of them.
USAGE = "windows uses repeats records"
OWN_USAGE = row_type(i8="key owner", f4=USAGE, i4="last")
SHARED_USAGE = row_type(i8="key last", f8=USAGE)
GAIN = row_type(i8=f"key {USAGE}")  # what one window adds to a shared usage, in grains
EVERYBODY, ANY_VALUE = np.array([-2, 0])  # keys that no group and no value has
NEW, RARE, MIX, BURST = range(4)

SUMS = row_type(f4="uses newness news odds rarest burst")  # over an entity's values

Tallied = tuple[Array, Array, Array]  # a tally's entities, and an attribute's cells and values


@row_kernel
def recall_cells(
    tally: Tallied,
    past_uses: Array,
    owned: tuple[Index, Array],
    shared_by: tuple[Index, Array],
    mix_prior: float,
    parameters: Parameters,
) -> None:
    """What a value says of an entity, however often it comes in this window."""
    (rows, cells, values), (own_index, own), (index, shared) = tally, owned, shared_by
    anybody = shared[find(index, pair(EVERYBODY, ANY_VALUE))]
    for cell in cells:
        cell.place = find(own_index, pair(rows[cell.key >> 32].life, values[cell.key & LOW_BITS].key))
    for cell in cells:  # a loop of its own, so that the processor can fetch many of the above at once
        now, value, mine = rows[cell.key >> 32], values[cell.key & LOW_BITS].key, own[cell.place]
        everybody = shared[find(index, pair(EVERYBODY, value))]
        liking = mine.uses * (anybody.uses + 1) / (everybody.uses + 0.05)
        cell.odds = math.log((past_uses[now.place] + mix_prior) / (liking + mix_prior))
        cell.newness = max(1 - mine.windows, 0.0)
        if cell.newness:
            windows = parameters.peer_prior * (everybody.windows + 0.5) / (anybody.windows + 1)
            windows += shared[find(index, pair(now.group, value))].windows
            group = shared[find(index, pair(now.group, ANY_VALUE))]
            cell.rarity = math.log((group.windows + parameters.peer_prior) / windows)


@inlined
def _burst(count: int, now: Any, mine: Any, everybody: Any, parameters: Parameters) -> float:
    """Only repeats count, so a country that is in every record whenever it is in one has no burst."""
    records = max(now.usual, now.count - count) if now.usual else now.count
    rate = (everybody.repeats + 1) / (everybody.records + 1)
    rate = (mine.repeats + records * rate) / (mine.records + records)
    if count - 1 <= 2 * rate * now.count:  # it has only grown with the count
        return 0.0
    due = records * rate + 0.1
    variance = parameters.burst_noise + now.variance + 1 / math.sqrt((count - 1) * due)
    return math.log((count - 1) / due) / math.sqrt(variance)


@row_kernel
def find_bursts(
    row_of: Array, tally: Tallied, own: Array, shared_by: tuple[Index, Array], parameters: Parameters
) -> None:
    """`row_of` is below 0 for the slots that are left out."""
    (rows, cells, values), (index, shared) = tally, shared_by
    for cell in cells:
        if (cell.count > 1) & (row_of[cell.key >> 32] >= 0):
            everybody = shared[find(index, pair(EVERYBODY, values[cell.key & LOW_BITS].key))]
            cell.burst = _burst(cell.count, rows[cell.key >> 32], own[cell.place], everybody, parameters)


@row_kernel
def sum_up(sums: Array, row_of: Array, cells: Array, ceilings: Floats, parameters: Parameters) -> None:
    """The last of the `sums` takes what is left out. No value is rarer than its ceiling."""
    for cell in cells:
        total, uses = sums[row_of[cell.key >> 32]], damped(cell.count, parameters)
        rarity = cell.newness * min(cell.rarity, ceilings[cell.key & LOW_BITS])
        total.uses += uses
        total.newness += cell.newness
        total.news += min(max(rarity - parameters.common, 0.0), parameters.most_news)
        total.odds += uses * cell.odds
        total.rarest, total.burst = max(total.rarest, rarity), max(total.burst, cell.burst)


@row_kernel
def measure_values(
    surprise: Array,
    sums: Array,
    slots: Ints,
    rows: Array,
    pasts: Array,
    past_uses: Array,
    novelty: tuple[float, float],
    is_whole: bool,
    parameters: Parameters,
) -> None:
    concentration, usual_news = novelty
    for row in range(len(slots)):
        total, place = sums[row], rows[slots[row]].place
        uses, blank = total.uses, 0.0 if total.uses else math.nan
        if not is_whole:  # the rest may be ordinary, and the first few events must not stand for it
            uses = max(uses, past_uses[place] / max(pasts[place].taught, 1.0))
        due = usual_news * uses / (1 + past_uses[place] / concentration)  # more if it is young, or busy
        freedom = min(pasts[place].windows, parameters.memory) + parameters.freedom
        surprise[row, NEW] = blank + parameters.novelty * max(math.sqrt(total.news) - math.sqrt(due), 0.0)
        surprise[row, RARE] = blank + total.rarest
        surprise[row, MIX] = blank + parameters.mix * max(total.odds, 0.0) / (uses + parameters.mix_uses)
        surprise[row, BURST] = student_surprise(total.burst**2, freedom) if total.burst else blank


@inlined
def _gain(row: Any, windows: float, uses: float, repeats: float, records: float) -> None:
    row.windows += windows
    row.uses += uses
    row.repeats += repeats
    row.records += records


@inlined
def _share(
    gained: tuple[Index, Array], group: int, value: int, gain: tuple[float, float, float, float]
) -> None:
    (index, gains), (windows, uses, repeats, records) = gained, gain
    for each in (group, EVERYBODY):
        row = gains[add(index, pair(each, value))]
        _gain(row, grains(windows), grains(uses), grains(repeats), grains(records))


@row_kernel
def learn_values(
    novelty: Ints,
    gained: tuple[Index, Array],
    own: Array,
    past_uses: Array,
    sums: Array,
    weights: Floats,
    tally: Tallied,
    window: int,
    parameters: Parameters,
) -> None:
    """`novelty` gets sums over known entities: of old values for each past use, new values, and the news."""
    rows, cells, values = tally
    for slot in range(1, len(rows)):
        now, total, weight = rows[slot], sums[slot - 1], weights[slot]
        if past_uses[now.place]:
            novelty[0] += grains(weight * (total.uses - total.newness) / max(past_uses[now.place], 1.0))
            novelty[1] += grains(weight * total.newness)
            novelty[2] += grains(weight * total.news)
        past_uses[now.place] += weight * total.uses
        if total.uses:
            _share(gained, now.group, ANY_VALUE, (weight, weight * total.uses, 0.0, 0.0))
    for cell in cells:
        now, weight, mine = rows[cell.key >> 32], weights[cell.key >> 32], own[cell.place]
        gain = weight, weight * damped(cell.count, parameters), weight * (cell.count - 1), weight * now.count
        mine.owner, mine.last = now.key, window
        _gain(mine, *gain)
        _share(gained, now.group, values[cell.key & LOW_BITS].key, gain)
