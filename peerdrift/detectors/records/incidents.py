"""From flagged records to alerts: like records that come close together are one incident."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from peerdrift.alerts import Alert, AlertType
from peerdrift.config.fields import Fields
from peerdrift.config.records import RecordSettings
from peerdrift.detectors.records.explanation import explain, subject
from peerdrift.detectors.records.findings import Finding, examine
from peerdrift.detectors.records.generation import Generation, Scores
from peerdrift.detectors.records.lessons import Lessons
from peerdrift.detectors.records.plain import to_record
from peerdrift.detectors.records.reference import Assignment
from peerdrift.events import State
from peerdrift.windows import Windows, span_length

QUIET_RECORDS = 200  # an incident ends after this many records without one of its own, or after a window
ESCALATION = 3.0  # a record this many times as far out as its incident's worst is news


@dataclass(slots=True)
class Incident:
    causes: list[str]
    worst: float
    last_record: int
    last_time: int


class Incidents:
    def __init__(self, fields: Fields, settings: RecordSettings, windows: Windows) -> None:
        self._fields, self._windows = fields, windows
        self._quiet_time = span_length(windows.size)
        self._open: list[Incident] = []
        self._seen = 0
        self._lessons = Lessons(fields, [])

    def alerts(self, assignment: Assignment, scores: Scores) -> dict[int, Alert]:
        """An alert for each record that begins an incident, by its index in the assignment."""
        events, generation = assignment.events, assignment.generation
        first, self._seen = self._seen, self._seen + len(events)
        if generation is None or not scores.flagged.any():
            return {}
        rows = np.flatnonzero(scores.flagged)
        findings = examine(generation.yardstick, events[rows], assignment.context[rows])
        return {
            row: self.describe(assignment, scores, row)
            for row, finding in zip(rows.tolist(), findings, strict=True)
            if not self._lessons.excuse(generation.yardstick, to_record(self._fields, events, row), finding)
            and self._begins(_causes(generation, finding), finding.size, first + row, int(events.time[row]))
        }

    def describe(self, assignment: Assignment, scores: Scores, index: int) -> Alert:
        """The explained alert for any scored record, flagged or not."""
        generation, row = assignment.generation, slice(index, index + 1)
        if generation is None:
            raise ValueError("a record of the warm-up has no score to explain")
        events = assignment.events[row]
        record = to_record(self._fields, events, 0)
        [finding] = examine(generation.yardstick, events, assignment.context[row])
        reason, evidence = explain(self._fields, generation.yardstick, record, finding)
        record_id = events.record_id.firsts()[0]
        return Alert.create(
            AlertType.RECORD_OUTLIER,
            time=int(events.time[0]),
            entity=events.entities.firsts()[0] or None,
            window_start=self._windows.around(events.time[0]).start,
            score=scores.scores[index],
            summary=f"{subject(self._fields, record)} has {reason}.",
            evidence={**({"record_id": record_id} if record_id else {}), **evidence},
            identity=[record_id, record],
        )

    def teach(self, alert: Alert, is_true: bool) -> None:
        if alert.type == AlertType.RECORD_OUTLIER:
            self._lessons.teach(alert, is_true)

    def state(self) -> State:
        return {
            "seen": self._seen,
            "open": [asdict(incident) for incident in self._open],
            "lessons": self._lessons.lessons,
        }

    @classmethod
    def from_state(cls, fields: Fields, settings: RecordSettings, windows: Windows, state: State) -> Self:
        incidents = cls(fields, settings, windows)
        incidents._seen = state["seen"]
        incidents._open = [Incident(**incident) for incident in state["open"]]
        incidents._lessons = Lessons(fields, state["lessons"])
        return incidents

    def _begins(self, causes: list[str], size: float, position: int, time: int) -> bool:
        self._open = [
            incident
            for incident in self._open
            if position - incident.last_record <= QUIET_RECORDS
            and time - incident.last_time <= self._quiet_time
        ]
        for incident in self._open:
            if causes[0] in incident.causes:
                escalated = size > ESCALATION * incident.worst
                incident.worst, incident.last_record, incident.last_time = (
                    max(size, incident.worst),
                    position,
                    time,
                )
                return escalated
        self._open.append(Incident(causes, size, position, time))
        return True


def _causes(generation: Generation, finding: Finding) -> list[str]:
    """What is odd, in terms that outlast a generation; the main cause comes first."""
    numbers = [f"{column} {'high' if finding.gaps[column] > 0 else 'low'}" for column in finding.blamed]
    return numbers or [repr([generation.yardstick.categories.common[code] for code in finding.clash])]
