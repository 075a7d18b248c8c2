"""How an entity, its group and everybody have used each value, and what that says of the open window."""

import math
from typing import Any

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.sharing import grains
from peerdrift.detectors.activity.signals import damped, student_surprise
from peerdrift.detectors.activity.table import Index, Rows, add, find, kernel, pair, row_type
from peerdrift.detectors.activity.tally import LOW_BITS

# Of the windows that had a value: how many there were, the value's uses in them, its records after the first
# in each, and all their records. `last` is the number of the last of them.
USAGE = "windows uses repeats records"
OWN_USAGE = row_type(i8="key owner", f4=USAGE, i4="last")
SHARED_USAGE = row_type(i8="key last", f8=USAGE)
GAIN = row_type(i8=f"key {USAGE}")  # what one window adds to a shared usage, in grains
EVERYBODY, ANY_VALUE = -2, 0  # keys that no group and no value has
NEW, RARE, MIX, BURST = range(4)

# What one of an entity's values adds to its signals. Newness is 1 for a value that the entity never had, down
# to 0 for one that it knows. Rarity is among its peers, times the newness. The odds are the log-odds that a
# stranger, and not the entity, would use the value so much. A burst is in deviations.
TERM = row_type(i8="cell", f8="newness rarity odds burst")
SUMS = row_type(f4="uses newness news")  # over an entity's values


@kernel
def recall_cells(cells: Rows, rows: Rows, values: Rows, index: Index, own: Rows) -> None:
    for cell in cells:
        value = values[cell.key & LOW_BITS]
        cell.place = find(index, pair(rows[cell.key >> 32].life, value.key))
        value.adopters += own[cell.place].windows < 0.5


@kernel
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


@kernel
def measure_values(
    surprise: Rows,
    first: int,
    sums: Rows,
    terms: Rows,
    ceilings: Floats,
    slots: Ints,
    field: int,
    tally: tuple[Rows, Rows, Rows, Rows],
    past: tuple[Rows, Rows, Rows, Index, Rows],
    novelty: tuple[float, float],
    is_whole: bool,
    parameters: Parameters,
) -> None:
    """`terms` gets as many of an entity's as fit. With `ceilings`, only those with a rarity are redone."""
    (rows, last_cells, cells, values), (pasts, past_uses, own, index, shared) = tally, past
    concentration, usual_news = novelty
    anybody, mix_prior = shared[find(index, pair(EVERYBODY, ANY_VALUE))], parameters.mix_prior + concentration
    for row in range(len(slots)):
        now, place, at = rows[slots[row]], last_cells[slots[row], field], 0
        if len(ceilings) and not surprise[row, first + RARE] > 0:
            continue
        before, all_uses, all_newness, news = past_uses[now.place, field], 0.0, 0.0, 0.0
        rarest, all_odds, highest = 0.0, 0.0, 0.0
        while place:
            cell = cells[place]
            value, mine, uses = (
                values[cell.key & LOW_BITS].key,
                own[cell.place],
                damped(cell.count, parameters),
            )
            everybody, newness, rarity = (
                shared[find(index, pair(EVERYBODY, value))],
                max(1 - mine.windows, 0.0),
                0.0,
            )
            if newness:
                windows = parameters.peer_prior * (everybody.windows + 0.5) / (anybody.windows + 1)
                windows += shared[find(index, pair(now.group, value))].windows
                rarity = math.log(
                    (shared[find(index, pair(now.group, ANY_VALUE))].windows + parameters.peer_prior)
                    / windows
                )
                rarity = newness * (min(rarity, ceilings[cell.key & LOW_BITS]) if len(ceilings) else rarity)
                news += min(max(rarity - parameters.common, 0.0), parameters.most_news)
            liking = mine.uses * (anybody.uses + 1) / (everybody.uses + 0.05)
            odds = uses * math.log((before + mix_prior) / (liking + mix_prior))
            burst = _burst(cell.count, now, mine, everybody, parameters) if cell.count > 1 else 0.0
            if at < len(terms):
                term = terms[at]
                term.cell, term.newness, term.rarity, term.odds, term.burst = (
                    place,
                    newness,
                    rarity,
                    odds,
                    burst,
                )
            all_uses, all_newness, all_odds = all_uses + uses, all_newness + newness, all_odds + odds
            rarest, highest, place, at = max(rarest, rarity), max(highest, burst), cell.previous, at + 1

        sums[row].uses, sums[row].newness, sums[row].news = all_uses, all_newness, news
        blank = 0.0 if at else math.nan
        if not is_whole:  # the rest may be ordinary, and the first few events must not stand for it
            all_uses = max(all_uses, before / max(pasts[now.place].taught, 1.0))
        due = usual_news * all_uses / (1 + before / concentration)  # more for a young entity, and a busy one
        freedom = min(pasts[now.place].windows, parameters.memory) + parameters.freedom
        surprise[row, first + NEW] = blank + parameters.novelty * max(math.sqrt(news) - math.sqrt(due), 0.0)
        surprise[row, first + RARE] = blank + rarest
        surprise[row, first + MIX] = blank + parameters.mix * max(all_odds, 0.0) / (
            all_uses + parameters.mix_uses
        )
        surprise[row, first + BURST] = student_surprise(highest**2, freedom) if highest else blank


@kernel
def _gain(row: Any, windows: float, uses: float, repeats: float, records: float) -> None:
    row.windows += windows
    row.uses += uses
    row.repeats += repeats
    row.records += records


@kernel
def learn_values(
    novelty: Ints,
    gained: tuple[Index, Rows],
    owned: tuple[Index, Rows],
    past_uses: Rows,
    sums: Rows,
    weights: Floats,
    field: int,
    tally: tuple[Rows, Rows, Rows, Rows],
    window: int,
    parameters: Parameters,
) -> None:
    """`novelty` gets sums over known entities: of old values for each past use, new values, and the news."""
    (rows, last_cells, cells, values), (gain_index, gains), (own_index, own) = tally, gained, owned
    for slot in range(1, len(rows)):
        now, total, weight, place = rows[slot], sums[slot - 1], weights[slot], last_cells[slot, field]
        if not place:
            continue
        before = past_uses[now.place, field]
        if before:
            novelty[0] += grains(weight * (total.uses - total.newness) / max(before, 1.0))
            novelty[1] += grains(weight * total.newness)
            novelty[2] += grains(weight * total.news)
        past_uses[now.place, field] += weight * total.uses
        for group in (now.group, EVERYBODY):
            _gain(
                gains[add(gain_index, pair(group, ANY_VALUE))],
                grains(weight),
                grains(weight * total.uses),
                0,
                0,
            )
        while place:
            cell = cells[place]
            value, place = values[cell.key & LOW_BITS].key, cell.previous
            uses, repeats, records = (
                weight * damped(cell.count, parameters),
                weight * (cell.count - 1),
                weight * now.count,
            )
            mine = own[cell.place if cell.place else add(own_index, pair(now.life, value))]
            mine.owner, mine.last = now.key, window
            _gain(mine, weight, uses, repeats, records)
            for group in (now.group, EVERYBODY):
                gain = gains[add(gain_index, pair(group, value))]
                _gain(gain, grains(weight), grains(uses), grains(repeats), grains(records))
