"""Settling how a file spells its times, numbers and lists, from a sample of its values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from peerdrift.config.fields import Fields
from peerdrift.errors import UsageError
from peerdrift.sources.values.column import BadValue, quoted
from peerdrift.sources.values.dates import ORDERED_DATES, AmbiguousDate
from peerdrift.sources.values.numbers import readings, unit_of
from peerdrift.sources.values.times import TimeReader

MOST = 0.9  # of a column's values; the rest may be dirt
STRAY = 0.1  # evidence for one reading is dirt, if it is at most this share of that for another
DIGIT_DATES = {4: "%Y", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
EXCEL_DAYS = re.compile(r"[2-6]\d{4}([.,]\d*)?")  # 1954 to 2091
SHAPE = str.maketrans("23456789", "1" * 8)  # of its digits, only the zeros bear on how a number can be read
LIST_SEPARATORS = ";|,"
SHARED_PLACES = 0.3  # in a list, this share of later values also lead a cell; in `Smith, Jo` hardly any do


def stamps(values: Sequence[Any], fields: Fields, time_format: str) -> dict[int, int]:
    """The time of each value that the format reads, by index."""
    read = TimeReader(fields.model_copy(update={"time_format": time_format})).read
    found = {}
    for index, value in enumerate(values):
        with suppress(BadValue):
            found[index] = read(value)
    return found


def time_formats(values: Sequence[Any], fields: Fields) -> list[str]:
    """The formats that read the values best: one, or several if they cannot be told apart."""
    texts = [
        str(value).strip().removesuffix(".0") for value in values if isinstance(value, str | int | float)
    ]
    enough = MOST * len(values)
    for length, pattern in DIGIT_DATES.items():
        digits = [text for text in texts if len(text) == length and text.startswith(("18", "19", "20"))]
        if digits and len(digits) >= enough and len(stamps(digits, fields, pattern)) >= enough:
            return [pattern]
    if texts and sum(bool(EXCEL_DAYS.fullmatch(text)) for text in texts) >= enough:
        return ["excel"]
    return _date_orders(list(_ambiguous(values, fields)), fields)


def _ambiguous(values: Sequence[Any], fields: Fields) -> Iterator[str]:
    moment = TimeReader(fields.model_copy(update={"time_format": ""})).moment
    for text in (value for value in values if isinstance(value, str)):
        try:
            moment(text)
        except BadValue as error:
            if isinstance(error, AmbiguousDate):
                yield text


def _date_orders(values: Sequence[Any], fields: Fields) -> list[str]:
    read = {order: stamps(values, fields, order) for order in ORDERED_DATES}
    best = max(read, key=lambda order: len(read[order]))
    if not read[best]:
        return [""]
    rivals = [
        order
        for order, found in read.items()
        if order != best
        and found != read[best]
        and len(found.keys() - read[best].keys()) >= STRAY * len(read[best].keys() - found.keys())
    ]
    if best == "day-first" and re.match(r"\s*\d+\.\d+\.", str(values[next(iter(read[best]))])):
        rivals = [order for order in rivals if order != "month-first"]  # nobody writes month.day.year
    if "year-first" in rivals and _span(read["year-first"]) > _span(read[best]):
        rivals.remove("year-first")  # the days of a month would be years
    return [best, *rivals]


def _span(found: Mapping[int, int]) -> int:
    return max(found.values()) - min(found.values())


def decimal_mark(columns: Mapping[str, Sequence[Any]], separators: set[str]) -> tuple[str, str]:
    """The mark and, if the numbers are not all plain, the reason. "" leaves each cell to speak for itself."""
    cells: dict[str, list[str]] = defaultdict(list)
    for name, values in columns.items():
        for kind, text in _evidence(name, values):
            cells[kind].append(f"{name} {quoted(text)}")
    points, commas = cells["1.5"], cells["1,5"]
    if commas and len(points) <= STRAY * len(commas):
        return ",", f"{commas[0]} has a decimal comma"
    grouped = next(iter(cells["1,234"]), "")
    if points and len(commas) <= STRAY * len(points):
        return ".", grouped and f"{points[0]} has a decimal point, so {grouped} has thousands"
    doubtful = cells["1.234"] if commas or ";" in separators else cells["1.234 among 567"]
    if not (points or commas or doubtful) and separators <= {","}:
        return ".", grouped and f"{grouped} is taken to have thousands, as is usual in this kind of file"
    if grouped or doubtful:
        raise UsageError(
            f"{grouped or doubtful[0]} could have a decimal mark or a mark between thousands. "
            "Say which is the decimal mark with --decimal . or --decimal ,"
        )
    return "", ""


def _evidence(name: str, values: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Each text that has a mark, after an example of its kind."""
    texts = dict.fromkeys(value for value in values if isinstance(value, str))
    has_whole = any(text.strip().isdecimal() for text in texts)  # fixed decimals would never be left off
    marks_of = cache(lambda shape: list(readings(shape, unit_of(name))))
    for text in texts:
        marks = marks_of(text.translate(SHAPE)) if "," in text or "." in text else []
        if len(marks) == 1:
            yield f"1{marks[0]}5", text
        elif marks:
            yield "1,234" if "," in text else "1.234", text
            if has_whole and "." in text:
                yield "1.234 among 567", text


def list_separator(values: Sequence[Any]) -> str:
    """The mark at which the cells are lists, if any.

    >>> list_separator(["a;b", "b", "b;c;a"]), list_separator(["Smith, Jo", "Doe, Al", "Smith"])
    (';', '')
    """
    texts = [value for value in values if isinstance(value, str) and not value.lstrip().startswith("[")]
    joined = "".join(texts)
    for mark in LIST_SEPARATORS:
        if mark not in joined:
            continue
        cells = [[part.strip() for part in text.split(mark)] for text in texts if text.strip()]
        leading = {cell[0] for cell in cells}
        later = Counter(part for cell in cells for part in cell[1:] if part)
        shared = sum(count for part, count in later.items() if part in leading)
        if len(set(map(len, cells))) > 1 and shared > SHARED_PLACES * later.total():
            return mark
    return ""
