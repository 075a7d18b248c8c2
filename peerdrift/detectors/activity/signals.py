"""What is measured of an entity in a window."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.kernels import inlined
from peerdrift.detectors.shards import GRAIN


class Family(IntEnum):
    """The signals of one family rise together, so only the strongest of each counts."""

    VOLUME = 0
    SIZE = 1
    VALUES = 2
    TIME = 3
    ABSENCE = 4


class Signal(NamedTuple):
    name: str
    family: Family
    field: str | None = None


class Figures(NamedTuple):
    """What a signal saw of one entity."""

    observed: float
    usual: float | str | None = None
    value: str | None = None  # that it is mostly about
    stretch: tuple[int, int] = (0, 0)  # a number of records, and the time that they took
    peers: float | None = None  # the most extreme among them, in this window


@inlined
def student_surprise(square: float, freedom: float) -> float:
    """How seldom Student's t has so large a square, up to a term that calibration supplies.

    >>> round(student_surprise(2.0**2, 20.0), 1), round(student_surprise(6.0**2, 20.0), 1)
    (1.9, 10.8)
    """
    return (freedom + 1) / 2 * math.log(1 + square / freedom)


@inlined
def grains(term: float) -> Any:
    """A whole number of `GRAIN`s. Unlike floats, these add up to the same in any order."""
    return np.int64(np.rint(term / GRAIN))


@inlined
def damped(count: Any, parameters: Parameters) -> Any:
    """Events come in sessions, so this many records of one value or hour count as fewer independent uses."""
    return parameters.session * count / (count + parameters.session - 1)
