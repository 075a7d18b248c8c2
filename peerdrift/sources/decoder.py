"""Rows to events. Every source decodes here, so a row means the same wherever it came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress
from typing import Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints
from peerdrift.core.events import WHOLE_ROW, Events
from peerdrift.core.rejects import BadCell, Reject
from peerdrift.core.texts import Texts, keys_of
from peerdrift.errors import UsageError
from peerdrift.sources.expressions.derived import Expressions
from peerdrift.sources.formats.batch import Batch
from peerdrift.sources.formats.tables import Objects, Table, Unreadable
from peerdrift.sources.source import Chunk
from peerdrift.sources.values.column import Faults, storable
from peerdrift.sources.values.kept import kept_field, whole_rows
from peerdrift.sources.values.numbers import NumberReader
from peerdrift.sources.values.texts import TextReader
from peerdrift.sources.values.times import TimeReader

Raw = Callable[[int], str]  # the text of the row at an index
CellFaults = dict[str, Faults]  # by field

TOMBSTONE = Unreadable("the message has no value")  # it marks a deletion, so it is skipped and no fault


class Decoder:
    """It keeps no state, and what becomes of a row does not depend on the rest of its batch.

    >>> decoder = Decoder(Fields(time="ts", entity="who.id", numbers=("ms",)))
    >>> chunk = decoder.objects([{"ts": "2024-01-31", "who": {"id": 42}, "ms": "slow"}, {}])
    >>> chunk.events.entities.cells(), chunk.bad_cells[0].reason, chunk.rejects[0].reason
    ([['42']], "ms is not a number: 'slow'", 'ts is missing: None')
    """

    def __init__(self, fields: Fields) -> None:
        self.fields, self._roles = fields, fields.roles
        self._time = TimeReader(fields)
        self._numbers = {name: NumberReader(name, fields) for name in fields.numbers}
        self._texts = {name: TextReader(name, fields) for name in fields.texts}
        self._kept = {name: TextReader(name, fields) for name in fields.keep if name not in fields.named}
        self._hashed = [name for name in fields.texts if name != fields.record_id]  # once, for all detectors
        self.expressions = Expressions(fields)
        inputs = self.expressions.inputs
        self.reading = (
            fields.changed(keep=(*fields.keep, *inputs)) if inputs else fields
        )  # what rows must give

    def objects(self, objects: Sequence[Any], first: int = 0) -> Chunk:
        """Python's dicts, numbered from `first`."""
        batch = Batch("record ", range(first, first + len(objects)), objects)
        return self.decode(batch, first, lambda index: repr(objects[index]))

    def decode(self, batch: Batch, rows: int | Ints, raw: Raw | None = None) -> Chunk:
        """`rows` numbers the rows, or the first. One that is unparsed or has no time is rejected."""
        parts, faults, done = [], Faults(), 0
        cells: list[tuple[int, str, str]] = []
        skipped = np.zeros(len(batch), bool)
        for parsed in batch.tables(self.reading):
            untimed, bad, span = Faults(), CellFaults(), slice(done, done + len(parsed))
            earliest = batch.earliest_of(span)
            table = self.expressions.derive(parsed, earliest)
            skipped[span] = self.expressions.skipped(table, earliest)
            parts.append(self.events(table, self._time.column(table, untimed, earliest), bad))
            faults |= {done + index: reason for index, reason in (untimed | table.faults).items()}
            cells += [(done + index, name, why) for name in bad for index, why in bad[name].items()]
            done += len(table)
        events = replace(
            Events.concat(parts),
            row=np.arange(rows, rows + done) if isinstance(rows, int) else rows,
            source=Texts.repeated(batch.lasting_source or batch.source, done),
            line=np.array(batch.lines, np.int64),
        )
        for column in map(events.texts, self._hashed):
            column.known_keys = keys_of(column.names)
        usable = np.ones(done, bool)
        usable[list(faults)] = False
        skipped[[index for index, reason in faults.items() if reason == TOMBSTONE.reason]] = True
        raw = raw or batch.raw
        rejects = [
            Reject(batch.position(i), storable(faults[i]), storable(raw(i)))
            for i in sorted(faults)
            if not skipped[i]
        ]
        texts = {i: storable(raw(i)) for i in {cell[0] for cell in cells} if usable[i] and not skipped[i]}
        bad_cells = [
            BadCell(batch.position(index), name, storable(why), texts[index])
            for index, name, why in sorted(cells)
            if index in texts
        ]
        origin = partial(origin_in, batch, raw, np.flatnonzero(usable))
        return Chunk(events[usable] if faults else events, rejects, usable, skipped, origin, bad_cells)

    def events(self, table: Table, time: Ints, faults: CellFaults) -> Events:
        """A cell that cannot be read is missing, and is noted in `faults`. No row has a position yet."""
        texts = {
            name: reader.column(table.column(name), faults.setdefault(name, {}))
            for name, reader in self._texts.items()
        }
        numbers = np.empty((len(table), len(self._numbers)))
        for place, (name, reader) in enumerate(self._numbers.items()):
            numbers[:, place] = reader.column(table.column(name), faults.setdefault(name, {}))
        if (name := self._roles.record_id) and (several := texts[name].lengths > 1).any():
            faults[name] |= dict.fromkeys(
                np.flatnonzero(several).tolist(), f"{name} is a list: a record has one id"
            )
            texts[name] = Texts.from_cells([cell if len(cell) == 1 else [] for cell in texts[name].cells()])
        for name, kept in self._kept.items():
            texts[name] = whole_rows(table) if name == WHOLE_ROW else kept_field(kept, table.column(name))
        rows = np.arange(len(table))
        return Events(self._roles, time, rows, texts, numbers, Texts.blank(len(table)), rows)

    def empty_fields(self, batches: Iterable[Events]) -> list[str]:
        """The named fields that have no value in any of these events."""
        filled: set[str] = set()
        for events in batches:
            filled.update(name for name, column in events.columns.items() if len(column.codes))
            filled.update(compress(events.roles.numbers, np.isfinite(events.numbers).sum(axis=0)))
        return [name for name in self.fields.named if name not in filled]


decoder_of = lru_cache(maxsize=64)(Decoder)


def to_events(fields: Fields, records: Sequence[Mapping[str, Any]]) -> Events:
    """Records that need no time, and get 0. A caller in Python is told of a bad cell at once."""
    table, faults = (
        Objects([each if isinstance(each, dict) else dict(each) for each in records]),
        CellFaults(),
    )
    decoder = decoder_of(fields)
    events = decoder.events(decoder.expressions.derive(table), np.zeros(len(records), np.int64), faults)
    for found in (table.faults, *faults.values()):
        if found:
            raise UsageError(f"{found[min(found)]}. Give another value, or None.")
    return events


def origin_in(batch: Batch, raw: Raw, kept: Ints, event: int) -> tuple[str, str]:
    return batch.position(kept[event]), storable(raw(kept[event]))
