"""Numbers, as programs and people write them."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Floats
from peerdrift.sources.values.column import BadValue, Column, Faults
from peerdrift.sources.values.units import parts_of

BOOLEANS = {"true": 1.0, "false": 0.0}
SYMBOLS = re.compile(r"\s*[$€£¥₹%]\s*")
NEGATIVE = re.compile(r"\((.*)\)|-(.*)|(.*)-")  # accountants write (5) and 5-


def _spelling(decimal: str, grouping: str) -> re.Pattern[str]:
    # The second form is India's 12,34,567.
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{grouping} '\u2019]\d{{3}})+|[1-9]\d?(?:[{grouping}]\d\d)+[{grouping}]\d{{3}}"
    )
    return re.compile(rf"\+?({grouped}|\d*)(?:[{decimal}](\d*))?([eE][+-]?\d+)?")


SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def readings(text: str, unit: str = "") -> dict[str, float]:
    """The number that `text` is under each decimal mark that can read it.

    >>> readings("1,234"), readings("($1,234.50)"), readings("12,5 ms", unit="ms")
    ({'.': 1234.0, ',': 1.234}, {'.': -1234.5}, {',': 12.5})
    >>> readings("850µs"), readings("1m30.5s", unit="ms"), readings("3 MB")["."]
    ({'.': 0.00085, ',': 0.00085}, {'.': 90500.0}, 3000000.0)
    """
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\u2212", "-").split())
    if parts := parts_of(text.removeprefix("-"), unit):
        each = [(readings(number), -factor if text[0] == "-" else factor) for number, factor in parts]
        return {
            mark: sum(found[mark] * factor.numerator / factor.denominator for found, factor in each)
            for mark in SPELLINGS
            if all(mark in found for found, _ in each)
        }
    text = SYMBOLS.sub("", text.lower()).removesuffix(unit).strip()
    sign = ""
    if negative := NEGATIVE.fullmatch(text):
        sign, text = "-", "".join(negative.groups(""))
    found = {}
    for mark, spelling in SPELLINGS.items():
        if (match := spelling.fullmatch(text)) and (match[1] or match[2]):
            whole = re.sub(r"\D", "", match[1])
            found[mark] = float(f"{sign}{whole}.{match[2] or ''}{match[3] or ''}")
    return found


def unit_of(name: str) -> str:
    """The unit that a field's name may end with. Its durations and sizes are converted to that.

    >>> unit_of("Latency (ms)")
    'ms'
    """
    words = re.findall(r"[^\W\d_]+", name.lower())
    return words[-1] if words else ""


class NumberReader:
    def __init__(self, name: str, fields: Fields) -> None:
        self._name = name
        self._unit = unit_of(name)
        self._decimal = fields.decimal
        self._missing = {"", *fields.missing}
        self._gaps: dict[Any, Any] = dict.fromkeys([None, *self._missing], math.nan)
        self._sentinels = [number for text in fields.missing for number in readings(text).values()]

    def column(self, column: Column, faults: Faults) -> Floats:
        numbers = column.floats(self._gaps, from_text=self._decimal != ",")
        if numbers is None or np.isinf(numbers).any():
            read, codes = column.read_each(self.read, math.nan, self._name, faults)
            numbers = np.array(read, np.float64)[codes]
        return np.where(np.isin(numbers, self._sentinels), math.nan, numbers) if self._sentinels else numbers

    def read(self, value: Any) -> float:
        try:
            number = self._written(value) if self._decimal == "," and isinstance(value, str) else float(value)
        except OverflowError:
            number = math.inf
        except (TypeError, ValueError):
            if value is None:
                return math.nan
            if not isinstance(value, str):
                raise BadValue("is not a number") from None
            number = self._written(value)
        if math.isinf(number):
            if str(value).strip() in self._missing:
                return math.nan
            raise BadValue("is infinite")
        return number

    def _written(self, text: str) -> float:
        text = text.strip()
        if text in self._missing:
            return math.nan
        if text.lower() in BOOLEANS:
            return BOOLEANS[text.lower()]
        if "." not in text:
            with suppress(ValueError):
                return float(text.replace(",", ".") if self._decimal == "," else text)
        found = readings(text, self._unit)
        if self._decimal in found:
            return found[self._decimal]
        if not found:
            raise BadValue("is not a number")
        if self._decimal:
            raise BadValue("has another decimal mark", f"--decimal is {self._decimal!r}")
        if len(found) > 1 and "," in text:
            raise BadValue("could be two numbers", "set --decimal to '.' or ','")
        return next(iter(found.values()))
