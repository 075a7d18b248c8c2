"""A batch of parsed rows, read a column at a time, whatever format it came from."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat, starmap
from operator import itemgetter
from typing import Any, Protocol

import orjson

from peerdrift.sources import limits

Faults = dict[int, str]  # why the row at an index cannot be used, as `cause: detail`

BAD_BYTES = "the row has bytes that are not text: if the file is not damaged, set the option 'encoding'"
UNDECODED = re.compile("[\ud800-\udfff]")  # what a byte that is not text is decoded to
DEEPEST_LISTED = 8  # levels that are searched for fields; deeper ones are read when they are named


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands for a row that could not be parsed."""

    reason: str


class Table(Protocol):
    faults: Faults
    ignores_spelling: bool  # of names, as `plain_name` does

    def __len__(self) -> int: ...

    def names(self) -> Counter[str]:
        """Each field, with the number of rows that have it."""

    def column(self, name: str) -> Sequence[Any]:
        """A value for each row, None where there is none."""


@lru_cache(maxsize=2 * limits.MOST_FIELDS)
def plain_name(name: str) -> str:
    """What spellings of one name share.

    >>> plain_name(" Latency (ms)") == plain_name("latency_ms")
    True
    """
    return re.sub(r"^#|[\s_()\[\]-]", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=64)
def _places(header: tuple[str, ...]) -> dict[str, int]:
    """Of columns whose names are alike, the first counts, unless another is spelled as asked."""
    last_first = list(enumerate(header))[::-1]
    return {plain_name(name): i for i, name in last_first} | {name: i for i, name in last_first}


class Cells:
    """Rows of cells under a header. Letter case, spaces and brackets do not matter in a column's name."""

    ignores_spelling = True

    def __init__(self, header: Sequence[str], rows: Sequence[Sequence[Any] | Unreadable]) -> None:
        self.faults: Faults = {}
        width = len(header)
        self._blank = [None] * width
        self._rows = [
            row if isinstance(row, list) and len(row) == width else self._fitted(index, row, width)
            for index, row in enumerate(rows)
        ]
        self._header = header
        self._places = _places(tuple(header))

    def _fitted(self, index: int, row: Sequence[Any] | Unreadable, width: int) -> Sequence[Any]:
        if isinstance(row, Unreadable):
            self.faults[index] = row.reason
        elif len(row) < width or any(str(cell).strip() for cell in row[width:]):
            self.faults[index] = f"the row does not fit the header: it has {len(row)} cells, not {width}"
        else:
            return row[:width]
        return self._blank

    def __len__(self) -> int:
        return len(self._rows)

    def names(self) -> Counter[str]:
        return Counter(dict.fromkeys(self._header, len(self) - len(self.faults)))

    def column(self, name: str) -> Sequence[Any]:
        place = self._places.get(name, self._places.get(plain_name(name)))
        return [None] * len(self) if place is None else list(map(itemgetter(place), self._rows))


class Objects:
    """Rows as dicts, which may be nested."""

    ignores_spelling = False

    def __init__(self, objects: Sequence[Any]) -> None:
        self.faults: Faults = {}
        all_fit = set(map(type, objects)) == {dict} and max(map(len, objects)) <= limits.MOST_FIELDS
        self._objects = objects if all_fit else list(starmap(self._fitted, enumerate(objects)))
        self._keys = {key: key for item in self._objects[:1] for key in item}

    def _fitted(self, index: int, item: Any) -> dict[str, Any]:
        if isinstance(item, dict) and len(item) <= limits.MOST_FIELDS:
            return item
        if isinstance(item, Unreadable):
            self.faults[index] = item.reason
        else:
            self.faults[index] = limits.TOO_MANY_FIELDS if isinstance(item, dict) else "not a JSON object"
        return {}

    def __len__(self) -> int:
        return len(self._objects)

    def names(self) -> Counter[str]:
        return Counter(path for item in self._objects for path in _paths(item, "", 1))

    def column(self, name: str) -> Sequence[Any]:
        # orjson gives all rows the same key objects, and a dict finds those without comparing text.
        return _pluck(self._objects, self._keys.get(name, name))


def _paths(item: dict[Any, Any], prefix: str, depth: int) -> Iterator[str]:
    for key, value in item.items():
        inner = value[0] if isinstance(value, list) and value else value
        if not isinstance(inner, dict):
            yield f"{prefix}{key}"
        elif depth < DEEPEST_LISTED:
            yield from _paths(inner, f"{prefix}{key}.", depth + 1)


def _pluck(objects: Sequence[dict[str, Any]], path: str) -> list[Any]:
    """Any dot may be part of a key, and a path through a list gives a list.

    >>> _pluck([{"a.b": 1}, {"a": {"b": 2}}, {"a": [{"b": 3}, {"b": [4]}]}, {"a": 5}], "a.b")
    [1, 2, [3, 4], None]
    """
    values = list(map(dict.get, objects, repeat(path)))
    for dot in re.finditer(r"\.", path) if "." in path else ():
        holders = list(map(dict.get, objects, repeat(path[: dot.start()])))
        if any(holder is not None for holder in holders):
            inner = _pluck_inside(holders, path[dot.end() :])
            values = [found if value is None else value for value, found in zip(values, inner, strict=True)]
    return values


def _pluck_inside(holders: list[Any], path: str) -> list[Any]:
    values = _pluck([holder if isinstance(holder, dict) else {} for holder in holders], path)
    for index, holder in enumerate(holders):
        if isinstance(holder, list):
            found = _pluck([item for item in holder if isinstance(item, dict)], path)
            values[index] = [v for value in found for v in (value if isinstance(value, list) else [value])]
    return values


def parse_json_lines(lines: Sequence[bytes] | Sequence[str]) -> list[Any]:
    """The value on each line, or `Unreadable`."""
    if max(map(len, lines), default=0) <= limits.LONGEST_LINE:
        try:
            return list(map(orjson.loads, lines))
        except orjson.JSONDecodeError:
            pass
    return list(map(parse_json, lines))


def parse_json(line: bytes | str) -> Any:
    if len(line) > limits.LONGEST_LINE:
        return Unreadable(limits.LINE_TOO_LONG)
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            return Unreadable(limits.NESTED_TOO_DEEP)
    text = line if isinstance(line, str) else line.decode(errors="surrogateescape")
    if UNDECODED.search(text):
        return Unreadable(BAD_BYTES)
    try:  # Python writes NaN and Infinity, which only its own parser reads
        return json.loads(text.strip().lstrip("\ufeff"), strict=False)
    except RecursionError:
        return Unreadable(limits.NESTED_TOO_DEEP)
    except ValueError as error:
        return Unreadable(f"not valid JSON: {error}")
