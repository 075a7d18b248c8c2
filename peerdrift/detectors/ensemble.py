"""All the entity detectors of one population, for each of its entity fields."""

from functools import partial
from itertools import count, repeat

import numpy as np

from peerdrift.config.settings import Settings
from peerdrift.core.arrays import Floats, State, Strings
from peerdrift.core.events import Events
from peerdrift.core.evidence import with_events
from peerdrift.core.findings import Assessment, Finding, WindowReport
from peerdrift.core.windows import Window
from peerdrift.detectors.contract import Detector, Moment, Scope
from peerdrift.detectors.registry import ENTITY_DETECTORS, entity_detector
from peerdrift.detectors.shards import WHOLE, Shard
from peerdrift.detectors.window_events import WindowEvents

GROUPING = "drift"  # it runs even where its findings are not wanted, since the others need its groups
MOST_WAITING = 256  # batches; detectors take a few large ones faster than many small ones
MOST_WAITING_ROWS = 65_536


class Ensemble:
    def __init__(
        self, settings: Settings, only: str | None = None, state: State | None = None, shard: Shard = WHOLE
    ) -> None:
        self._anew = partial(Ensemble, settings, only, shard=shard)
        self._wanted = [name for name in ENTITY_DETECTORS if only in (None, "entities", name)]
        self._scopes = [Scope.of(settings, field, shard) for field in settings.fields.entities]
        running = dict.fromkeys([GROUPING, *self._wanted])
        stored = state["scopes"] if state else [{}] * len(self._scopes)
        self._detectors: list[dict[str, Detector]] = [
            {name: entity_detector(name)(scope, own.get(name)) for name in running}
            for scope, own in zip(self._scopes, stored, strict=True)
        ]
        self._waiting: list[Events] = []
        self._waiting_rows = 0
        self._events = WindowEvents()

    def update(self, events: Events, window: Window) -> None:
        if not len(events):
            return
        self._waiting.append(events)
        self._waiting_rows += len(events)
        if len(self._waiting) >= MOST_WAITING or self._waiting_rows >= MOST_WAITING_ROWS:
            self._pass_on(window)

    def judge(self, window: Window, time: int, population: str = "") -> list[WindowReport]:
        """The window as of `time`. At its end, the detectors then learn from it."""
        self._pass_on(window)
        reports = []
        for scope, detectors in zip(self._scopes, self._detectors, strict=True):
            peers = detectors[GROUPING].peers()
            assert peers
            moment = Moment(window, time, peers)
            asked = detectors if moment.is_final else self._wanted
            assessments = {name: detectors[name].score(moment) for name in asked}
            reports.append(self._report(scope, detectors, assessments, population))
            if moment.is_final:
                for name, assessment in assessments.items():
                    detectors[name].commit(assessment)
        if time == window.end:
            self._events = WindowEvents()
        return reports

    def without_window(self) -> "Ensemble":
        """One that knows only what the closed windows have taught."""
        return self._anew(self.state())

    def state(self) -> State:
        return {"scopes": [{name: each.state() for name, each in own.items()} for own in self._detectors]}

    def _pass_on(self, window: Window) -> None:
        if not self._waiting:
            return
        events, self._waiting, self._waiting_rows = Events.concat(self._waiting), [], 0
        self._events.add(events)
        for scope, detectors in zip(self._scopes, self._detectors, strict=True):
            view = scope.shard.view(events.about(scope.fields))
            for detector in detectors.values():
                detector.update(view, window)

    def _report(
        self,
        scope: Scope,
        detectors: dict[str, Detector],
        assessments: dict[str, Assessment],
        population: str,
    ) -> WindowReport:
        found = [each._replace(detector=name) for name in self._wanted for each in assessments[name].findings]
        found.sort(key=Finding.precedence)
        findings = []
        for finding, events in zip(found, self._events.behind(found, scope), strict=True):
            alert = finding.alert
            if alert.entity is None and scope.shard.number:  # every shard has it
                continue
            if events:
                alert = with_events(alert, events, detectors[finding.detector].weigh(alert, events))
            alert = alert.about(scope.fields.entity, is_first=scope is self._scopes[0]).within(population)
            findings.append(finding._replace(alert=alert))
        verdict = assessments[GROUPING].verdict if GROUPING in assessments else None
        entities = verdict.entities if verdict else np.empty(0, object)
        risks = _highest_risks(entities, [assessments[name] for name in self._wanted])
        return WindowReport(scope.fields.entity, findings, verdict, risks)


def _highest_risks(entities: Strings, assessments: list[Assessment]) -> Floats:
    """A last place takes the risks of those who are not among the `entities`."""
    risks, rows = np.zeros(len(entities) + 1), dict(zip(entities.tolist(), count()))
    for assessment in assessments:
        at = np.arange(len(entities))
        if assessment.entities is not entities:
            at = np.fromiter(map(rows.get, assessment.entities.tolist(), repeat(-1)), np.int64)
        np.fmax.at(risks, at, assessment.risks)
    return risks[:-1]
