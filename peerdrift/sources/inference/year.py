"""The year of finished logs whose times name none. Unlike a live source, a scan knows where each ends."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

from peerdrift.config.fields import Fields
from peerdrift.sources.inputs import Inputs
from peerdrift.sources.values.column import BadValue
from peerdrift.sources.values.times import TimeReader
from peerdrift.sources.values.years import earliest_month

COPYING_SECONDS = 3600  # files whose dates are so close were copied together, so the dates say little
PROBED = 200  # times, which show every month that the input has


def choose_year(inputs: Inputs, fields: Fields, times: Sequence[Any]) -> tuple[str, str, str]:
    """The setting, if the files' dates would not do; when the input then begins; and the reason."""
    probe = times[:: 1 + len(times) // PROBED]
    if fields.year or _months(probe, fields, 2000 * 12) == _months(probe, fields, 2004 * 12):
        return fields.year, "", ""
    dates = [part.written for part in inputs.parts]
    earliest = earliest_month("", min(dates))
    spans = [(*part.months, earliest_month("", part.written)) for part in inputs.parts if part.months]
    if not spans:  # only text that is read line by line is followed from row to row
        spans = [(month, month, earliest) for month in _months(probe, fields, earliest)]
    # No file goes on beyond its date.
    moved = sorted(
        (first - back, last - back)
        for first, last, start in spans
        for back in [12 * max(0, (last - start) // 12)]
    )
    firsts = [first for first, _ in moved]
    if max(dates) - min(dates) < COPYING_SECONDS:
        for reached, after in zip(accumulate((last for _, last in moved), max), firsts[1:], strict=False):
            if after - reached > 6:  # the gap is smaller the other way round the year
                firsts = sorted(first - 12 * (first >= after) for first in firsts)
    if firsts == sorted(span[0] for span in spans) or firsts[-1] - firsts[0] >= 12:
        return "", _written(min(spans)[0]), "the times name no year, so it is told from the date of the input"
    return (
        _written(firsts[0]),
        _written(firsts[0]),
        "the times name no year, and so fit before the input's date",
    )


def _months(times: Sequence[Any], fields: Fields, earliest: int) -> set[int]:
    reader, months = TimeReader(fields, earliest), set()
    for value in times:
        with suppress(BadValue):
            moment = reader.moment(value)
            months.add(moment.year * 12 + moment.month - 1)
    return months


def _written(month: int) -> str:
    return f"{month // 12}-{month % 12 + 1:02}"
