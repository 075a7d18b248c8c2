"""Why a high score may be no news: peers share it, it comes on a schedule, or it has been told already."""

from typing import NamedTuple

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints, State
from peerdrift.core.findings import MUCH_WORSE
from peerdrift.core.windows import DAY
from peerdrift.detectors.activity.baseline import Baseline
from peerdrift.detectors.activity.calibration import Calibration
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.schedule import Schedule
from peerdrift.detectors.activity.tally import Tally
from peerdrift.detectors.kernels import Array
from peerdrift.detectors.shards import WHOLE, Shard

ENTITY_LAGS = [1, 2, 3, 4, 5, 6, 7, 14]
CROWD_LAGS = [1, 2, 7, 7, 14, 14]  # one weekend is enough, and excuses no Wednesday
LONG_WEEKEND = 4 * DAY


class Scoring(NamedTuple):
    """It has a row for each entity that is odd enough to matter."""

    slots: Ints
    alone: Array  # the score of each signal, before the window's other entities have excused any
    excused: Array  # after they have
    scores: Array  # and after the schedule has
    total: Array
    is_odd: Bools  # whether it would have passed the limit alone
    is_found: Bools
    shared: Floats  # for each signal, the score that enough members of a crowd would have had alone
    news: Floats  # the same, where it deserves a notice


class Excuses:
    def __init__(
        self,
        shard: Shard,
        baseline: Baseline,
        calibration: Calibration,
        parameters: Parameters,
        limit: float,
        state: State | None,
    ) -> None:
        self._shard, self._roster, self._calibration = shard, baseline.roster, calibration
        self._parameters, self._limit = parameters, limit
        self._count_low = [signal.name for signal in baseline.signals].index("count low")
        self._entities = Schedule(shard, ENTITY_LAGS, state and state["entities"])
        self._crowds = Schedule(WHOLE, CROWD_LAGS, state and state["crowds"])  # their owner is 0
        self._began: int | None = state["began"] if state else None

    def judge(self, slots: Ints, alone: Array, excused: Array, tally: Tally) -> Scoring:
        parameters, scores, shared = self._parameters, excused.copy(), self._shared(alone, excused)
        age = 0 if self._began is None else tally.window.start - self._began
        high, signals = (scores > parameters.limit / 2).nonzero()
        if len(high):
            expected = self._entities.expect(tally.now["key"][slots[high]], signals, tally, age)
            scores[high, signals] -= parameters.schedule_margin * expected
        is_warm, total = self._roster.windows >= parameters.warm_up, self._calibration.combine(scores)
        is_found, news = is_warm & (total >= self._limit), shared * (is_warm & (shared >= self._limit))
        if is_found.any():
            is_found[is_found] = ~self._is_told(slots[is_found], scores[is_found], tally)
        if len(signals := news.nonzero()[0]):
            expected = self._crowds.expect(0 * signals, signals, tally, age)
            news[signals] *= news[signals] > MUCH_WORSE * expected
        if age + tally.length <= 7 * DAY:
            news[self._count_low] = 0  # it may be the first night or weekend
        is_odd = self._calibration.combine(alone) >= self._limit
        return Scoring(slots, alone, excused, scores, total, is_odd, is_found, shared, news)

    def learn(self, scoring: Scoring, tally: Tally, pace: float) -> int:
        """Every entity must be in the roster. It gives this shard's part of what `trim` takes."""
        parameters, now, past, told = self._parameters, tally.now, self._roster.rows, self._roster["told"]
        is_ordinary = (now["count"] > 0) & (now["total"] < self._limit / 2)
        told[now["place"][is_ordinary & (past["found"][now["place"]] > 0)]] = 0
        if len(found := now["place"][scoring.slots[scoring.is_found]]):
            told[found] = np.fmax(told[found], scoring.scores[scoring.is_found].clip(0, 255))
            past["found"][found] = self._roster.windows + 1

        high, signals = (scoring.alone > parameters.limit / 2).nonzero()
        self._entities.note(now["key"][scoring.slots[high]], signals, scoring.alone[high, signals], tally)
        shared = scoring.shared * (scoring.shared > min(parameters.limit, self._limit) / 2)
        if pace < 0.5:  # however few were left to show it as a crowd
            shared[self._count_low] = max(shared[self._count_low], -parameters.limit * np.log(pace))
        signals = shared.nonzero()[0]
        self._crowds.note(0 * signals, signals, shared[signals], tally)
        self._began = tally.window.start if self._began is None else self._began
        return len(self._entities)

    def trim(self, size: int, tally: Tally) -> None:
        if size > self._parameters.most_precedents or not self._roster.windows % 100:
            for schedule in (self._entities, self._crowds):
                schedule.trim(self._parameters.most_precedents * 3 // 4, tally)

    def state(self) -> State:
        return {"entities": self._entities.state(), "crowds": self._crowds.state(), "began": self._began}

    def _shared(self, alone: Array, excused: Array) -> Floats:
        enough, is_excused = self._parameters.fewest_peers, (excused < self._limit) & (1.5 * excused < alone)
        highest = np.sort(np.where(is_excused, alone, 0)[is_excused.any(axis=1)], axis=0)[-enough:]
        [highest] = self._shard.join(highest.astype(float))
        return np.sort(highest, axis=0)[-enough] if len(highest) >= enough else np.zeros(alone.shape[1])

    def _is_told(self, slots: Ints, scores: Array, tally: Tally) -> Bools:
        """Alerting ends an incident after a window without a finding, even if the entity only paused."""
        places = tally.now["place"][slots]
        past, told = self._roster.rows[places], self._roster["told"][places].astype(float)
        is_resumed = past["found"] < self._roster.windows
        is_resumed &= tally.window.start - past["last"] <= max(LONG_WEEKEND, tally.length)
        is_worse = (scores > np.maximum(MUCH_WORSE * told, self._limit / 2)).any(axis=1)
        is_told: Bools = is_resumed & told.any(axis=1) & ~is_worse
        return is_told
