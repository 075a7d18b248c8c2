"""Records on their way into the reference set, in a form that is small and quick to cut and join."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Bools, Floats, Ints, State
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts, factorise
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.records.hashed import NO_ENTITY, HashedRecords

NORMAL = 1.0  # the size of an odd record whose kind has become everybody's: it is not past the limit

Cells: TypeAlias = NDArray[Any]  # each is one string, or else a tuple of them


@dataclass(slots=True)
class RecordSample:
    time: Ints
    numbers: Floats
    cells: Cells  # a column for the entity, and one for each attribute
    entities: Ints  # the key of each record's first
    profiles: Matrix  # of that entity, just before the record
    sizes: Floats  # by the generation that scored the record

    @classmethod
    def of(cls, events: Events, records: HashedRecords, profiles: Matrix) -> Self:
        """`records` are the same events. They have no sizes yet."""
        cells = np.column_stack([_cells(column) for column in (events.entities, *events.attributes)])
        return cls(events.time, records.numbers, cells, records.entities(), profiles, np.zeros(len(events)))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        if len(filled := [part for part in parts if len(part)] or parts[:1]) == 1:
            return filled[0]
        return cls(*map(np.concatenate, zip(*(part._arrays() for part in filled), strict=True)))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        if isinstance(rows, slice):
            return type(self)(*(array[rows] for array in self._arrays()))
        if rows.dtype == bool:
            return self if rows.all() else self[np.flatnonzero(rows)]
        return type(self)(*(array.take(rows, axis=0) for array in self._arrays()))

    def owners(self) -> Ints:
        """A number for each record's first entity. A record with none has a number of its own."""
        return np.where(self.entities == NO_ENTITY, np.arange(len(self)), self.entities)

    def texts(self) -> list[Texts]:
        return [_texts(*factorise(column.tolist())) for column in self.cells.T]

    def hashed(self) -> HashedRecords:
        return HashedRecords.from_columns(self.numbers, self.texts())

    def events(self, fields: Fields) -> Events:
        (entities, *attributes), rows = self.texts(), np.zeros(len(self), np.int64)
        blank = Texts.blank(len(self))
        return Events.unnamed(self.time, rows, blank, entities, attributes, self.numbers).about(fields)

    def state(self) -> State:
        cells, codes = factorise(self.cells.ravel().tolist())
        return {
            "cells": orjson.dumps(cells.tolist()),
            "codes": codes.astype(np.min_scalar_type(len(cells))).reshape(self.cells.shape),
            "arrays": [self.time, self.numbers, self.entities, self.profiles, self.sizes],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        cells = (cell if isinstance(cell, str) else tuple(cell) for cell in orjson.loads(state["cells"]))
        time, numbers, *rest = state["arrays"]
        return cls(time, numbers, np.fromiter(cells, object)[state["codes"]], *rest)

    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self.time, self.numbers, self.cells, self.entities, self.profiles, self.sizes


def _cells(column: Texts) -> Cells:
    lengths = column.lengths
    if (lengths == 1).all():
        return column.values
    cells, single, several = np.empty(len(column), object), lengths == 1, lengths > 1
    cells.fill(())
    cells[single] = column.names[column.codes[column.offsets[:-1][single]]]
    cells[several] = np.fromiter(map(tuple, column[several].cells()), object)
    return cells


def _texts(distinct: Cells, codes: Ints) -> Texts:
    if set(map(type, distinct.tolist())) == {str}:
        return Texts(np.arange(len(codes) + 1), distinct, codes)
    return Texts.from_cells([[cell] if isinstance(cell, str) else cell for cell in distinct.tolist()])[codes]
