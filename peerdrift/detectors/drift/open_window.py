"""The events of the open window. Their names become codes as they come, so that no look reads them again."""

from collections import defaultdict
from itertools import count, islice

import numpy as np

from peerdrift.core.events import Events, Floats, Ints, Texts
from peerdrift.detectors.drift import ranges
from peerdrift.detectors.drift.dictionary import Dictionary
from peerdrift.detectors.drift.entity_table import EntityTable
from peerdrift.detectors.drift.matrices import Array
from peerdrift.detectors.drift.sharing import SCRAMBLER
from peerdrift.detectors.drift.tree import IndexTree, Links

NOTHING = np.empty(0, np.uint32)


class Layer:
    """The links from records to the names in one field."""

    def __init__(self, known: dict[str, int], next_code: "count[int]") -> None:
        self._known, self._codes = len(known), defaultdict(next_code.__next__, known)
        self.records, self.codes = [NOTHING], [NOTHING]

    def add(self, records: Array, column: Texts) -> None:
        self.records.append(records.repeat(column.lengths))
        self.codes.append(self.encode(column.names.tolist())[column.codes])

    def encode(self, names: list[str]) -> Array:
        return np.fromiter(map(self._codes.__getitem__, names), np.uint32, len(names))

    def unknown(self) -> tuple[list[str], list[int]]:
        """The names that it did not know, and their codes. Some may be in no record."""
        return list(islice(self._codes, self._known, None)), list(
            islice(self._codes.values(), self._known, None)
        )


class OpenWindow:
    """Rows with one record id are one record. It goes by its first row, and has each number's greatest.

    How the rows are cut into batches leaves no trace in any result, and nor do earlier looks.
    """

    def __init__(self, table: EntityTable, dictionary: Dictionary) -> None:
        self._table, self._dictionary, next_code = table, dictionary, count(len(dictionary))
        self._entities = Layer(table.row_of, count(len(table)))
        self._fields = [Layer(columns, next_code) for columns in dictionary.columns]
        self._first_rows: dict[str, int] = {}
        self._records, self._stamps = [NOTHING], [np.empty(0, np.int64)]
        self._numbers = [np.empty((0, len(dictionary.edges)))]
        self.rows = 0
        self.times: list[Ints] = []  # of each batch, with a row's time once for each of its entities

    def add(self, events: Events) -> None:
        records, ids = np.arange(self.rows, self.rows + len(events), dtype=np.uint32), events.record_id
        if len(ids.codes):
            named = ids.lengths > 0
            firsts = map(self._first_rows.setdefault, ids.firsts()[named].tolist(), records[named].tolist())
            records[named] = list(firsts)
        layers, columns = [self._entities, *self._fields], [events.entities, *events.attributes]
        for layer, column in zip(layers, columns, strict=False):
            layer.add(records, column)
        self._records.append(records)
        self._stamps.append(events.time * SCRAMBLER + events.row)
        self._numbers.append(events.numbers)
        self.times.append(events.time.repeat(events.entities.lengths))
        self.rows += len(events)

    def entities(self) -> tuple[EntityTable, Links]:
        """The table with this window's newcomers in it, and the records of each of its rows."""
        table, rows = self._table, np.concatenate(self._entities.codes)
        if names := self._entities.unknown()[0]:
            used = np.bincount(rows, minlength=len(table) + len(names))[len(table) :].nonzero()[0]
            new = np.array(sorted(used.tolist(), key=names.__getitem__), np.int64)
            row_of = np.empty(len(table) + len(names), np.uint32)
            grown, row_of[: len(table)], row_of[len(table) + new] = table.admit(np.array(names, object)[new])
            table, rows = grown, row_of[rows]
        return table, Links.of(rows, np.concatenate(self._entities.records), len(table))

    def numbers(self) -> Floats:
        """Record by number."""
        numbers = np.ascontiguousarray(np.concatenate(self._numbers))
        if self._first_rows:
            records = np.concatenate(self._records)
            repeats = np.flatnonzero(records != np.arange(self.rows))
            np.fmax.at(numbers, records[repeats], numbers[repeats])
        return numbers

    def tree(self, owners: Links, numbers: Floats, edges: tuple[Floats, ...]) -> IndexTree:
        records = np.concatenate([each for layer in self._fields for each in layer.records])
        codes = np.concatenate([each for layer in self._fields for each in layer.codes])
        holdings = Links.of(records, codes, self.rows)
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
        return IndexTree(owners, holdings, np.concatenate(self._stamps), field_of, unknown)
