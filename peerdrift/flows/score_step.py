"""The score step judges records against their generation. It runs on any worker."""

import heapq
from collections.abc import Iterator

import numpy as np

from peerdrift.core.arrays import Ints
from peerdrift.core.events import Events
from peerdrift.core.evidence import to_record, with_events
from peerdrift.core.findings import Finding, RecordScores
from peerdrift.core.windows import Window, to_iso
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.records.assessment import Assignment, assess, describe
from peerdrift.flows.context import Context
from peerdrift.flows.messages import Scored, Unscored
from peerdrift.state.history import EXCUSED, ODDEST, FlaggedRecord, OddRecord
from peerdrift.state.score_file import pack_scores


def with_record(finding: Finding, assignment: Assignment, field: str, population: str = "") -> Finding:
    """The finding with its record as evidence, and with the record's place in its population."""
    alert, causes, row, *_ = finding
    alert = with_events(alert, assignment.events[row : row + 1], np.zeros(1)) if causes else alert
    return Finding(alert.about(field).within(population), causes, int(assignment.ordinals[row]))


class ScoreStep:
    """It keeps no state that could change a result."""

    def __init__(self, context: Context) -> None:
        self._context, self._job = context, context.job
        self._scope = Scope.of(self._job.settings)
        # A heap of scores and negated ordinals. It only spares the history candidates that it would drop.
        self._highest, self._window = [(-np.inf, 0)] * ODDEST, Window(0, 0)

    def score(self, message: Unscored) -> Scored:
        name, fields = message.population, self._scope.fields
        scored = Scored(message.sequence, name, [], [], [], [])
        for assignment, key, ordinals in message.tasks:
            assignment = assignment._replace(generation=self._context.models.load(name, key) if key else None)
            assessment, events = assess(self._scope, assignment), assignment.events
            assert assessment.records
            covered = (self._job.span.start <= events.time) & (events.time < self._job.span.end)
            for found in assessment.findings:
                causes, row = found.causes, found.row
                place = int(ordinals[-1 if assignment.is_held else row])
                finding = with_record(found, assignment, fields.entity, name)
                scored.findings.append((place, finding))
                if causes and covered[row]:
                    owners = events.entities.cell(row) or [""]
                    scored.flagged.extend(
                        FlaggedRecord.of(finding.alert, owner, int(ordinals[row])) for owner in owners
                    )
            for row in assignment.excused:
                if covered[row]:
                    scored.flagged.extend(self._excused(name, events, row, int(ordinals[row])))
            if self._job.scores:
                scored.scores.append(
                    pack_scores(events.row[covered], *(c[covered] for c in assessment.records))
                )
            ranked = assessment.records._replace(scores=np.where(covered, assessment.records.scores, np.nan))
            scored.oddest.extend(self._oddest(name, assignment, ordinals, ranked))
        return scored

    def _excused(self, population: str, events: Events, row: int, ordinal: int) -> Iterator[FlaggedRecord]:
        field, record, time = self._scope.fields.entity, to_record(events, row), to_iso(events.time[row])
        record.pop(field, None)
        for owner in events.entities.cell(row):
            yield FlaggedRecord(owner, population, field, ordinal, time, EXCUSED, record)

    def _oddest(
        self, population: str, assignment: Assignment, ordinals: Ints, records: RecordScores
    ) -> Iterator[OddRecord]:
        if self._job.settings.state.retention:  # a window's records will outlive the earlier ones
            window = self._job.settings.windows.around(int(assignment.events.time.max()))
            if window != self._window:
                self._highest, self._window = [(-np.inf, 0)] * ODDEST, window
        high = np.flatnonzero(records.scores >= self._highest[0][0])
        for index in high[np.argsort(-records.scores[high], kind="stable")[:ODDEST]].tolist():
            score, ordinal = float(records.scores[index]), int(ordinals[index])
            if heapq.heappushpop(self._highest, (score, -ordinal)) != (score, -ordinal):
                alert = describe(self._scope, assignment, index, score)
                alert = alert.about(self._scope.fields.entity).within(population)
                yield OddRecord(
                    ordinal, int(assignment.events.row[index]), score, bool(records.flagged[index]), alert
                )
