"""A field's values in a batch of rows, and what the readers of times, numbers and texts share."""

import re
import reprlib
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import chain, repeat
from operator import floordiv, itemgetter, sub
from types import NoneType
from typing import Any, TypeVar

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.core.texts import factorise
from peerdrift.core.windows import EPOCH, MICROSECOND

T = TypeVar("T")
Faults = dict[int, str]  # why the row or cell at an index cannot be used, as `cause: detail`

FEW = 8  # values, which are read one by one sooner than their repeats are found
FRACTION = re.compile(r"^[0-9]+(\.[0-9]*)?$")
BARE_EPOCH = EPOCH.replace(tzinfo=None)
# At places 4, 10 and 13. Left to itself, Python takes an offset's sign for the T, and 10.30 for 10:00:00.3.
ISO_MARKS = {("-", "T", ":"), ("-", " ", ":"), ("-", "", "")}

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 60
_brief.maxlevel = 2
quoted = _brief.repr  # a user's value for a message: short, with control characters escaped


class BadValue(ValueError):
    """The message goes on from the field's name, as in `bytes` + `is not a number`."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(problem)
        self.advice = f"; {advice}" if advice else ""


class Column:
    """A value for each row, and None where there is none.

    The conversions take all values at once, many times faster than `read_each`. Each gives None unless all
    the values are of its plain kind.
    """

    _read_exactly: Callable[[], "Column"] | None = None

    def __init__(self, values: Sequence[Any], read_exactly: Callable[[], "Column"] | None = None) -> None:
        self.values, self._read_exactly = values, read_exactly

    def exact(self) -> "Column":
        """With the integers that a fast parser rounded to floats, for which the rows are parsed again."""
        if not self._read_exactly or self._kinds.isdisjoint((float, list)):
            return self
        items = chain.from_iterable(value if type(value) is list else [value] for value in self.values)
        return self._read_exactly() if any(type(i) is float and abs(i) >= 2**63 for i in items) else self

    @cached_property
    def _kinds(self) -> set[type]:
        return set(map(type, self.values))

    def take(self, rows: Sequence[int]) -> "Column":
        return Column([self.values[row] for row in rows])

    def coded(self) -> tuple[Sequence[Any], Ints]:
        """The values with fewer repeats, and each row's place among them."""
        if len(self.values) > FEW and (self._kinds <= {str, NoneType} or self._kinds <= {int, NoneType}):
            distinct, codes = factorise(self.values)
            return distinct.tolist(), codes
        return self.values, np.arange(len(self.values))

    def read_each(
        self, read: Callable[[Any], T], blank: T, name: str, faults: Faults
    ) -> tuple[list[T], Ints]:
        """What `read` makes of the coded values. One that it refuses is `blank`, and its rows' fault."""
        values, codes = self.coded()
        results, failed = [], Faults()
        for code, value in enumerate(values):
            try:
                results.append(read(value))
            except BadValue as error:
                results.append(blank)
                failed[code] = f"{name} {error}: {quoted(value)}{error.advice}"
        if failed:
            faults |= {row: failed[code] for row, code in enumerate(codes.tolist()) if code in failed}
        return results, codes

    def lists(self) -> "tuple[Ints, Column] | None":
        """The length of each list, and their items."""
        if len(self.values) <= FEW or self._kinds != {list}:
            return None
        return np.fromiter(map(len, self.values), np.int64), Column(list(chain.from_iterable(self.values)))

    def floats(self, gaps: Mapping[Any, float], from_text: bool) -> Floats | None:
        """Each attempt is slower than the one before: numbers alone, then text too, then `gaps` too."""
        attempts: list[Iterable[Any]] = [self.values]
        if from_text or not any(isinstance(value, str) for value in self.values):
            attempts += map(float, self.values), map(float, map(gaps.get, self.values, self.values))
        for attempt in attempts:
            with suppress(TypeError, ValueError, OverflowError, struct.error):
                return np.frombuffer(struct.pack(f"{len(self.values)}d", *attempt))
        return None

    def counts(self) -> Ints | Floats | None:
        """Of numbers that have no sign, exponent or unit, as a time since 1970 is written."""
        if self._kinds == {int} or (self._kinds == {str} and all(map(str.isdecimal, self.values))):
            with suppress(OverflowError, ValueError):
                return np.fromiter(map(int, self.values), np.int64)
        elif self._kinds <= {int, float} or (self._kinds == {str} and all(map(FRACTION.match, self.values))):
            return self.floats({}, from_text=True)
        return None

    def stamps(self, bare_is_utc: bool) -> Ints | None:
        """Of times that are objects or ISO 8601, and all have a zone or all lack one."""
        moments = self.values
        with suppress(IndexError, TypeError, ValueError):
            if self._kinds == {str} and set(map(itemgetter(4, 10, 13), moments)) <= ISO_MARKS:
                moments = [] if has_meridiem("".join(moments)) else list(map(datetime.fromisoformat, moments))
            elif self._kinds != {datetime}:
                return None
            epoch = BARE_EPOCH if bare_is_utc and moments[0].tzinfo is None else EPOCH
            spans = map(sub, moments, repeat(epoch))
            return np.fromiter(map(floordiv, spans, repeat(MICROSECOND)), np.int64, len(self.values))
        return None


def has_meridiem(text: str) -> bool:
    """Python's ISO parser skips a PM between the microseconds and the offset."""
    return "M" in text or "m" in text


def storable(text: str) -> str:
    """Text that any JSON writer takes: undecoded bytes are escaped."""
    return text.encode(errors="backslashreplace").decode()
