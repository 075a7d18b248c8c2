"""Which values a mover gained and lost."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from peerdrift.core.arrays import Floats, Ints, Strings
from peerdrift.core.events import Events
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift import ranges
from peerdrift.detectors.drift.naming import LISTED, highest
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.usage import Usage
from peerdrift.detectors.shards import WHOLE, Shard, exact

LEAST_SHARE = 1e-3  # the smallest that is shown. It stands in for 0, so that rarity does not outweigh use


@dataclass(frozen=True, slots=True)
class Change:
    gained: dict[str, int]  # `field=value`, with the records that hold it; the most telling come first
    lost: list[str]
    records: int
    touching: int  # the records that hold any gained value
    compared: list[dict[str, Any]]  # the main ones as shares of records: before, now, of peers, of the joined


@dataclass(frozen=True, slots=True)
class Changes:
    usage: Usage
    totals: GroupTotals  # of the former groups

    def of(self, rows: Ints, left: int, joined: int, shard: Shard | None = None) -> Change:
        """Compare members of one group with their own past, and with the rest of that group now.

        With a `shard`, they are several, and all shards are asked about theirs.
        """
        usage, dictionary, growth = self.usage, self.usage.dictionary, self.usage.tuning.growth
        is_one, shard = shard is None, shard or WHOLE
        both = usage.counts.take(rows), usage.past.usual_counts(rows, usage.tuning.decay)
        own = (np.bincount(each.columns, exact(each.data), len(dictionary)) for each in both)
        counts, usual, records = shard.sum(*own, int(usage.records[rows].sum()))
        now, field_of = counts / records, dictionary.field_of
        scales = np.bincount(field_of, now) / np.maximum(np.bincount(field_of, usual), 1e-9)
        before = usual * scales[field_of]
        shares = {"before": before, "now": now, "peers": self._shares(left, counts, records)}
        if joined != NO_GROUP:
            shares["joined"] = self._shares(joined, 0, 0)

        # What its peers do explains a value for one entity. A group's last few members explain nothing.
        expected = np.maximum(np.maximum(before, shares["peers"] * is_one), LEAST_SHARE)
        surprise = counts * np.log(np.maximum(now / expected, 1))
        is_gained = now >= growth * expected
        is_gained &= surprise > 2 * np.log(growth)  # one use must be odder still
        if not is_one and records == self.totals.records[self.totals.ids.searchsorted(left)]:
            del shares["peers"]  # the whole group has moved, and there is no rest to compare with
        is_lost = (before >= growth * now) & ~dictionary.is_pool
        holders, codes = usage.tree.holdings.follow(usage.tree.owners.follow(rows)[1])
        columns = usage.column_of[codes]

        gained: dict[str, int] = {}
        compared, labels = [], dictionary.labels
        for value in highest(surprise * is_gained, LISTED):
            named = {labels[value]: int(counts[value])}
            if dictionary.is_pool[value]:  # the tree still has their names
                names = usage.tree.unknown[codes[columns == value] - usage.tree.known]
                named = _commonest(f"{dictionary.field_names[value]}=" + names, shard)
            for label, count in named.items():
                gained[label] = count
                compared.append(_compared(label, shares, value, count / counts[value]))
        lost = highest((before - now) * is_lost, LISTED)
        compared[LISTED // 2 :] = [_compared(labels[value], shares, value) for value in lost[: LISTED // 2]]
        [touching] = shard.sum(int(np.count_nonzero(np.bincount(holders[is_gained[columns]]))))
        return Change(dict(list(gained.items())[:LISTED]), labels[lost].tolist(), records, touching, compared)

    def _shares(self, group: int, counts: Floats | int, records: int) -> Floats:
        """Of the records of its former members in this window, without these."""
        place = self.totals.ids.searchsorted(group)
        return np.asarray((self.totals.counts[place] - counts) / max(self.totals.records[place] - records, 1))


def values_held(events: Events, labels: list[str]) -> Floats:
    """How many of these values, given as `field=value`, each event holds."""

    def values_of(field: str) -> set[str]:
        return {label.removeprefix(f"{field}=") for label in labels if label.startswith(f"{field}=")}

    held = np.zeros(len(events))
    for field, column in zip(events.roles.attributes, events.attributes, strict=True):
        wanted = values_of(field)
        held += np.bincount(column.owners, [value in wanted for value in column.values], len(events))
    for field, numbers in zip(events.roles.numbers, events.numbers.T, strict=True):
        held += sum(ranges.holds(name, numbers) for name in values_of(field))
    return held


def _compared(label: str, shares: dict[str, Floats], value: int, part: float = 1) -> dict[str, Any]:
    return {"value": label} | {key: round(min(float(part * of[value]), 1), 3) for key, of in shares.items()}


def _commonest(labels: Strings, shard: Shard) -> dict[str, int]:
    distinct, counts = shard.counts(labels)
    return {distinct[at]: int(counts[at]) for at in highest(counts, LISTED // 2)}
