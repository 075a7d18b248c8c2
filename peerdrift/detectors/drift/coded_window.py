"""The events of the open window. Their names become codes as they come, so that no look reads them again."""

from collections import defaultdict
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from peerdrift.core.arrays import Floats
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.core.windows import EARLIEST
from peerdrift.detectors.drift import ranges
from peerdrift.detectors.drift.dictionary import Dictionary
from peerdrift.detectors.drift.entity_table import EntityTable
from peerdrift.detectors.drift.samples import SCRAMBLER
from peerdrift.detectors.drift.tree import IndexTree, Links
from peerdrift.detectors.kernels import Array
from peerdrift.detectors.shards import Shard

NOTHING = np.empty(0, np.uint32)


class Census(NamedTuple):
    """The open window so far, in all shards. A record counts once for each of its rows and entities."""

    rows: int
    records: int
    earlier: int  # the records before a given time
    active: int  # entities
    entities: int  # with the absent ones that are remembered
    latest: int  # the time of any record


class Layer:
    """The links from records to the names in one field."""

    def __init__(self, known: dict[str, int], next_code: "count[int]") -> None:
        self._known, self._codes = len(known), defaultdict(next_code.__next__, known)
        self.records, self.codes, self.has_lists = [NOTHING], [NOTHING], False

    @property
    def unknown_count(self) -> int:
        return len(self._codes) - self._known

    def add(self, records: Array, column: Texts, codes: Array) -> None:
        """`codes` are those of the column's names."""
        lengths = column.lengths
        self.has_lists |= len(column.codes) > int(np.count_nonzero(lengths))
        self.records.append(records.repeat(lengths))
        self.codes.append(codes[column.codes])

    def encode(self, names: list[str]) -> Array:
        return np.fromiter(map(self._codes.__getitem__, names), np.uint32, len(names))

    def unknown(self) -> tuple[list[Any], list[Any]]:
        """The names that it did not know, and their codes. A value may be in no record."""
        names, codes = (list(islice(each, self._known, None)) for each in (self._codes, self._codes.values()))
        return names, codes


class CodedWindow:
    """Rows with one record id are one record. It goes by its first row, and has each number's greatest.

    How the rows are cut into batches leaves no trace in any result, and nor do earlier looks.
    """

    def __init__(self, table: EntityTable, dictionary: Dictionary) -> None:
        self._table, self._dictionary, next_code = table, dictionary, count(len(dictionary))
        self._entities = Layer({}, count(len(table)))
        self._is_active = np.zeros(len(table), bool)
        self._fields = [Layer(columns, next_code) for columns in dictionary.columns]
        self._first_rows: dict[str, int] = {}
        self._records, self._stamps = [NOTHING], [np.empty(0, np.int64)]
        self._numbers = [np.empty((0, len(dictionary.edges)))]
        self._rows = 0
        self._times = [np.empty(0, np.int64)]  # a row's time stands once for each of its entities

    def add(self, events: Events) -> None:
        records, ids = np.arange(self._rows, self._rows + len(events), dtype=np.uint32), events.record_id
        if len(ids.codes):
            named = ids.lengths > 0
            firsts = map(self._first_rows.setdefault, ids.firsts()[named].tolist(), records[named].tolist())
            records[named] = list(firsts)
        self._entities.add(records, events.entities, self._entity_codes(events.entities))
        for layer, column in zip(self._fields, events.attributes, strict=False):
            layer.add(records, column, layer.encode(column.names.tolist()))
        self._records.append(records)
        self._stamps.append(events.time * SCRAMBLER + events.row)
        self._numbers.append(events.numbers)
        self._times.append(events.time.repeat(events.entities.lengths))
        self._rows += len(events)

    def census(self, shard: Shard, time: int) -> Census:
        newcomers, times = self._entities.unknown_count, np.concatenate(self._times)
        active, entities = np.count_nonzero(self._is_active) + newcomers, len(self._table) + newcomers
        own = self._rows, len(times), np.count_nonzero(times < time), active, entities
        *counts, by_shard = shard.sum(*own, [times.max(initial=EARLIEST)])
        return Census._make(map(int, [*counts, max(by_shard)]))

    def entities(self) -> tuple[EntityTable, Links]:
        """The table with this window's newcomers in it, and the records of each of its rows."""
        table, rows = self._table, np.concatenate(self._entities.codes)
        if names := self._entities.unknown()[0]:
            new = np.array(sorted(range(len(names)), key=names.__getitem__))
            row_of = np.empty(len(table) + len(names), np.uint32)
            grown, row_of[: len(table)], row_of[len(table) + new] = table.admit(np.array(names, object)[new])
            table, rows = grown, row_of[rows]
        return table, Links.of(rows, np.concatenate(self._entities.records), len(table))

    def numbers(self) -> Floats:
        """Record by number."""
        numbers = np.ascontiguousarray(np.concatenate(self._numbers))
        if self._first_rows:
            records = np.concatenate(self._records)
            repeats = np.flatnonzero(records != np.arange(self._rows))
            np.fmax.at(numbers, records[repeats], numbers[repeats])
        return numbers

    def tree(self, owners: Links, numbers: Floats, edges: tuple[Floats, ...]) -> IndexTree:
        records = np.concatenate([each for layer in self._fields for each in layer.records])
        codes = np.concatenate([each for layer in self._fields for each in layer.codes])
        holdings = Links.of(records, codes, self._rows)
        has_lists = any(layer.has_lists for layer in self._fields) or bool(self._first_rows)
        if edges:
            layers = zip(self._fields[-len(edges) :], edges, strict=True)
            range_codes = [layer.encode(ranges.names(each)) for layer, each in layers]
            holdings = ranges.linked(holdings, numbers, edges, range_codes)

        known, by_field = len(self._dictionary), [layer.unknown() for layer in self._fields]
        unknown = np.empty(sum(len(names) for names, _ in by_field), object)
        field_of = np.concatenate([self._dictionary.field_of, np.empty(len(unknown), np.int64)])
        for field, (names, their_codes) in enumerate(by_field):
            if names:
                at = np.array(their_codes)
                field_of[at], unknown[at - known] = field, np.array(names, object)
        return IndexTree(owners, holdings, has_lists, np.concatenate(self._stamps), field_of, unknown)

    def _entity_codes(self, entities: Texts) -> Array:
        """For each name that is in a cell: its row in the table, or a newcomer's code after those."""
        codes = np.zeros(len(entities.names), np.uint32)
        used = np.bincount(entities.codes).nonzero()[0]
        rows = self._table.find(entities.keys[used])
        codes[used], self._is_active[rows[rows >= 0]] = rows, True
        if len(new := used[rows < 0]):
            codes[new] = self._entities.encode(entities.names[new].tolist())
        return codes
