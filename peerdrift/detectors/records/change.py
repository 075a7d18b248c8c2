"""The change detector: whether a generation still describes the latest ordinary records."""

import numpy as np

from peerdrift.core.arrays import Floats
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.records.sample import RecordSample
from peerdrift.detectors.records.scorer import NeighbourScorer

COMPARED = 256  # records, whose mean is uncertain by about 0.06 deviations
# Golden steps spread those records evenly, and follow no rhythm that a stream could have.
SHARES = np.arange(COMPARED) * (np.sqrt(5) - 1) / 2 % 1


class ChangeDetector:
    """Strange records show that the data has spread. Only its moments show that it has narrowed."""

    def __init__(self, scorer: NeighbourScorer) -> None:
        self._scaling, self._parameters = scorer.scaling, scorer.parameters
        self._mean, self._spread = self._moments(scorer.recent.numbers)

    def has_moved(self, latest: RecordSample) -> bool:
        parameters = self._parameters
        if len(latest) < COMPARED:
            return False
        if np.count_nonzero(latest.sizes > parameters.strange) > parameters.moved_share * len(latest):
            return True
        mean, spread = self._moments(latest.numbers.take((SHARES * len(latest)).astype(int), axis=0))
        changes = np.abs([(mean - self._mean) / self._spread, np.log(spread / self._spread)])
        return bool((changes > parameters.moved_by).any())

    def _moments(self, numbers: Floats) -> tuple[Matrix, Matrix]:
        """Of each column in units, and of its gaps."""
        points, farthest = self._scaling.units(numbers).T, self._parameters.farthest
        gaps = np.isnan(points)
        lines = np.concatenate([np.where(gaps, 0, points).clip(-farthest, farthest), gaps])
        return lines.mean(axis=1), lines.std(axis=1) + self._parameters.least_spread
