"""The part of record scoring that keeps no state, and so can run on any worker."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.arrays import Floats, Ints
from peerdrift.core.events import Events
from peerdrift.core.evidence import to_record
from peerdrift.core.findings import Assessment, Finding, RecordScores
from peerdrift.core.risk import risk_of
from peerdrift.core.windows import to_iso
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.records.causes import blame, causes_of
from peerdrift.detectors.records.generation import Generation
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.scorer import Measures


class Assignment(NamedTuple):
    """Consecutive records, and what scores them. It pickles once its generation is taken out."""

    events: Events
    generation: Generation | None  # none if the whole stream was too short to learn from
    measures: Measures | None  # with the sizes of habits set to 0
    ordinals: Ints  # each record's place among all the detector's events
    notices: list[tuple[int, Alert]]  # each with the row that it belongs to
    excused: list[int]  # the rows that a habit kept from being flagged: the first of each occasion
    is_held: bool = False  # they waited for the end of the warm-up

    def part(self, rows: slice) -> "Assignment":
        """The notices and the excused rows stay as they are."""
        measures = self.measures and self.measures.part(rows)
        return self._replace(events=self.events[rows], measures=measures, ordinals=self.ordinals[rows])


def assess(scope: Scope, assignment: Assignment) -> Assessment:
    """The scores, and a finding for each notice and each flagged record."""
    events, generation, measures, *_ = assignment
    if generation is None or measures is None:
        return Assessment(records=RecordScores(np.full(len(events), np.nan), np.zeros(len(events), bool)))
    scores, sizes = generation.score(measures, events)
    rows = np.flatnonzero(sizes > 1)
    findings = list(_explain(scope, assignment, rows, scores, sizes)) if len(rows) else []
    for row, alert in assignment.notices:
        start = scope.settings.windows.around(int(events.time[row])).start
        findings.append(Finding(replace(alert, window_start=to_iso(start)), {}, row))
    return Assessment(sorted(findings, key=lambda found: found.row), records=RecordScores(scores, sizes > 1))


def describe(scope: Scope, assignment: Assignment, index: int, score: float) -> Alert:
    """The explained alert for any scored record, flagged or not."""
    alone = assignment.part(slice(index, index + 1))
    assert alone.generation
    assert alone.measures
    _, sizes = alone.generation.score(alone.measures)
    return next(_explain(scope, alone, np.array([0]), np.array([score]), sizes)).alert


def _explain(scope: Scope, given: Assignment, rows: Ints, scores: Floats, sizes: Floats) -> Iterator[Finding]:
    events, generation, measures, *_ = given
    assert generation
    assert measures
    fields, scorer, explainer = scope.fields, generation.scorer, generation.explainer
    blamed = blame(scorer, HashedRecords.of(events[rows]), measures.cohorts[rows])
    for row, found in zip(rows.tolist(), blamed, strict=True):
        record, size, time = to_record(events, row), float(sizes[row]), int(events.time[row])
        reason, evidence = explainer.explain(record, found, size)
        record_id = next(iter(events.record_id.cell(row)), None)
        alert = Alert.create(
            AlertType.RECORD_OUTLIER,
            time=time,
            entity=next(iter(events.entities.cell(row)), None),
            window_start=scope.settings.windows.around(time).start,
            score=scores[row],
            summary=f"{explainer.subject(record, found)} has {reason}.",
            evidence={"record_id": record_id, **evidence} if record_id else evidence,
            identity=[record_id, record],
            risk=risk_of(size / generation.sensitivity),
        )
        causes = causes_of(fields, scorer, events.numbers[row], found)
        yield Finding(alert, dict(islice(causes.items(), found.alone)), row)
