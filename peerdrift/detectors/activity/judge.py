"""The steps from a tally to the scores that stand, at a look and at a window's end."""

from typing import NamedTuple

import numpy as np

from peerdrift.core.arrays import Ints, State
from peerdrift.detectors.activity.baseline import Baseline, Lesson
from peerdrift.detectors.activity.calibration import Calibration
from peerdrift.detectors.activity.crowds import Crowding, crowding
from peerdrift.detectors.activity.excuses import Excuses, Scoring
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.signals import Family
from peerdrift.detectors.activity.tally import Tally
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.kernels import Array


class Closing(NamedTuple):
    scoring: Scoring
    lesson: Lesson
    histogram: Array  # of the surprises


class ActivityJudge:
    def __init__(self, scope: Scope, baseline: Baseline, parameters: Parameters, state: State | None) -> None:
        self._shard, self._baseline, self._parameters = scope.shard, baseline, parameters
        self._limit = parameters.limit / scope.settings.sensitivity
        self._calibration = Calibration(baseline.signals, parameters, state and state["calibration"])
        self._excuses = Excuses(
            self._shard, baseline, self._calibration, parameters, self._limit, state and state["excuses"]
        )
        self._slack: float = state["slack"] if state else 1.0  # the usual one
        names = [signal.name for signal in baseline.signals]
        self._silence, self._is_mix = names.index("silence"), np.array(names) == "mix"

    def look(self, tally: Tally, time: int) -> Scoring | None:
        """One that shows nothing takes one round. For that, a silence is first taken to last until `time`."""
        baseline, calibration, parameters = self._baseline, self._calibration, self._parameters
        self._refresh(tally)
        odd_ones, latest = self._shard.sum(len(self._odd(tally, time)), [tally.latest])
        tally.latest = max(latest)
        if not odd_ones and tally.latest <= time:
            return None
        odd = self._odd(tally, tally.latest)
        odd_ones, survey = self._shard.sum(len(odd), baseline.survey(tally, is_final=False))
        if not odd_ones or not survey["active"]:
            return None

        measured, crowds = baseline.measure(odd, tally, is_whole=False), self._crowding(tally, is_final=False)
        alone, cohorts = calibration.scores(measured.surprise), crowds.cohorts[odd - 1]
        baseline.excuse(measured, tally, survey)
        excused = calibration.scores(measured.surprise) / crowds.factors[cohorts]
        # One who has only just begun waits until enough of its group could show what they do today.
        is_fresh = tally.latest - tally.now["first"][odd] < parameters.head_start * tally.length
        is_of_values = [signal.family == Family.VALUES for signal in baseline.signals]
        early = np.ix_(is_fresh & crowds.is_quiet[cohorts], is_of_values)
        alone[early] = excused[early] = 0
        return self._excuses.judge(odd, alone, excused, tally)

    def close(self, tally: Tally) -> Closing | None:
        """It leaves each entity's total in the tally. A window without any entity is passed over."""
        baseline, calibration, parameters = self._baseline, self._calibration, self._parameters
        latest, survey = self._shard.sum([tally.latest], baseline.survey(tally, is_final=True))
        if not survey["active"]:
            return None
        tally.latest, now, surprise = max(latest), tally.now, tally.entities["surprise"][1:]
        is_whole = tally.slack <= max(3 * self._slack, parameters.slack)
        measured = baseline.measure(np.arange(1, len(now)), tally, is_whole, out=surprise)
        slight = min(parameters.limit / 2, self._limit / 2, parameters.suspect_mix)
        rows = (calibration.totals(surprise) >= slight).nonzero()[0]
        alone = calibration.scores(surprise[rows])

        pace, crowds = baseline.excuse(measured, tally, survey), self._crowding(tally, is_final=True)
        factors = crowds.factors[crowds.cohorts[rows]]
        scoring = self._excuses.judge(1 + rows, alone, calibration.scores(surprise[rows]) / factors, tally)
        now["total"][1:] = calibration.totals(surprise, crowds.factors, crowds.cohorts)
        now["total"][scoring.slots], now["scored"] = scoring.total, 0
        histogram = calibration.histogram(surprise, crowds.factors, crowds.cohorts)
        tally.entities.clear("surprise")  # learning needs the memory

        # What a crowd does is to be learned, even from its leaders. A schedule is not, or any hour would do.
        oddity, (total, mix) = scoring.excused / factors.max(axis=1)[:, None], np.zeros((2, len(now)), "f4")
        total[1 + rows] = calibration.combine(oddity)
        mix[1 + rows] = np.fmax.reduce(oddity[:, self._is_mix], axis=1, initial=0)
        is_odd = (total >= parameters.limit) | (mix >= parameters.suspect_mix)
        lesson = Lesson(survey, measured.sums, is_whole, pace, is_odd, total >= parameters.suspect)
        return Closing(scoring, lesson, histogram)

    def learn(self, closing: Closing, tally: Tally) -> State:
        """This shard's part of what `absorb` takes. Every entity must be in the roster."""
        pace = closing.lesson.pace if closing.lesson.is_whole else 0.1  # a window that ends early is quiet
        precedents = self._excuses.learn(closing.scoring, tally, pace)
        return {"histogram": closing.histogram, "size": len(tally.entities), "precedents": precedents}

    def absorb(self, total: State, known: int, tally: Tally) -> None:
        """It follows the baseline, which knew so many entities."""
        windows = self._baseline.roster.windows
        if windows > 1:  # in the first window there was nothing to be surprised by
            self._calibration.learn(total["histogram"], total["size"], known, tally.length)
        self._excuses.trim(total["precedents"], tally)
        self._slack += (tally.slack - self._slack) / min(windows, self._parameters.memory)

    def state(self) -> State:
        calibration, excuses = self._calibration.state(), self._excuses.state()
        return {"calibration": calibration, "excuses": excuses, "slack": self._slack}

    def _refresh(self, tally: Tally) -> None:
        """Surprises are kept in the tally, and worked out again only for entities with events since."""
        now, calibration = tally.now, self._calibration
        changed = 1 + (now["scored"][1:] != now["count"][1:] + 1).nonzero()[0]
        if not len(changed):
            return
        least = calibration.surprise_at(min(self._parameters.chance, self._limit / 2))
        surprise = self._baseline.measure(changed, tally, is_whole=False, least=least).surprise
        surprise[:, self._silence] = np.nan
        tally.entities["surprise"][changed], now["total"][changed] = surprise, calibration.totals(surprise)
        now["scored"][changed] = now["count"][changed] + 1

    def _odd(self, tally: Tally, until: int) -> Ints:
        """The slots that may pass the limit. A silence grows without any event."""
        watched, totals = slice(1, 1 + tally.watched), tally.now["total"].copy()
        silence = self._baseline.timing.silence(1 + np.arange(tally.watched), tally, until)
        tally.entities["surprise"][watched, self._silence] = silence
        totals[watched] += np.fmax(self._calibration.scores(silence.reshape(-1, 1), self._silence)[:, 0], 0)
        return (totals >= self._limit).nonzero()[0]

    def _crowding(self, tally: Tally, is_final: bool) -> Crowding:
        """A crowd on one signal of a field explains the others."""
        surprise, chance = tally.entities["surprise"][1:], self._parameters.crowd_chance[is_final]
        crowds = crowding(self._shard, tally.now[1:], surprise, self._calibration, chance, self._parameters)
        topics = [signal.field or signal.family for signal in self._baseline.signals]
        for topic in {topics[signal] for signal in (crowds.factors > 1).nonzero()[1]}:
            columns = [each == topic for each in topics]
            crowds.factors[:, columns] = crowds.factors[:, columns].max(axis=1, keepdims=True)
        return crowds
