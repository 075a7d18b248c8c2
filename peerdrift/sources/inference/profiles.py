"""What a field's name and a sample of its values say about it."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from ipaddress import ip_address
from itertools import chain, pairwise
from typing import Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.sources.inference.sample import RowSample
from peerdrift.sources.inference.spelling import MOST, list_separator, stamps, time_formats
from peerdrift.sources.inference.vocabulary import kind_of, words_of
from peerdrift.sources.values.column import Column
from peerdrift.sources.values.numbers import readings, unit_of
from peerdrift.sources.values.texts import TextReader
from peerdrift.sources.values.times import time_column

PROBED = 200  # values that tell a field's kind
RARE = 0.01  # a field that fewer of the rows have is not chosen
FEWEST_COUNTED = 20  # values; fewer may well rise by chance
CLOCK_ONLY = re.compile(r"\s*\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm]|Z|[+-][\d:]+)?\s*")
DIGIT_CLOCK = re.compile(r"([01]?\d|2[0-4])?[0-5]?\d(?<![6-9]\d)")
FEWEST_CLOCKS = 100  # different values
WITH_PORT = re.compile(r"([\d.]+)[:(]\d+\)?|\[(.+)\]:\d+")
ZERO_LED = re.compile(r"\s*0\d+\s*")


class Profile:
    def __init__(self, name: str, sample: RowSample, fields: Fields) -> None:
        self.name = name
        self.words, self.last_words = words_of(name), words_of(name.rpartition(".")[2])
        self.kind = kind_of(self.words)
        self._sample = sample
        self._fields = fields

    @cached_property
    def values(self) -> list[Any]:
        return list(time_column(self._sample, self.name).values)

    @cached_property
    def present(self) -> list[Any]:
        """The values that are not missing. A rare field counts as having none."""
        least = RARE * len(self._sample)
        if self._sample.names().get(self.name, least) < least:  # ids used as keys make thousands of these
            return []
        missing = {"", *self._fields.missing}
        present = [
            value
            for value in self.values
            if value is not None
            and value == value
            and not (isinstance(value, str) and value.strip() in missing)
        ]
        return present if len(present) >= least else []

    @cached_property
    def _probe(self) -> list[Any]:
        return self.present[:: 1 + len(self.present) // PROBED]

    def _mostly(self, test: Callable[[Any], object]) -> bool:
        return bool(self._probe) and sum(bool(test(value)) for value in self._probe) >= MOST * len(
            self._probe
        )

    @cached_property
    def holds_times(self) -> bool:
        formats = [self._fields.time_format] if self._fields.time_format else []
        return any(
            2 * len(stamps(self._probe, self._fields, each)) > len(self._probe)
            for each in formats or time_formats(self._probe, self._fields)
        )

    @cached_property
    def typical_time(self) -> int | None:
        """The median of its values, if they are times that need no format."""
        times = sorted(stamps(self._probe, self._fields, self._fields.time_format).values())
        return times[len(times) // 2] if 2 * len(times) > len(self._probe) else None

    @cached_property
    def holds_clocks(self) -> bool:
        return self._mostly(lambda value: isinstance(value, str) and CLOCK_ONLY.fullmatch(value))

    @property
    def holds_addresses(self) -> bool:
        """IP addresses. Such a field often has words too, such as `localhost`."""
        return 2 * sum(map(_is_address, self._probe)) > len(self._probe)

    @property
    def holds_digit_clocks(self) -> bool:
        """Times of day such as 1745. Of so many durations, some would end in 60 or more."""
        texts = self.counts if self.words[-1:] == ["time"] else ()
        return len(texts) >= FEWEST_CLOCKS and all(map(DIGIT_CLOCK.fullmatch, texts))

    @cached_property
    def holds_numbers(self) -> bool:
        unit = unit_of(self.name)

        def is_number(value: Any) -> bool:
            return bool(readings(value, unit)) if isinstance(value, str) else type(value) in (int, float)

        return self._mostly(is_number) and not any(
            isinstance(value, str) and ZERO_LED.fullmatch(value) for value in self._probe
        )

    @cached_property
    def holds_whole_numbers(self) -> bool:
        return self._mostly(lambda value: re.fullmatch(r"\s*-?\d+(\.0)?\s*", str(value)))

    @cached_property
    def numbers_the_rows(self) -> bool:
        """Whole numbers that each occur once, and either only rise or leave no gaps."""
        if not self.holds_whole_numbers or len(self.counts) < max(FEWEST_COUNTED, self.counts.total()):
            return False
        numbers = [int(text) for text in self.counts if re.fullmatch(r"-?\d{1,18}", text)]
        rising = all(a < b for a, b in pairwise(numbers))
        return rising or MOST * (max(numbers) - min(numbers)) <= self._sample.rows

    @cached_property
    def separator(self) -> str:
        is_prose = self.kind in ("template", "agent")  # their commas and semicolons part no values
        return "" if is_prose or self.holds_numbers else list_separator(self.present)

    @cached_property
    def cells(self) -> list[list[str]]:
        """Each row's values as text. A cell that cannot be read so is empty."""
        fields = self._fields
        if self.separator:
            fields = fields.model_copy(update={"lists": (self.name,), "list_separator": self.separator})
        return TextReader(self.name, fields).column(Column(self.values), {}).cells()

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(chain.from_iterable(self.cells))

    @property
    def is_readable(self) -> bool:
        """Whether naming it would cost next to no cells."""
        faults: dict[int, str] = {}
        TextReader(self.name, self._fields).column(Column(self._probe), faults)
        return len(faults) <= (1 - MOST) * len(self._probe)

    @property
    def repeated_share(self) -> float:
        """Of its values in the sample, the share that occur again there."""
        return sum(count for count in self.counts.values() if count > 1) / max(1, self.counts.total())

    @property
    def rows_per_value(self) -> float:
        """How many rows of the whole input share a row's value, on average."""
        counts = np.array(list(self.counts.values()), float)
        return 1 + float(counts @ (counts - 1)) / max(1, self.counts.total()) / self._sample.share

    def determines(self, other: "Profile") -> float:
        """Of its values that occur again, the share that always go with one value of the other field."""
        partners: dict[str, set[tuple[str, ...]]] = {}
        for cell, partner in zip(self.cells, other.cells, strict=True):
            for value in cell:
                if partner and self.counts[value] > 1:
                    partners.setdefault(value, set()).add(tuple(partner))
        return sum(len(found) == 1 for found in partners.values()) / max(1, len(partners))

    def is_twin_of(self, other: "Profile") -> bool:
        """Whether the two say the same, as a code and its name do."""
        return min(self.determines(other), other.determines(self)) >= MOST


def _is_address(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(ip_address(WITH_PORT.sub(r"\1\2", value.strip())))
    except ValueError:
        return False
