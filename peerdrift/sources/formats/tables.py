"""A batch of parsed rows, read a column at a time, whatever format it came from."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat, starmap
from typing import Any

from peerdrift.sources import limits
from peerdrift.sources.values.column import Column, Faults
from peerdrift.sources.values.json_text import object_in
from peerdrift.sources.values.templates import MESSAGE, template_of

TEMPLATE = "template"
DEEPEST_LISTED = 8  # levels that are searched for fields; deeper ones are read when they are named


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands for a row that could not be parsed."""

    reason: str
    raw: str = ""


class Table(ABC):
    ignores_spelling = False  # whether names that `plain_name` makes alike are one field

    def __init__(self, rows: int) -> None:
        self.faults: Faults = {}  # of the rows that could not be parsed, which have no values
        self._length = rows

    def __len__(self) -> int:
        return self._length

    @abstractmethod
    def names(self) -> Counter[str]:
        """Each field, with the number of rows that have it."""

    @abstractmethod
    def column(self, name: str) -> Column: ...

    def records(self) -> Sequence[dict[str, Any]]:
        """Each row whole. A table that is only sampled need not give them."""
        raise NotImplementedError


@lru_cache(maxsize=2 * limits.MOST_FIELDS)
def plain_name(name: str) -> str:
    """What spellings of one name share.

    >>> plain_name(" Latency (ms)") == plain_name("latency_ms")
    True
    """
    return re.sub(r"^#|[\s_()\[\]-]", "", unicodedata.normalize("NFKC", name).casefold())


class Objects(Table):
    """Rows as dicts, which may be nested. Text has fields too: those of the JSON in it, or its template."""

    def __init__(self, objects: Sequence[Any], parse_exactly: Callable[[], Table] | None = None) -> None:
        super().__init__(len(objects))
        self._parse_exactly = parse_exactly
        self._parsed: dict[str, dict[str, Any]] = {}  # several fields may lie in one text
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

    def names(self) -> Counter[str]:
        return Counter(path for item in self._objects for path in self._paths(item, "", 1))

    def records(self) -> Sequence[dict[str, Any]]:
        return self._objects

    def column(self, name: str) -> Column:
        # orjson gives all rows the same key objects, and a dict finds those without comparing text.
        values, again = self._pluck(self._objects, self._keys.get(name, name)), self._parse_exactly
        return Column(values, (lambda: again().column(name)) if again else None)

    def _paths(self, item: dict[Any, Any], prefix: str, depth: int) -> Iterator[str]:
        for key, value in item.items():
            if type(inner := value) is list and value:
                inner = value[0]
            elif type(value) is str and (" " in value or "{" in value):
                inner = self._inside(value, "") or value
                if inner is value and _is_message(key) and f"{key}.{TEMPLATE}" not in item:
                    yield f"{prefix}{key}.{TEMPLATE}"
            if not isinstance(inner, dict):
                yield f"{prefix}{key}"
            elif depth < DEEPEST_LISTED:
                yield from self._paths(inner, f"{prefix}{key}.", depth + 1)

    def _pluck(self, objects: Sequence[dict[str, Any]], path: str) -> list[Any]:
        """Any dot may be part of a key, and a path through a list gives a list.

        >>> rows = [{"a.b": 1}, {"a": {"b": 2}}, {"a": [{"b": 3}, {"b": [4]}]}, {"a": '{"b": 5}'}, {"a": 6}]
        >>> Objects(rows).column("a.b").values
        [1, 2, [3, 4], 5, None]
        """
        values = list(map(dict.get, objects, repeat(path)))
        for dot in re.finditer(r"\.", path) if "." in path else ():
            holders = list(map(dict.get, objects, repeat(path[: dot.start()])))
            if any(holder is not None for holder in holders):
                inner = self._pluck_inside(holders, path[dot.end() :])
                values = [
                    found if value is None else value for value, found in zip(values, inner, strict=True)
                ]
        return values

    def _pluck_inside(self, holders: list[Any], path: str) -> list[Any]:
        values = self._pluck([h if isinstance(h, dict) else self._inside(h, path) for h in holders], path)
        for index, holder in enumerate(holders):
            if isinstance(holder, list):
                found = self._pluck([item for item in holder if isinstance(item, dict)], path)
                values[index] = [
                    v for value in found for v in (value if isinstance(value, list) else [value])
                ]
        return values

    def _inside(self, text: Any, path: str) -> dict[str, Any]:
        if not isinstance(text, str):
            return {}
        inner = self._object_in(text) if text[:1] == "{" else {}
        return {TEMPLATE: template_of(text)} if path == TEMPLATE and not inner else inner

    def _object_in(self, text: str) -> dict[str, Any]:
        if text not in self._parsed:
            self._parsed[text] = object_in(text)
        return self._parsed[text]


@lru_cache(maxsize=limits.MOST_FIELDS)
def _is_message(key: Any) -> bool:
    return bool(MESSAGE.search(str(key)))
