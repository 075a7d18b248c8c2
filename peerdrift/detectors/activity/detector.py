"""The activity detector. docs/methods/activity.md describes the method."""

import numpy as np

from peerdrift.core.alerts import Alert
from peerdrift.core.events import Events, Floats, Ints, State
from peerdrift.core.findings import Assessment, Finding
from peerdrift.core.risk import risk_of
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.core.windows import Window
from peerdrift.detectors.activity.baseline import Baseline, Measurement
from peerdrift.detectors.activity.calibration import Calibration
from peerdrift.detectors.activity.crowds import crowding, is_ahead
from peerdrift.detectors.activity.excuses import Excuses, Judgement
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.reporting import Reporter, weigh
from peerdrift.detectors.activity.signals import Family, Selection
from peerdrift.detectors.activity.tally import Tally
from peerdrift.detectors.contract import Detector, Moment, Scope

DEFAULTS = Parameters()


class ActivityDetector(Detector):
    """The baseline gives surprises, calibration makes scores of them, and what is not excused is reported."""

    def __init__(self, scope: Scope, state: State | None = None, parameters: Parameters = DEFAULTS) -> None:
        self._scope, self._parameters = scope, parameters
        self._limit = parameters.limit / scope.settings.sensitivity
        self._declared = scope.fields.peers if scope.fields.entity == scope.settings.fields.entity else ""
        self._baseline = Baseline(scope, parameters, state and state["baseline"])
        self._calibration = Calibration(self._baseline.signals, parameters, state and state["calibration"])
        self._excuses = Excuses(
            self._baseline.signals, self._calibration, parameters, self._limit, state and state["excuses"]
        )
        self._silence = [signal.name for signal in self._baseline.signals].index("silence")
        topics = [signal.field or signal.family for signal in self._baseline.signals]
        self._topics = [[topic == each for each in topics] for topic in dict.fromkeys(topics)]
        # The entities that will be missed if they send nothing. Of all others, no name is kept.
        self._watched: dict[int, str] = (
            dict(zip(state["keys"].tolist(), state["names"], strict=True)) if state else {}
        )
        self._slack: float = state["slack"] if state else 1.0  # the usual one
        self._tally: Tally | None = None

    def update(self, events: Events, window: Window) -> None:
        if self._tally is None:
            scores = "scores", "f4", (len(self._baseline.signals),)
            notes = [("scored", "i8"), ("group", "i8"), ("total", "f8"), scores]
            slices, units = self._parameters.slices, self._baseline.amounts.units
            self._tally = Tally(self._scope.fields, window, slices, units, self._watched, notes)
            self._watched_past = self._baseline.recall(self._tally.entities.keys[1:])
        self._tally.add(events, self._declared)

    def score(self, moment: Moment) -> Assessment:
        tally = self._tally
        if tally is None or not tally.entities.rows["count"].any():
            return Assessment()
        return self._close(tally, moment) if moment.is_final else Assessment(self._look(tally, moment))

    def commit(self, assessment: Assessment) -> None:
        tally, self._tally, baseline = self._tally, None, self._baseline
        if tally is None or assessment.learned is None:
            return
        selection, measured, judgement = assessment.learned
        if baseline.windows:  # in the first window there was nothing to be surprised by
            self._calibration.learn(measured.surprise / judgement.factors, tally.length)
        pace = measured.pace if measured.is_whole else 0.1  # a window that ends early is a quiet one
        self._excuses.learn(selection, tally, judgement, pace, baseline.windows)
        baseline.learn(
            selection, tally, measured, judgement.oddity, self._calibration.combine(judgement.oddity)
        )
        watched = selection.slots[baseline.timing.is_watched(selection.past, tally)]
        keys = tally.entities.keys[watched[-self._scope.settings.entities.max_entities :]]
        self._watched = {key: tally.names[key] for key in keys.tolist()}
        self._slack += (tally.slack - self._slack) / min(baseline.windows, self._parameters.memory)

    def state(self) -> State:
        return {
            "baseline": self._baseline.state(),
            "calibration": self._calibration.state(),
            "excuses": self._excuses.state(),
            "keys": np.fromiter(self._watched, np.int64),
            "names": np.fromiter(self._watched.values(), object),
            "slack": self._slack,
        }

    def weigh(self, alert: Alert, events: Events) -> Floats:
        return weigh(alert, events, self._scope.fields, self._tally.offset if self._tally else 0)

    def _select(self, tally: Tally, moment: Moment, slots: Ints) -> Selection:
        now, past = tally.entities.rows.take(slots), self._baseline.recall(tally.entities.keys[slots])
        if self._declared:
            groups = np.where(
                now["declared"], now["declared"], np.where(past["declared"], past["declared"], NO_GROUP)
            )
        else:
            groups, is_new = now["group"].copy(), now["scored"] == 0  # groups change only between windows
            groups[is_new] = moment.peers(tally.names_of(slots[is_new]))
        tally.entities.rows["group"][slots] = groups
        return self._baseline.select(slots, groups, now, past)

    def _look(self, tally: Tally, moment: Moment) -> list[Finding]:
        """Scores are kept in the tally, and worked out again only for entities that have had events since."""
        if self._baseline.windows < self._parameters.warm_up:
            return []
        rows, silence = tally.entities.rows[1:], self._silence
        changed = np.flatnonzero(rows["scored"] != rows["count"] + 1)
        selection = self._select(tally, moment, changed + 1)
        scores = self._calibration.scores(self._baseline.measure(selection, tally, is_whole=False).surprise)
        scores[:, silence] = np.nan
        rows["scores"][changed], rows["total"][changed] = scores, self._calibration.combine(scores)
        rows["scored"][changed] = selection.now["count"] + 1

        watched = rows[: len(self._watched)]  # a silence grows without any event
        surprise = self._baseline.timing.silence(watched, self._watched_past, tally)[:, None]
        watched["scores"][:, [silence]] = self._calibration.scores(surprise, slice(silence, silence + 1))
        odd = np.flatnonzero(rows["total"] + np.nan_to_num(rows["scores"][:, silence]) >= self._limit)
        if not len(odd):
            return []
        selection = self._select(tally, moment, odd + 1)
        return self._report(selection, tally, moment, self._judge(selection, tally, is_final=False)[1])

    def _close(self, tally: Tally, moment: Moment) -> Assessment:
        selection = self._select(tally, moment, np.arange(len(tally.entities)) + 1)
        measured, judgement = self._judge(selection, tally, is_final=True)
        is_present = selection.now["count"] > 0
        return Assessment(
            self._report(selection, tally, moment, judgement),
            tally.names_of(selection.slots[is_present]),
            risk_of(judgement.total[is_present] / self._parameters.limit),
            learned=(selection, measured, judgement),
        )

    def _judge(self, selection: Selection, tally: Tally, is_final: bool) -> tuple[Measurement, Judgement]:
        is_whole = is_final and tally.slack <= max(3 * self._slack, self._parameters.slack)
        alone = self._baseline.measure(selection, tally, is_whole)
        measured = self._baseline.excuse(selection, tally, alone)
        scores = self._calibration.scores(measured.surprise)
        rows = tally.entities.rows[1:]
        everybody, chance = scores if is_final else rows["scores"], self._parameters.crowd_chance[is_final]
        factors = crowding(everybody, rows["group"], selection.slots - 1, chance, self._parameters)
        is_crowded = factors.max(axis=0, initial=1) > 1
        for columns in self._topics:  # a crowd on one signal of a field explains the others
            if is_crowded[columns].any():
                factors[:, columns] = factors[:, columns].max(axis=1, keepdims=True)
        unexcused = self._calibration.scores(alone.surprise)
        if not is_final:
            is_early = is_ahead(selection, tally, self._parameters)
            early = np.ix_(
                is_early, np.array([signal.family == Family.VALUES for signal in self._baseline.signals])
            )
            scores[early] = unexcused[early] = 0
        return measured, self._excuses.judge(
            selection, tally, unexcused, scores, factors, self._baseline.windows
        )

    def _report(
        self, selection: Selection, tally: Tally, moment: Moment, judgement: Judgement
    ) -> list[Finding]:
        reporter = Reporter(self._scope, self._baseline, tally, moment, self._parameters.limit)
        findings = [
            reporter.finding(selection.at([int(row)]), judgement.scores[row], judgement.total[row])
            for row in np.flatnonzero(judgement.is_found)
        ]
        if crowd := judgement.crowd:
            findings.append(reporter.notice(selection.at(crowd.rows), crowd.signals, crowd.score))
        return sorted(findings, key=lambda finding: -finding.alert.score)
