"""What the readers of times, numbers and texts share."""

import reprlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from peerdrift.sources.tables import Faults

T = TypeVar("T")

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 60
_brief.maxlevel = 2


class BadValue(ValueError):
    """The message goes on from the field's name, as in `bytes` + `is not a number`."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(problem)
        self.advice = advice


def quoted(value: Any) -> str:
    """A user's value for a message: short, with control characters escaped."""
    return _brief.repr(value)


def read_each(
    read: Callable[[Any], T], values: Sequence[Any], blank: T, name: str, faults: Faults
) -> list[T]:
    """A value that cannot be read becomes `blank`, and its row's fault unless that has one already."""
    results = []
    for index, value in enumerate(values):
        try:
            results.append(read(value))
        except BadValue as error:
            results.append(blank)
            advice = f"; {error.advice}" if error.advice else ""
            faults.setdefault(index, f"{name} {error}: {quoted(value)}{advice}")
    return results
