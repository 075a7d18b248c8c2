"""Numbers in units that mean the same on any data: standard deviations, after taming a long tail."""

from math import asinh, copysign, log, log1p

import numpy as np

from peerdrift.core.arrays import Floats
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.kernels import kernel
from peerdrift.detectors.records.parameters import DEFAULTS, RecordParameters

LARGEST = 1e150  # dividing by its inverse still does not overflow
FARTHEST = 1e12  # units: distances stay within float32
WITHIN = (0.6827, 0.8664, 0.9545, 0.9973)  # the shares of a Gaussian within 1, 1.5, 2 and 3 deviations
LANDMARKS = (0.025, 0.5, 0.975, 0.995)
# The columns of a scaling's table. A knee is 0 for a number that is no amount, and a median is NaN for one
# that was always empty. Each side takes three columns.
CENTRE, WIDTH, KNEE, MEDIAN, BELOW, ABOVE = 0, 1, 2, 3, 4, 7

Side = tuple[float, float, float]  # the first step, the growth to the second, and that of each later one


class Scaling:
    """Each side of a column's median has a first step, and each further step is some times the last.

    Amounts such as sizes and latencies vary by factors, in every group of records. They are first put
    through a logarithm, which straightens out below a knee so that 0 is far, but not infinitely so.

    >>> latencies = np.exp(np.random.default_rng(0).normal(size=(50_000, 1)))
    >>> Scaling(latencies).units(np.exp([[-1.0], [2.0], [6.0]])).round().ravel().tolist()
    [-1.0, 2.0, 6.0]
    """

    def __init__(self, numbers: Floats, parameters: RecordParameters = DEFAULTS) -> None:
        self._parameters = parameters
        columns = np.sort(np.clip(numbers.T, -LARGEST, LARGEST), axis=1)
        table = [self._fit(column[~np.isnan(column)]) for column in columns]
        self._table = np.array(table, np.float64).reshape(-1, ABOVE + 3)

    def units(self, numbers: Floats, features: Matrix | None = None) -> Matrix:
        """The first columns of `features` get the units plus a share of the untamed deviations, or 0."""
        points = np.empty(numbers.shape, np.float32)
        features = np.empty_like(points) if features is None else features
        _convert(numbers, self._table, self._parameters.raw_share, points, features)
        return points

    def _fit(self, ordered: Floats) -> tuple[float, ...]:
        if not len(ordered):
            return 0, np.inf, 0, np.nan, *[1] * 6
        middle, second = (len(ordered) - 1) // 2, int(WITHIN[2] * len(ordered))
        width = np.partition(np.abs(ordered - ordered[middle]), second)[second] / 2
        untamed = ordered[middle], max(width, 1 / LARGEST) if width else np.inf
        if knee := self._knee(ordered):
            ordered = np.arcsinh(ordered / knee)
        median = ordered[middle]
        below, above = median - ordered[ordered < median][::-1], ordered[ordered > median] - median
        lower, upper = self._fit_side(below, knee > 0), self._fit_side(above, knee > 0)
        if knee and upper:
            lower = upper
        either = lower or upper or self._guess_side(np.concatenate([below, above]), median)
        finest = max(self._parameters.least_change * abs(median), 1 / LARGEST)
        lower, upper = (
            (max(step, finest), near, far) for step, near, far in (lower or either, upper or either)
        )
        return *untamed, knee, median, *lower, *upper

    def _knee(self, ordered: Floats) -> float:
        parameters = self._parameters
        low, median, high, top = ordered[(np.array(LANDMARKS) * len(ordered)).astype(int)]
        least_high = max(parameters.skew * median, median + parameters.skew * (median - low))
        is_skewed = 0 <= low < median and high >= least_high
        is_open_ended = top - high >= parameters.open_end * (high - median)
        if not (is_skewed and is_open_ended and self._has_tail(ordered)):
            return 0
        positive = ordered[ordered > 0]
        low = float(positive[int(LANDMARKS[0] * len(positive))])
        # The further the least value keeps from 0, the lower the knee, and the more a fall to 0 counts.
        nearness = (1 - max(float(ordered[0]), 0) / low) ** 4
        # A count or a rounded number moves in steps. The fewer lie below its least value, the nearer 0 is.
        gaps = np.diff(positive, prepend=0)
        step = float(gaps[gaps > 0].min())
        return max(low * max(nearness, parameters.least_change), step**2 / gaps[0], 1 / LARGEST)

    def _fit_side(self, offsets: Floats, is_amount: bool) -> Side | None:
        parameters, count = self._parameters, len(offsets)
        if count < parameters.fewest_records:
            return None
        one, between, two, three = (max(offsets[int(share * count)], 1 / LARGEST) for share in WITHIN)
        near = two / one - 1
        if near <= 1 + parameters.growth_noise / np.sqrt(count) or not self._has_tail(offsets):
            return max(one, two / 2), 1, 1
        # In a tail, values fill the second step. Otherwise it ends in a second mode, which stays far.
        if between - one < parameters.tail_fill * (two - one) / (1 + np.sqrt(near)):
            return one, 1, 1
        if is_amount:
            return max(one, min(two / 2, parameters.widest_step)), 1, 1
        # Many tails, such as that of delays, stop growing. That shows once two lie past the third step.
        is_seen = (1 - WITHIN[3]) * count >= 2
        return one, near, min(near, max(1, (three - two) / (two - one))) if is_seen else near

    def _guess_side(self, offsets: Floats, median: float) -> Side:
        growth = self._parameters.unknown_growth
        if len(offsets) or not median:
            return float(np.median(offsets)) if len(offsets) else 1, growth, growth
        # A whole number cannot change by less than 1.
        return max(self._parameters.notable_change * abs(median), float(median % 1 == 0)), 1, 1

    def _has_tail(self, ordered: Floats) -> bool:
        return bool(np.count_nonzero(np.diff(ordered)) >= self._parameters.fewest_levels)


@kernel
def _count(length: float, growth: float) -> float:
    """How many steps cover a length, if the first is 1 and each further one `growth` times the last."""
    return log1p(length * (growth - 1)) / log(growth) if growth > 1 and length > 0 else length


@kernel
def _convert(numbers: Floats, table: Floats, raw_share: float, points: Matrix, features: Matrix) -> None:
    for column in range(len(table)):
        knee = table[column, KNEE]
        for row in range(len(numbers)):
            if np.isnan(numbers[row, column]) or np.isnan(table[column, MEDIAN]):
                points[row, column], features[row, column] = np.nan, 0
                continue
            value = min(max(numbers[row, column], -LARGEST), LARGEST)
            offset = (asinh(value / knee) if knee else value) - table[column, MEDIAN]
            side = BELOW + (ABOVE - BELOW) * int(offset > 0)
            steps = abs(offset) / table[column, side]
            near, far = table[column, side + 1], table[column, side + 2]
            if near > 1:
                first_two = min(steps, 1 + near)
                steps = _count(first_two, near) + _count((steps - first_two) / (near * far), far)
            points[row, column] = copysign(min(steps, FARTHEST), offset)
            untamed = min(max((value - table[column, CENTRE]) / table[column, WIDTH], -FARTHEST), FARTHEST)
            features[row, column] = points[row, column] + raw_share * untamed
