"""Numbers in units that mean the same on any data: standard deviations, after taming a long tail."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from peerdrift.detectors.estimators.neighbours import Matrix
from peerdrift.events import Floats

LARGEST = 1e150  # the difference of two such numbers can still be squared
FARTHEST = 1e12  # units: distances stay within float32
ONE_AND_TWO_DEVIATIONS = (0.6827, 0.9545)  # the shares of a Gaussian that lie within them
FEWEST_ON_A_SIDE = 50  # fewer values say nothing of a tail's shape
FEWEST_LEVELS = 10  # a count such as 1, 2, 3, 5 has steps, not a tail
GROWTH_NOISE = 6.0  # over the root of the count: three standard errors of a Gaussian's growth
STEEPEST = 12.0  # a log-normal with sigma 2.5; anything steeper is a second mode, not a tail
UNKNOWN_GROWTH = 4.0  # for a column that has hardly varied: allow it much room


@dataclass(frozen=True, slots=True)
class Scales:
    """Each side of a column's median has a first step, and each further step is `growth` times the last.

    A Gaussian has a growth of 1 and a log-normal exp(sigma), so both come out as standard Gaussians.

    >>> latencies = np.exp(np.random.default_rng(0).normal(size=(50_000, 1)))
    >>> Scales.fit(latencies).units(np.exp([[0.0], [2.0], [6.0]])).round().ravel().tolist()
    [-0.0, 2.0, 6.0]
    """

    medians: Floats  # NaN for a column that was always empty
    steps: Floats  # a line for each side: below, above
    growths: Floats

    @classmethod
    def fit(cls, numbers: Floats) -> Self:
        columns = np.sort(np.clip(numbers.T, -LARGEST, LARGEST), axis=1)
        table = np.array([_fit_column(column[~np.isnan(column)]) for column in columns]).reshape(-1, 5).T
        return cls(table[0], table[1::2], table[2::2])

    def units(self, numbers: Floats) -> Matrix:
        offsets = np.clip(numbers, -LARGEST, LARGEST) - self.medians
        above = offsets > 0
        steps = np.abs(offsets) / np.where(above, self.steps[1], self.steps[0])
        growths = np.where(above, self.growths[1], self.growths[0])
        np.divide(np.log1p(steps * (growths - 1)), np.log(growths), out=steps, where=growths > 1)
        return np.copysign(np.minimum(steps, FARTHEST), offsets).astype(np.float32)


def _fit_column(ordered: Floats) -> tuple[float, ...]:
    if not len(ordered):
        return np.nan, 1, 1, 1, 1
    median = ordered[(len(ordered) - 1) // 2]
    below, above = median - ordered[ordered < median][::-1], ordered[ordered > median] - median
    lower, upper = _fit_side(below), _fit_side(above)
    either = lower or upper or _guess_side(np.concatenate([below, above]), median)
    return median, *(lower or either), *(upper or either)


def _fit_side(offsets: Floats) -> tuple[float, float] | None:
    if len(offsets) < FEWEST_ON_A_SIDE:
        return None
    one, two = (max(offsets[int(share * len(offsets))], 1 / LARGEST) for share in ONE_AND_TWO_DEVIATIONS)
    growth = two / one - 1
    if (
        growth > 1 + GROWTH_NOISE / np.sqrt(len(offsets))
        and np.count_nonzero(np.diff(offsets)) >= FEWEST_LEVELS
    ):
        return one, min(growth, STEEPEST)
    return max(one, two / 2), 1.0


def _guess_side(offsets: Floats, median: float) -> tuple[float, float]:
    step = np.median(offsets) if len(offsets) else max(abs(median), 1)
    return max(float(step), 1 / LARGEST), UNKNOWN_GROWTH
