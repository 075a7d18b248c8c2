"""Ids and categories: one spelling for each value, whichever format carried it."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from types import NoneType
from typing import Any

import numpy as np
import orjson

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints
from peerdrift.core.texts import Texts, factorise
from peerdrift.sources.formats.tables import plain_name
from peerdrift.sources.limits import MOST_VALUES
from peerdrift.sources.values.column import BadValue, Column, Faults
from peerdrift.sources.values.json_text import LONG_INTEGER, exact_json
from peerdrift.sources.values.plain import plain

UNDECODED = re.compile("[\ud800-\udfff]")  # what a byte that is not text is decoded to
BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
WHOLE = re.compile(r"(-?\d+)\.0")  # how pandas saves whole numbers from a column that has gaps
LARGEST_EXACT = 2**53  # above this, different ids become the same float
LONGEST_PYTHON_LIST = 500_000  # characters; Python's parser needs some hundred bytes for each
TOO_MANY_VALUES = f"has more values than the limit of {MOST_VALUES:,}"


class TextReader:
    """
    >>> read = TextReader("user", Fields(time="ts")).read
    >>> read(42), read(" 42.0"), read("007"), read("NA"), read("['a', 'b', 'a']")
    (['42'], ['42'], ['007'], [], ['a', 'b'])
    """

    def __init__(self, name: str, fields: Fields) -> None:
        self._name = name
        self._missing = {"", *fields.missing}
        self._respelled: dict[Any, str] = {**BOOLEANS, **dict.fromkeys([None, *self._missing], "")}
        self._separator = fields.list_separator if plain_name(name) in map(plain_name, fields.lists) else ""

    def column(self, column: Column, faults: Faults) -> Texts:
        if lists := column.lists():
            with suppress(BadValue):
                return self._lists(*lists)
        elif not self._separator:
            values, codes = column.coded()
            if names := self._all_plain(values):
                texts = Texts(np.arange(len(codes) + 1), np.fromiter(names, object, len(names)), codes)
                return texts if all(names) else texts.only(texts.names.astype(bool)[codes])
        cells, codes = column.exact().read_each(self.read, list[str](), self._name, faults)
        texts = Texts.from_cells(cells)
        return texts if len(cells) == len(codes) else texts[codes]  # values are coded as they first come

    def read(self, value: Any) -> list[str]:
        items = self._split(value.strip()) if isinstance(value, str) else _plain(value)
        if not isinstance(items, list):
            items = [items]
        if len(items) > MOST_VALUES:
            raise BadValue(TOO_MANY_VALUES)
        return [text for text in dict.fromkeys(map(self._one, items)) if text]

    def _lists(self, lengths: Ints, items: Column) -> Texts:
        """What `read` gives for lists, with each distinct item read once."""
        if lengths.max() > MOST_VALUES:
            raise BadValue(TOO_MANY_VALUES)
        values, codes = items.coded()
        names, places = factorise(self._all_plain(values) or list(map(self._one, values)))
        owners, codes = np.repeat(np.arange(len(lengths)), lengths), places[codes]
        _, firsts = np.unique(owners * len(names) + codes, return_index=True)
        kept = np.sort(firsts[(names != "")[codes[firsts]]])
        return Texts.from_codes(np.bincount(owners[kept], minlength=len(lengths)), names, codes[kept])

    def _all_plain(self, values: Sequence[Any]) -> Sequence[str]:
        """What `_one` gives for each value, many times faster. There is none if any needs a closer look."""
        kinds = set(map(type, values))
        if not kinds <= {str, int, NoneType}:
            return []
        texts: Any = [None if value is None else str(value) for value in values] if int in kinds else values
        if not self._respelled.keys().isdisjoint(texts):
            texts = list(map(self._respelled.get, texts, texts))
        joined = "\n".join(("", *texts, ""))
        is_plain = (
            (joined.isascii() or (unicodedata.is_normalized("NFC", joined) and not UNDECODED.search(joined)))
            and "\n[" not in joined
            and ".0\n" not in joined
            and list(map(str.strip, texts)) == list(texts)
        )
        return list(texts) if is_plain else []

    def _split(self, text: str) -> Any:
        if text.startswith("[") and text.endswith("]") and (items := _written_list(text)) is not None:
            return items
        if self._separator and text not in self._missing:
            return text.split(self._separator, MOST_VALUES)
        return text

    def _one(self, value: Any) -> str:
        text = (value if isinstance(value, str) else _as_text(_plain(value))).strip()
        if not text.isascii():
            if UNDECODED.search(text):
                raise BadValue("has bytes that are not text", "if the input is not damaged, set its encoding")
            text = unicodedata.normalize("NFC", text)
        if whole := WHOLE.fullmatch(text):
            text = whole[1]
        return "" if text in self._missing else BOOLEANS.get(text, text)


def _plain(value: Any) -> Any:
    """It does not look inside lists and objects, which may be nested to any depth."""
    return value if isinstance(value, dict | list) else plain(value)


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        raise BadValue("is an object", "name a field inside it, with a dotted path")
    if isinstance(value, list):
        raise BadValue("is not text, a number or a list of those")
    if isinstance(value, float) and abs(value) > LARGEST_EXACT:
        raise BadValue("is too large a number to be an exact id", "write it in quotes")
    return "" if value is None or value != value else str(value)


def _written_list(text: str) -> list[Any] | None:
    """A list as JSON or Python writes it. Other text in brackets, such as `[error]`, is just text."""
    try:
        items = list(orjson.loads(text))
        return list(exact_json(text)) if LONG_INTEGER.search(text) else items
    except orjson.JSONDecodeError:
        if not text.startswith(("['", '["')):
            return None
    if len(text) > LONGEST_PYTHON_LIST:
        raise BadValue(f"is a Python list longer than the limit of {LONGEST_PYTHON_LIST:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):  # of unknown escapes
            # numpy leaves out the commas, and Python would join such strings into one
            items = ast.literal_eval(re.sub(r"'\s+'", "', '", text))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    return items if isinstance(items, list) else None
