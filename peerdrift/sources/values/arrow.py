"""Arrow's arrays as columns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from peerdrift.core.arrays import Floats, Ints
from peerdrift.sources.values.column import FRACTION, Column
from peerdrift.sources.values.plain import plain_values

ISO_START = r"^.{10}([T ]..:|$)"  # Arrow would also read an hour without its minutes


class ArrowColumn(Column):
    """It reaches numpy through DLPack, since Arrow's own way there imports pandas."""

    def __init__(self, array: Any) -> None:
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        self._array = array.dictionary_decode() if types.is_dictionary(array.type) else array
        self._type = self._array.type
        self._is_text = types.is_string(self._type) or types.is_large_string(self._type)

    @cached_property
    def values(self) -> Sequence[Any]:  # type: ignore[override]
        try:
            return plain_values(
                self._array.to_pylist(maps_as_pydicts="lossy" if self._type.num_fields else None)
            )
        except (ValueError, OverflowError):  # a year past 9999, or text that is not UTF-8
            if len(self._array) == 1:
                return ["\udcff"]
            return [ArrowColumn(self._array[row : row + 1]).values[0] for row in range(len(self._array))]

    def take(self, rows: Sequence[int]) -> Column:
        return ArrowColumn(self._array.take(np.array(rows, np.int64)))

    def coded(self) -> tuple[Sequence[Any], Ints]:
        with suppress(pa.ArrowNotImplementedError):
            coded = self._array.dictionary_encode("encode")
            if not coded.indices.null_count:
                return ArrowColumn(coded.dictionary).values, _integers(coded.indices)
        return super().coded()

    def lists(self) -> tuple[Ints, Column] | None:
        if not (types.is_list(self._type) or types.is_large_list(self._type)):
            return None
        lengths = _filled(self._array.value_lengths().cast(pa.int64()), 0)
        return lengths, ArrowColumn(self._array.flatten())

    def floats(self, gaps: Mapping[Any, float], from_text: bool) -> Floats | None:
        # Arrow rounds a decimal exactly only on the way through its digits.
        array = self._array.cast(pa.string()) if types.is_decimal(self._type) else self._array
        if from_text or not self._is_text:
            with suppress(pa.ArrowException):
                return _filled(array.cast(pa.float64(), safe=False), np.nan)
        values, codes = self.coded()
        numbers = Column(values).floats(gaps, from_text)
        return None if numbers is None else numbers[codes]

    def counts(self) -> Ints | Floats | None:
        if types.is_integer(self._type) or (self._is_text and _all(pc.ascii_is_decimal(self._array))):
            with suppress(pa.ArrowException):
                return _integers(self._array)
        elif types.is_floating(self._type) or self._matches(FRACTION.pattern):
            return self.floats({}, from_text=True)
        return None

    def stamps(self, bare_is_utc: bool) -> Ints | None:
        if types.is_timestamp(self._type) and (bare_is_utc or self._type.tz):
            with suppress(pa.ArrowException):
                is_fine = self._type.unit == "ns"
                return (
                    _integers(self._array) // 1000 if is_fine else _integers(self._array, pa.timestamp("us"))
                )
        elif self._matches(ISO_START):
            for zone in ("UTC", None) if bare_is_utc else ("UTC",):
                with suppress(pa.ArrowException):
                    _integers(self._array[:1], pa.timestamp("us", zone))  # failing is slow on many values
                    return _integers(self._array, pa.timestamp("us", zone))
            return super().stamps(bare_is_utc)
        return None

    def _matches(self, pattern: str) -> bool:
        """The first value alone settles most failures."""
        parts = (self._array[:1], self._array)
        return self._is_text and all(_all(pc.match_substring_regex(part, pattern)) for part in parts)


def _all(flags: Any) -> bool:
    return bool(pc.all(flags, skip_nulls=False).as_py())


def _integers(array: Any, through: Any = None) -> Ints:
    if array.null_count:
        raise pa.ArrowInvalid("a value is missing")
    return np.from_dlpack((array.cast(through) if through else array).cast(pa.int64())).astype(np.int64)


def _filled(array: Any, blank: float) -> NDArray[Any]:
    filled = np.full(len(array), blank)
    filled[_integers(array.is_valid()) > 0 if array.null_count else ...] = np.from_dlpack(array.drop_null())
    return filled
