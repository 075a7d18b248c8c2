"""Groups and entities are described by their values."""

import numpy as np

from peerdrift.core.arrays import Ints
from peerdrift.core.texts import Texts
from peerdrift.core.verdicts import Group
from peerdrift.detectors.drift.dictionary import Dictionary
from peerdrift.detectors.drift.matrices import Rows
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.usage import Usage
from peerdrift.detectors.kernels import Array, kernel

IN_NAME, TOP_VALUES, LISTED = 3, 5, 8  # values shown: in a name or a sentence, of an entity, and in a list
LONGEST_VALUE = 40  # characters of one value in a name or a sentence
MINOR = 0.25  # a value that tells less than this share of what the best does stays out of the name


def describe_groups(totals: GroupTotals, dictionary: Dictionary, *, is_current: bool) -> dict[int, Group]:
    """Histories choose the telling values, so that names last. The shares are those of this window.

    A current name puts last the values that the group has stopped using.
    """
    cells = places, values = totals.past.nonzero()
    held = totals.counts[cells] / np.maximum(totals.records, 1)[places]
    shares = totals.past[cells] / dictionary.by_field(totals.past)[places, dictionary.field_of[values]]
    common = dictionary.shares(totals.past.sum(axis=0) + 1e-9)[values]
    # Where no value sets a group apart, as when it is the only one, the commonest name it.
    telling = shares * (np.log(shares / common) + (1 - common) / 100)
    telling[dictionary.is_pool[values] | (common > 1 - 1e-5)] = 0
    telling[dictionary.is_range[values]] *= MINOR  # a range says less to a reader
    if is_current:
        telling[held < MINOR * shares] *= MINOR**3

    described, held = {}, held.round(3)
    starts = places.searchsorted(np.arange(len(totals.ids) + 1)).tolist()
    for place, (group, size) in enumerate(zip(totals.ids.tolist(), totals.active.tolist(), strict=True)):
        best = starts[place] + highest(telling[starts[place] : starts[place + 1]], LISTED)
        named = [values[entry] for entry in best[:IN_NAME] if telling[entry] >= MINOR * telling[best[0]]]
        name = ", ".join(brief(dictionary.short_label(value)) for value in named) or "no shared values"
        listed = dict(zip(dictionary.labels[values[best]].tolist(), held[best].tolist(), strict=True))
        described[group] = Group(group, name, size, listed)
    return described


def top_values(usage: Usage, totals: GroupTotals, rows: Ints, gained: dict[int, list[str]]) -> Texts:
    """Each row's commonest values. Attributes come before ranges, and constants and pools are left out.

    The values that a row has `gained` come first, since they may be in a pool.
    """
    dictionary, counts = usage.dictionary, totals.all_counts
    is_shown = ~dictionary.is_pool & (counts < np.bincount(dictionary.field_of, counts)[dictionary.field_of])
    bonuses = np.where(is_shown, np.where(dictionary.is_range, 0, 1 << 40), -1 << 40)
    ranks = np.zeros((len(rows), TOP_VALUES), np.int64)
    _rank(usage.counts, rows, bonuses, ranks)
    top = Texts.from_codes(np.count_nonzero(ranks, axis=1), dictionary.labels, -ranks[ranks > 0] % 2**16)
    if not gained:
        return top
    picks, places = np.arange(len(rows)), rows.searchsorted(list(gained))
    firsts = zip(gained.values(), top[places].cells(), strict=True)
    cells = [list(dict.fromkeys(own[:IN_NAME] + others))[:TOP_VALUES] for own, others in firsts]
    picks[places] = len(top) + np.arange(len(cells))
    return Texts.concat([top, Texts.from_cells(cells)])[picks]


def highest(scores: Array, most: int) -> Ints:
    """The places of the highest positive scores, best first."""
    places = (scores > 0).nonzero()[0]
    return places[(-scores[places]).argsort(kind="stable")[:most]]


def brief(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 1] + "…"


@kernel
def _rank(counts: Rows, rows: Ints, bonuses: Ints, ranks: Array) -> None:
    """Each row's highest positive ranks. A rank is a count and a bonus, and then 16 bits for the column."""
    for place in range(len(rows)):
        for entry in range(counts.starts[rows[place]], counts.starts[rows[place] + 1]):
            value = counts.columns[entry]
            rank = ((np.int64(counts.data[entry]) + bonuses[value]) << 16) - value
            for slot in range(TOP_VALUES if rank > ranks[place, -1] else 0):
                ranks[place, slot], rank = max(ranks[place, slot], rank), min(ranks[place, slot], rank)
