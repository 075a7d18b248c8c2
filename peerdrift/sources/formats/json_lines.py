"""JSON Lines."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import orjson

from peerdrift.config.fields import Fields
from peerdrift.sources import limits
from peerdrift.sources.formats.batch import Format
from peerdrift.sources.formats.headers import SEARCHED_ROWS
from peerdrift.sources.formats.lines import Lines
from peerdrift.sources.formats.tables import Objects, Table, Unreadable
from peerdrift.sources.values.json_text import LONG_INTEGER, exact_json
from peerdrift.sources.values.texts import LARGEST_EXACT

TYPED_ROWS = 16  # at the top of a block, which show the fields' types
LONGEST_STRICT_ROW = 2 * limits.DEEPEST_NESTING  # bytes; so short a row is within every limit
ARROW_BLOCK = 1 << 18  # bytes, which the processor's cache holds
MOST_DOTS = 5  # in a name; each doubles the ways in which a row may nest it


class JsonLines(Format):
    @staticmethod
    def fits(head: Sequence[str]) -> bool:
        starts = [line.lstrip()[0] for line in head[:SEARCHED_ROWS] if line.strip()]
        return bool(starts) and (starts[0] == "{" or 2 * starts.count("{") >= len(starts))

    def parse(self, rows: Sequence[str]) -> Objects:
        try:
            return Objects(list(map(orjson.loads, rows)), cache(lambda: Objects(list(map(parse_json, rows)))))
        except orjson.JSONDecodeError:
            return Objects(list(map(parse_json, rows)))

    def parse_strictly(self, rows: Sequence[str], fields: Fields) -> Table | None:
        import pyarrow as pa
        from pyarrow import json as arrow

        from peerdrift.sources.formats.parquet import from_arrow

        with suppress(KeyError, ValueError, pa.ArrowException):
            lines, top = Lines.of(rows), self.parse(rows[:TYPED_ROWS])
            # Arrow does not mind where the lines end. No object can go on across `}` and `{`.
            is_framed = ((lines.bytes_at(0) == ord("{")) & (lines.bytes_at(-1) == ord("}"))).all()
            if len(lines) != len(rows) or not is_framed or np.diff(lines.bounds).max() > LONGEST_STRICT_ROW:
                return None
            types = {name: _arrow_type(name, top, fields) for name in fields.needed}
            table = arrow.read_json(
                pa.BufferReader(lines.data),
                arrow.ReadOptions(use_threads=False, block_size=ARROW_BLOCK),
                arrow.ParseOptions(pa.schema(_members(types)), unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
            columns = from_arrow(table)
            times = columns.column(fields.time).counts() if types[fields.time] == pa.float64() else None
            is_rounded = times is not None and (times > LARGEST_EXACT).any()
            return columns if len(table) == len(rows) and not is_rounded else None
        return None


def parse_json(text: bytes | str) -> Any:
    """The value, or `Unreadable`."""
    text = text if isinstance(text, str) else text.decode(errors="surrogateescape")
    try:
        value = orjson.loads(text)
        if not LONG_INTEGER.search(text):
            return value
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            return Unreadable(limits.NESTED_TOO_DEEP)
    try:
        return exact_json(text.strip().lstrip("\ufeff"))
    except RecursionError:
        return Unreadable(limits.NESTED_TOO_DEEP)
    except ValueError as error:
        return Unreadable(f"not valid JSON: {error}")


def _arrow_type(name: str, top: Table, fields: Fields) -> Any:
    """It raises KeyError where Arrow would not give the values as they are written."""
    import pyarrow as pa

    kind = next((type(value) for value in top.column(name).values if value is not None), None)
    if name.count(".") > MOST_DOTS:
        raise KeyError(name)
    if kind in (int, float, None) and name in fields.numbers and name not in (fields.time, *fields.texts):
        return pa.float64()
    if kind is float and name == fields.time and not (fields.time_format or name in fields.texts):
        return pa.float64()
    return {
        None: pa.string(),
        str: pa.string(),
        int: pa.int64(),
        bool: pa.bool_(),
        list: pa.list_(pa.string()),
    }[kind]


def _members(types: dict[str, Any]) -> list[tuple[str, Any]]:
    """Any dot in a name may be part of a key, or lead into an object."""
    import pyarrow as pa

    inner: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, kind in types.items():
        for dot in re.finditer(r"\.", name):
            inner[name[: dot.start()]][name[dot.end() :]] = kind
    if not inner.keys().isdisjoint(types):
        raise KeyError("a field is asked for both as a value and as an object")
    return [*types.items(), *((key, pa.struct(_members(inside))) for key, inside in inner.items())]
