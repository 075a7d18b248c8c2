"""The activity detector. docs/methods/activity.md describes the method."""

import numpy as np

from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import Floats, Ints, State, Strings
from peerdrift.core.events import Events
from peerdrift.core.findings import Assessment
from peerdrift.core.risk import risk_of
from peerdrift.core.windows import Window
from peerdrift.detectors.activity.baseline import Baseline, declared_by
from peerdrift.detectors.activity.judge import ActivityJudge
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.reporting import Reporter, weigh
from peerdrift.detectors.activity.tally import Tally
from peerdrift.detectors.contract import Detector, Moment, Scope

DEFAULTS = Parameters()


class ActivityDetector(Detector):
    """The baseline gives surprises, calibration makes scores of them, and what is not excused is reported."""

    def __init__(self, scope: Scope, state: State | None = None, parameters: Parameters = DEFAULTS) -> None:
        self._scope, self._parameters, self._declared = scope, parameters, declared_by(scope)
        self._baseline = Baseline(scope, parameters, state and state["baseline"])
        self._judge = ActivityJudge(scope, self._baseline, parameters, state and state["judge"])
        # The entities that will be missed if they send nothing. Of all others, no name is kept.
        self._watched: tuple[Ints, Strings] = np.empty(0, np.int64), np.empty(0, object)
        if state:
            is_own = scope.shard.owns(state["keys"])
            self._watched = state["keys"][is_own], state["names"][is_own]
        self._tally: Tally | None = None
        self._cells: list[int] = []  # of the last window, for which the next makes room at once

    def update(self, events: Events, window: Window) -> None:
        self._open(window).add(events, self._declared)

    def score(self, moment: Moment) -> Assessment:
        if not moment.is_final and self._baseline.roster.windows < self._parameters.warm_up:
            return Assessment()
        tally = self._open(moment.window)
        self._baseline.recall(tally, None if self._declared else moment.peers)
        reporter = Reporter(self._scope, self._baseline, tally, moment, self._parameters)
        if not moment.is_final:
            scoring = self._judge.look(tally, moment.time)
            return Assessment(reporter.report(scoring) if scoring else [])
        if not (closing := self._judge.close(tally)):
            return Assessment()
        is_present = tally.now["count"] > 0
        risks = risk_of(tally.now["total"][is_present].astype(float) / self._parameters.limit)
        names = tally.entities["names"][is_present]
        return Assessment(reporter.report(closing.scoring), names, risks, learned=closing)

    def commit(self, assessment: Assessment) -> None:
        tally, self._tally, baseline, closing = self._tally, None, self._baseline, assessment.learned
        if tally is None or closing is None:
            return
        part, is_watched = baseline.learn(closing.lesson, tally)
        learned, judged = self._scope.shard.sum(part, self._judge.learn(closing, tally))
        baseline.absorb(learned, closing.lesson.survey["active"], tally.length)
        self._judge.absorb(judged, learned["size"], tally)
        is_watched[is_watched] = baseline.roster.find(tally.now["key"][is_watched]) > 0
        self._watched = tally.now["key"][is_watched], tally.entities["names"][is_watched]
        self._cells = [len(cells) for cells in tally.cells]

    def state(self) -> State:
        keys, names = self._watched
        return {
            "baseline": self._baseline.state(),
            "judge": self._judge.state(),
            "keys": keys,
            "names": names,
        }

    def weigh(self, alert: Alert, events: Events) -> Floats:
        return weigh(alert, events, self._scope.fields, self._tally.offset if self._tally else 0)

    def _open(self, window: Window) -> Tally:
        if self._tally is None:
            units, signals = self._baseline.amounts.units, len(self._baseline.signals)
            self._tally = Tally(self._scope.fields, window, self._parameters.slices, units, signals)
            self._tally.watch(*self._watched)
            for cells, room in zip(self._tally.cells, self._cells, strict=False):
                cells.opened(room)
        return self._tally
