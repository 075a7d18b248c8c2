"""Reading one record at a time by the decoder's rules, without its fixed cost for a batch."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.sources.decoder import to_events
from peerdrift.sources.values.column import BadValue
from peerdrift.sources.values.numbers import NumberReader
from peerdrift.sources.values.texts import TextReader

REMEMBERED = 4096  # texts of each field, which mostly come again

PlainRecord = tuple[list[float], list[list[str]]]  # the numbers, and the cells of the entity and attributes


class RecordReader:
    """For fields with no derived ones, and no number that stands for a missing value."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._numbers = [(name, NumberReader(name, fields).read) for name in fields.numbers]
        self._texts = [(name, _text_reader(name, fields)) for name in (fields.entity, *fields.attributes)]
        self._paths = [name for name in fields.named if "." in name]

    def __reduce__(self) -> tuple[type[Self], tuple[Fields]]:
        """Its caches do not pickle."""
        return type(self), (self._fields,)

    def read(self, record: Mapping[str, Any]) -> PlainRecord:
        """The decoder itself looks inside nested fields, and says what is wrong with a value."""
        get = record.get
        try:
            if not self._paths or all(get(path) is not None for path in self._paths):
                numbers = [read(get(name)) for name, read in self._numbers]
                return numbers, [read(get(name)) if name else [] for name, read in self._texts]
        except BadValue:
            pass
        events = to_events(self._fields, [record])
        cells = [column.cell(0) for column in (events.entities, *events.attributes)]
        return events.numbers[0].tolist(), cells

    def events(self, records: Sequence[PlainRecord]) -> Events:
        numbers, cells = zip(*records, strict=True)
        entities, *attributes = map(Texts.from_cells, zip(*cells, strict=True))
        zeros, blank = np.zeros(len(records), np.int64), Texts.blank(len(records))
        events = Events.unnamed(zeros, zeros, blank, entities, attributes, np.array(numbers))
        return events.about(self._fields)


def _text_reader(name: str, fields: Fields) -> Callable[[Any], list[str]]:
    read = TextReader(name, fields).read
    remembered = lru_cache(REMEMBERED)(read)
    return lambda value: remembered(value) if type(value) is str else read(value)
