"""Event times, from ISO 8601, epoch counts and written dates."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints
from peerdrift.core.windows import EARLIEST, EPOCH, LATEST, MICROSECOND, SECOND
from peerdrift.sources.formats.tables import Table
from peerdrift.sources.values.column import BARE_EPOCH, ISO_MARKS, BadValue, Column, Faults, has_meridiem
from peerdrift.sources.values.dates import (
    LEAP_YEAR,
    LONGEST_TIME,
    NOT_A_TIME,
    in_its_year,
    may_be_time,
    written_time,
)
from peerdrift.sources.values.years import earliest_month

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# 1985 to 2128. A count shows its unit in this span, and no date in digits (20240131) falls into it.
EVIDENT_SECONDS = (5 * 10**8, 5 * 10**9)
EXCEL_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001

COUNT = re.compile(r"-?\d+(\.\d*)?(e\+?\d+)?")  # not 1.70407E+12, which is what Excel leaves of a stamp


def time_column(table: Table, name: str) -> Column:
    """The field's values. For `date+clock`, unless a field has that very name, those of both joined."""
    day, plus, clock = name.partition("+")
    if not plus:
        return table.column(name)
    rows = zip(*(table.column(each).values for each in (name, day, clock)), strict=True)
    return Column([_joined(*parts) if value is None else value for value, *parts in rows])


def _joined(day: Any, clock: Any) -> str | None:
    if not (isinstance(day, str | date) and isinstance(clock, str | time) and str(clock).strip()):
        return None
    return f"{day.date() if isinstance(day, datetime) else str(day).removesuffix('T00:00:00')} {clock}"


class TimeReader:
    """
    >>> read = TimeReader(Fields(time="ts")).read
    >>> {read("2001-09-09T01:46:40Z"), read(10**12), read("[09/Sep/2001:03:46:40 +0200]")}
    {1000000000000000}
    """

    def __init__(self, fields: Fields, earliest: int = 0) -> None:
        self._fields = fields
        self._name = fields.time
        self._format = fields.time_format
        self._pattern = fields.time_format if "%" in fields.time_format else ""
        self._zone: tzinfo = UTC if fields.timezone == "UTC" else ZoneInfo(fields.timezone)
        self._missing = {"", *fields.missing}
        self._earliest = earliest or earliest_month(fields.year, datetime.now(UTC).timestamp())

    def column(self, table: Table, faults: Faults, earliest: Ints | int = 0) -> Ints:
        """`earliest` is the first month in which a time with no year may lie, for each row or for all."""
        column = time_column(table, self._name)
        stamps = None if self._pattern or not len(table) else self._all_plain(column)
        if stamps is not None and ((stamps >= EARLIEST) & (stamps <= LATEST)).all():
            return stamps
        if isinstance(earliest, int):
            return self._each(column, faults, earliest)
        stamps = np.zeros(len(table), np.int64)
        for month in set(earliest.tolist()):
            rows = np.flatnonzero(earliest == month).tolist()
            stamps[rows] = self._each(column.take(rows), found := Faults(), month)
            faults |= {rows[index]: why for index, why in found.items()}
        return stamps

    def _each(self, column: Column, faults: Faults, earliest: int) -> Ints:
        reader = TimeReader(self._fields, earliest) if earliest else self
        read, codes = column.read_each(reader.read, 0, self._name, faults)
        return np.array(read, np.int64)[codes]

    def _all_plain(self, column: Column) -> Ints | None:
        if (counts := column.counts()) is None:
            return column.stamps(self._zone is UTC)
        unit = evident_unit(counts.min().item())
        if self._format or not unit or unit != evident_unit(counts.max().item()):
            return None
        if unit == "ns":  # a float cannot hold them
            return counts.astype(np.int64) // 1000 if counts.dtype == np.int64 else None
        whole, part = np.divmod(counts, 1)
        millionths: Ints = np.rint(part * 10**6).astype(np.int64) // PER_SECOND[unit]
        return millionths + np.asarray(whole, np.int64) * (SECOND // PER_SECOND[unit])

    def read(self, value: Any) -> int:
        moment = self.moment(value)
        if moment.tzinfo is not None:
            stamp = (moment - EPOCH) // MICROSECOND
        else:
            stamp = (moment - BARE_EPOCH - self._zone.utcoffset(moment)) // MICROSECOND  # type: ignore[operator]
        if not EARLIEST <= stamp <= LATEST:
            raise BadValue("is outside the years 200 to 9800")
        return stamp

    def moment(self, value: Any) -> datetime:
        """The time as it is written, with no zone where it names none."""
        try:
            if not isinstance(value, str):
                return self._from_object(value)
            if (value[4:5], value[10:11], value[13:14]) in ISO_MARKS and not (
                self._pattern or has_meridiem(value)
            ):
                with suppress(ValueError):
                    return datetime.fromisoformat(value)
            return self._from_text(value.strip())
        except BadValue:
            raise
        except (ValueError, ArithmeticError):
            can_help = may_be_time(str(value))
            raise BadValue(NOT_A_TIME, "if it is one, describe it with --time-format" * can_help) from None

    def _from_object(self, value: Any) -> datetime:
        if isinstance(value, np.generic):
            value = (value.astype("datetime64[us]") if isinstance(value, np.datetime64) else value).item()
        if value is None or (isinstance(value, float | datetime) and value != value):
            raise BadValue("is missing")
        if isinstance(value, datetime):
            return datetime.combine(value.date(), value.timetz())  # a plain one, where pandas gave its own
        if isinstance(value, date):
            return datetime.combine(value, time())
        if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
            raise BadValue(NOT_A_TIME)
        if self._pattern:
            return self._from_text(str(value).removesuffix(".0"))
        return self._from_count(value if isinstance(value, int) else float(value))

    def _from_text(self, text: str) -> datetime:
        if text in self._missing:
            raise BadValue("is missing")
        if len(text) > LONGEST_TIME:
            raise BadValue(NOT_A_TIME)
        if self._pattern:
            if re.search("%[YyGcx]", self._pattern):
                return datetime.strptime(text, self._pattern)  # noqa: DTZ007
            moment = datetime.strptime(f"{LEAP_YEAR} {text}", f"%Y {self._pattern}")  # noqa: DTZ007
            return in_its_year(moment, self._earliest)
        text = unicodedata.normalize("NFKC", text)
        if COUNT.fullmatch(count := text.replace(",", ".")):
            return self._from_count(int(count) if count.isdigit() else float(count))
        if re.match(r"\d{8}T\d{4}|\d{4}-\d\d-\d\d[Tt]\d\d(:[\d:.]+)?z?$", text):
            return datetime.fromisoformat(text.upper())
        text = text[1:-1] if text.startswith("[") else text
        return written_time(text, self._format, self._zone, self._earliest)

    def _from_count(self, count: float) -> datetime:
        if self._format == "excel":
            return EXCEL_EPOCH + timedelta(milliseconds=round(count * 86_400_000))
        per_second = PER_SECOND.get(self._format) or PER_SECOND.get(evident_unit(count))
        if not per_second:
            raise BadValue("is a number of no evident unit", "set --time-format to s, ms, us, ns or excel")
        whole, part = divmod(count, 1)
        return EPOCH + MICROSECOND * ((int(whole) * 10**6 + round(part * 10**6)) // per_second)


def evident_unit(count: float) -> str:
    low, high = EVIDENT_SECONDS
    return next((unit for unit, each in PER_SECOND.items() if low * each <= count < high * each), "")
