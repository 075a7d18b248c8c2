"""The activity detector. docs/methods/activity.md describes the method."""

import numpy as np

from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import Floats, Ints, State, Strings
from peerdrift.core.events import Events
from peerdrift.core.findings import Assessment, Finding
from peerdrift.core.risk import risk_of
from peerdrift.core.windows import Window
from peerdrift.detectors.activity.baseline import Baseline
from peerdrift.detectors.activity.calibration import Calibration
from peerdrift.detectors.activity.crowds import Crowding, crowding
from peerdrift.detectors.activity.excuses import Excuses, Judgement
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.reporting import Reporter, weigh
from peerdrift.detectors.activity.sharing import add_up
from peerdrift.detectors.activity.signals import Family
from peerdrift.detectors.activity.tally import Tally, enrol
from peerdrift.detectors.contract import Detector, Moment, Scope

DEFAULTS = Parameters()


class ActivityDetector(Detector):
    """The baseline gives surprises, calibration makes scores of them, and what is not excused is reported.

    Every shard must take the same rounds, so only what all of them know may decide whether one is taken.
    """

    def __init__(self, scope: Scope, state: State | None = None, parameters: Parameters = DEFAULTS) -> None:
        self._scope, self._shard, self._parameters = scope, scope.shard, parameters
        self._limit = parameters.limit / scope.settings.sensitivity
        self._declared = scope.fields.peers if scope.fields.entity == scope.settings.fields.entity else ""
        self._baseline = baseline = Baseline(scope, parameters, state and state["baseline"])
        self._calibration = Calibration(baseline.signals, parameters, state and state["calibration"])
        self._excuses = Excuses(
            self._shard, baseline, self._calibration, parameters, self._limit, state and state["excuses"]
        )
        self._silence = [signal.name for signal in baseline.signals].index("silence")
        # The entities that will be missed if they send nothing. Of all others, no name is kept.
        self._watched: tuple[Ints, Strings] = np.empty(0, np.int64), np.empty(0, object)
        if state:
            is_own = self._shard.owns(state["keys"])
            self._watched = state["keys"][is_own], state["names"][is_own]
        self._slack: float = state["slack"] if state else 1.0  # the usual one
        self._tally: Tally | None = None

    def update(self, events: Events, window: Window) -> None:
        self._open(window).add(events, self._declared)

    def score(self, moment: Moment) -> Assessment:
        if not moment.is_final and self._baseline.roster.windows < self._parameters.warm_up:
            return Assessment()
        tally = self._open(moment.window)
        self._baseline.recall(tally, None if self._declared else moment.peers)
        return self._close(tally, moment) if moment.is_final else Assessment(self._look(tally, moment))

    def commit(self, assessment: Assessment) -> None:
        tally, self._tally, baseline, parameters = self._tally, None, self._baseline, self._parameters
        if tally is None or assessment.learned is None:
            return
        measured, survey, crowds, judgement = assessment.learned
        # What a crowd does is to be learned, even from its leaders. A schedule is not, or any hour would do.
        oddity = (
            judgement.excused / crowds.factors.max(axis=1, keepdims=True)[crowds.cohorts[judgement.slots - 1]]
        )
        total, mix = np.zeros((2, len(tally.now)))
        total[judgement.slots] = self._calibration.combine(oddity)
        mix[judgement.slots] = np.fmax.reduce(
            oddity[:, [each.name == "mix" for each in baseline.signals]], axis=1, initial=0
        )
        is_odd = (total >= parameters.limit) | (mix >= parameters.suspect_mix)
        part, is_watched = baseline.learn(measured, tally, survey, is_odd, total >= parameters.suspect)
        learned = add_up(
            self._shard,
            baseline=part,
            histogram=self._calibration.histogram(measured.surprise, crowds.factors, crowds.cohorts),
            size=len(tally.entities),
            # A window that ends early is a quiet one.
            precedents=self._excuses.learn(judgement, tally, measured.pace if measured.is_whole else 0.1),
        )
        if baseline.roster.windows:  # in the first window there was nothing to be surprised by
            self._calibration.learn(
                learned["histogram"], learned["size"], learned["baseline"]["size"], tally.length
            )
        baseline.absorb(learned["baseline"], survey["active"], tally.length)
        self._excuses.trim(learned["precedents"], tally)
        is_watched[is_watched] = baseline.roster.find(tally.now["key"][is_watched]) > 0
        self._watched = tally.now["key"][is_watched], tally.entities["names"][is_watched]
        self._slack += (tally.slack - self._slack) / min(baseline.roster.windows, parameters.memory)

    def state(self) -> State:
        return {
            "baseline": self._baseline.state(),
            "calibration": self._calibration.state(),
            "excuses": self._excuses.state(),
            "keys": self._watched[0],
            "names": self._watched[1],
            "slack": self._slack,
        }

    def weigh(self, alert: Alert, events: Events) -> Floats:
        return weigh(alert, events, self._scope.fields, self._tally.offset if self._tally else 0)

    def _open(self, window: Window) -> Tally:
        """Watched entities get the first slots."""
        if self._tally is None:
            units, signals = self._baseline.amounts.units, len(self._baseline.signals)
            self._tally = Tally(self._scope.fields, window, self._parameters.slices, units, signals)
            enrol(self._tally.entities, *self._watched)
        return self._tally

    def _look(self, tally: Tally, moment: Moment) -> list[Finding]:
        """Surprises are kept in the tally, and worked out again only for entities that have had events since.

        A look that shows nothing takes one round. For that, a silence is first taken to last until the look.
        """
        baseline, now, kept = self._baseline, tally.now, tally.entities["surprise"]
        changed = 1 + (now["scored"][1:] != now["count"][1:] + 1).nonzero()[0]
        least = self._calibration.surprise_at(min(self._parameters.chance, self._limit / 2))
        surprise = baseline.measure(changed, tally, is_whole=False, least=least).surprise
        surprise[:, self._silence] = np.nan
        kept[changed], now["total"][changed] = surprise, self._calibration.totals(surprise)
        now["scored"][changed] = now["count"][changed] + 1
        part = {"odd": len(self._odd(tally, moment.time)), "latest": [tally.latest]}
        everybody = add_up(self._shard, **part)
        tally.latest = max(everybody["latest"])
        if not everybody["odd"] and tally.latest <= moment.time:
            return []
        odd = self._odd(tally, tally.latest)
        survey = add_up(self._shard, odd=len(odd), **baseline.survey(tally, is_final=False))
        if not survey["odd"] or not survey["active"]:
            return []

        measured, crowds = baseline.measure(odd, tally, is_whole=False), self._crowding(tally, moment)
        alone, cohorts = self._calibration.scores(measured.surprise), crowds.cohorts[odd - 1]
        excused = (
            self._calibration.scores(baseline.excuse(measured, tally, survey).surprise)
            / crowds.factors[cohorts]
        )
        # One who has only just begun waits until enough of its group could show what they do today.
        is_fresh = tally.latest - now["first"][odd] < self._parameters.head_start * tally.length
        early = np.ix_(
            is_fresh & crowds.is_quiet[cohorts], [each.family == Family.VALUES for each in baseline.signals]
        )
        alone[early] = excused[early] = 0
        return self._report(self._excuses.judge(odd, alone, excused, tally), odd, tally, moment)

    def _odd(self, tally: Tally, until: int) -> Ints:
        """The slots that may pass the limit. A silence grows without any event."""
        watched, totals = 1 + np.arange(len(self._watched[0])), tally.now["total"].copy()
        tally.entities["surprise"][watched, self._silence] = silence = self._baseline.timing.silence(
            watched, tally, until
        )
        totals[watched] += np.fmax(self._calibration.scores(silence.reshape(-1, 1), self._silence)[:, 0], 0)
        return (totals >= self._limit).nonzero()[0]

    def _close(self, tally: Tally, moment: Moment) -> Assessment:
        baseline, calibration, parameters, now = (
            self._baseline,
            self._calibration,
            self._parameters,
            tally.now,
        )
        survey = add_up(self._shard, latest=[tally.latest], **baseline.survey(tally, is_final=True))
        if not survey["active"]:
            return Assessment()
        tally.latest, now["scored"] = max(survey["latest"]), 0
        is_whole = tally.slack <= max(3 * self._slack, parameters.slack)
        surprise = tally.entities["surprise"][1:]
        measured = baseline.measure(np.arange(1, len(now)), tally, is_whole, surprise)
        totals = calibration.totals(surprise)
        rows = (totals >= min(parameters.limit / 2, self._limit / 2, parameters.suspect_mix)).nonzero()[0]
        alone = calibration.scores(surprise[rows])

        measured, crowds = baseline.excuse(measured, tally, survey), self._crowding(tally, moment)
        excused = calibration.scores(surprise[rows]) / crowds.factors[crowds.cohorts[rows]]
        judgement = self._excuses.judge(1 + rows, alone, excused, tally)
        now["total"][1:] = calibration.totals(surprise, crowds.factors, crowds.cohorts)
        now["total"][judgement.slots], is_present = judgement.total, now["count"] > 0
        return Assessment(
            self._report(judgement, 1 + (totals >= self._limit).nonzero()[0], tally, moment),
            tally.entities["names"][is_present],
            risk_of(now["total"][is_present].astype(float) / parameters.limit),
            learned=(measured, survey, crowds, judgement),
        )

    def _crowding(self, tally: Tally, moment: Moment) -> Crowding:
        surprise, chance = tally.entities["surprise"][1:], self._parameters.crowd_chance[moment.is_final]
        crowds = crowding(self._shard, tally.now[1:], surprise, self._calibration, chance, self._parameters)
        topics = [signal.field or signal.family for signal in self._baseline.signals]
        for topic in {topics[signal] for signal in (crowds.factors > 1).any(axis=0).nonzero()[0]}:
            columns = [
                each == topic for each in topics
            ]  # a crowd on one signal of a field explains the others
            crowds.factors[:, columns] = crowds.factors[:, columns].max(axis=1, keepdims=True)
        return crowds

    def _report(self, judgement: Judgement, odd: Ints, tally: Tally, moment: Moment) -> list[Finding]:
        reporter = Reporter(self._scope, self._baseline, tally, moment, self._parameters)
        findings = reporter.findings(judgement, odd) + reporter.notices(judgement)
        return sorted(findings, key=lambda finding: (-finding.alert.score, finding.alert.entity or ""))
