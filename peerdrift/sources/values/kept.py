"""The fields that are only kept, to be shown with an alert's events. Any value will do for them."""

from collections.abc import Iterator
from typing import Any

import orjson

from peerdrift.core.texts import Texts
from peerdrift.sources.formats.tables import DEEPEST_LISTED, Table
from peerdrift.sources.values.column import Column, Faults, storable
from peerdrift.sources.values.json_text import as_written
from peerdrift.sources.values.texts import TextReader


def kept_field(reader: TextReader, column: Column) -> Texts:
    texts = reader.column(column, faults := Faults())
    if not faults:
        return texts
    cells = enumerate(texts.cells())
    return Texts.from_cells(
        [[as_written(column.values[row])] if row in faults else cell for row, cell in cells]
    )


def whole_rows(table: Table) -> Texts:
    """Each as one JSON object, since rows may have any number of different fields."""
    return Texts.from_cells([[orjson.dumps(dict(_flat(row, "", 1))).decode()] for row in table.records()])


def _flat(item: dict[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for key, value in item.items():
        if isinstance(value, dict) and depth < DEEPEST_LISTED:
            yield from _flat(value, f"{prefix}{key}.", depth + 1)
        elif value is not None and (text := as_written(value)):
            yield storable(f"{prefix}{key}"), text
