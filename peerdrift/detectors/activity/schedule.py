"""Past high scores by their hour, from which a job that comes at one hour of the day or week is known."""

import numpy as np

from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.core.windows import DAY
from peerdrift.detectors.activity.tally import Tally
from peerdrift.detectors.hash_table import HashTable, pair, row_type
from peerdrift.detectors.kernels import Array
from peerdrift.detectors.shards import Shard

PRECEDENT = row_type(i8="key owner", f4="score", i4="hour")


class Schedule:
    def __init__(self, shard: Shard, lags: list[int], state: State | None) -> None:
        """`lags` are how many days back to look for a score at the same hour. It takes two of them."""
        self._shard, self._lags = shard, np.array(lags)
        self._precedents = HashTable(PRECEDENT, state)
        if state:
            self._precedents.keep(shard.owns(self._precedents.rows["owner"][1:]))

    def __len__(self) -> int:
        return len(self._precedents)

    def expect(self, owners: Ints, signals: Ints, tally: Tally, age: int) -> Floats:
        """The score that each owner is to be expected to have on its signal at this hour.

        On a stream's second day one precedent must do. `age` is how long it has run.
        """
        lags = self._lags
        lags = lags[np.where(lags % 7, DAY, 7 * DAY) > 1.5 * tally.length]  # each window again is no schedule
        if not len(lags):
            return np.zeros(len(owners))
        earlier = self._precedents.get(pair(pair(owners, signals)[:, None], tally.hour - 24 * lags).ravel())
        scores = np.sort(earlier["score"].reshape(-1, len(lags)), axis=1)
        return scores[:, -1 if age < 2 * DAY else -2].astype(float)

    def note(self, owners: Ints, signals: Ints, scores: Array, tally: Tally) -> None:
        if len(owners):
            places = self._precedents.add(pair(pair(owners, signals), tally.hour))
            rows = self._precedents.rows
            np.maximum.at(rows["score"], places, scores)
            rows["owner"][places], rows["hour"][places] = owners, tally.hour

    def trim(self, most: int, tally: Tally) -> None:
        """All shards together keep the highest scores that are recent enough to count."""
        table = self._precedents
        table.keep(table.rows["hour"][1:] > tally.hour - 24 * (self._lags.max() + 1))
        table.keep(self._shard.is_among_best(most, 8 * table.rows["score"][1:], table.rows["key"][1:]))

    def state(self) -> State:
        return self._precedents.state()
