"""The state behind an operator: for each key, the whole pipeline in one step."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import bytewax.operators as op
import numpy as np

from peerdrift.alerting.alerter import Alerter, Raised
from peerdrift.config.settings import Settings
from peerdrift.core.alerts import Alert
from peerdrift.core.evidence import to_record
from peerdrift.core.findings import WindowReport
from peerdrift.core.rejects import BadCell, Reject
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.core.windows import LATEST, Window, to_iso
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.counters import Counters
from peerdrift.detectors.ensemble import Ensemble
from peerdrift.detectors.records.assessment import assess
from peerdrift.detectors.records.detector import RecordDetector
from peerdrift.errors import UsageError
from peerdrift.flows.buffer_step import EventBuffer
from peerdrift.flows.job import BATCH_SIZE, Only, judges_entities, scores_records
from peerdrift.flows.score_step import with_record
from peerdrift.ordering.marks import Block, Close, Due, Look, Mark, Pause
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.sources.decoder import Decoder
from peerdrift.state.codec import decode, encode

PARTITION = "stream"


class RecordScore(NamedTuple):
    row: int  # counts the key's records from 0, as they came
    record: dict[str, Any]  # the fields that were named
    score: float | None  # none if the stream was too short to learn from
    flagged: bool


class EntityScore(NamedTuple):
    entity: str
    window_start: str
    score: float | None
    group: int | None
    reason: str  # why it was not judged, or not flagged


class EntityRisk(NamedTuple):
    entity: str
    field: str
    window_start: str
    risk: float


class DetectLogic(op.StatefulBatchLogic[dict[str, Any], Any, bytes]):
    def __init__(
        self, settings: Settings, only: Only | None, close_at_end: bool, saved: bytes | None
    ) -> None:
        self._scope, self._only, self._close_at_end = Scope.of(settings), only, close_at_end
        state = decode(saved) if saved else {}
        if changes := settings.changes_from(state.get("foundations", {})):
            raise UsageError(
                f"the operator's snapshot rests on settings that have changed: {'; '.join(changes)}. "
                "Change them back, or give it another step id."
            )
        self._decoder = Decoder(settings.fields)
        self._sequencer = Sequencer(
            settings.windows,
            settings.window.lateness,
            BATCH_SIZE,
            watch=True,
            scores_records=scores_records(only),
        )
        if state:
            self._sequencer.restore(state["sequencer"])
        self._sequencer.awake = {PARTITION}
        self._sequencer.assigner.present = LATEST  # no wall clock counts here
        self._counters = Counters(settings.fields, state.get("counters"))
        self._alerter = Alerter(settings.windows, [], state.get("alerter"))
        self._records = RecordDetector(self._scope, state.get("records")) if scores_records(only) else None
        self._ensemble = (
            Ensemble(settings, only, state.get("entities")) if judges_entities(settings, only) else None
        )
        self._buffer = EventBuffer(state.get("buffer"))
        for events in self._buffer.events():
            assert self._ensemble
            self._ensemble.update(events, settings.windows.around(int(events.time.max())))

    def on_batch(self, values: list[dict[str, Any]]) -> tuple[list[Any], bool]:
        chunk = self._decoder.objects(values, self._sequencer.partitions[PARTITION].rows)
        return self._emit(self._follow(self._sequencer.push(PARTITION, chunk)))

    def on_eof(self) -> tuple[list[Any], bool]:
        return self._emit(self._finish())

    def snapshot(self) -> bytes:
        return encode(
            {
                "foundations": self._scope.settings.foundations(),
                "sequencer": self._sequencer.state(),
                "counters": self._counters.state(),
                "alerter": self._alerter.state(),
                "records": self._records and self._records.state(),
                "entities": self._ensemble and self._ensemble.state(),
                "buffer": self._buffer.state(),
            }
        )

    def _emit(self, items: Iterable[Any]) -> tuple[list[Any], bool]:
        return [item.alert if isinstance(item, Raised) else item for item in items], self.RETAIN

    def _finish(self) -> Iterator[Any]:
        if self._close_at_end:
            yield from self._follow(self._sequencer.finish())
            if self._records:
                self._records.flush()
                yield from self._score_records(self._records)
        yield from self._alerter.release()

    def _follow(self, marks: Iterable[Mark]) -> Iterator[Any]:
        return (item for mark in marks for item in self._take(mark))

    def _take(self, mark: Mark) -> Iterator[Any]:
        match mark:
            case Block():
                yield from self._update(mark)
            case Look(window, time):
                yield from self._judge(window, time)
                yield from self._alerter.release(time)
            case Close(window):
                yield from self._judge(window, window.end)
                self._buffer = EventBuffer()
            case Due(window):
                yield from self._alerter.close(window)
            case Pause():
                yield from self._alerter.release()
            case Reject() | BadCell():
                yield mark
            case Alert() if self._only is None:  # the other operators each give one kind of finding
                yield mark

    def _update(self, block: Block) -> Iterator[Any]:
        events = self._counters.differences(block.events.about(self._scope.settings.fields))
        if self._records:
            self._records.update(events.about(self._scope.fields), block.window)
            yield from self._score_records(self._records)
        if self._ensemble and not block.is_missed:
            self._ensemble.update(events, block.window)
            self._buffer.add(events)

    def _score_records(self, detector: RecordDetector) -> Iterator[Any]:
        fields = self._scope.fields
        for assignment in detector.assignments:
            assessment, events = assess(self._scope, assignment), assignment.events
            assert assessment.records
            for finding in assessment.findings:
                yield from self._alerter.consider(with_record(finding, assignment, fields.entity))
            columns = (column.tolist() for column in (events.row, *assessment.records))
            for index, (row, score, flagged) in enumerate(zip(*columns, strict=True)):
                yield RecordScore(row, to_record(events, index), _known(score), flagged)

    def _judge(self, window: Window, time: int) -> Iterator[Any]:
        for report in self._ensemble.judge(window, time) if self._ensemble else ():
            for finding in report.findings:
                yield from self._alerter.consider(finding)
            if report.verdict:
                yield from self._entity_scores(self._alerter.complete(report))

    def _entity_scores(self, report: WindowReport) -> Iterator[EntityScore | EntityRisk]:
        verdict = report.verdict
        assert verdict
        start = to_iso(verdict.window.start)
        if self._only != "drift":
            for entity, risk in zip(verdict.entities, report.risks.tolist(), strict=True):
                yield EntityRisk(entity, report.field, start, risk)
            return
        columns = verdict.entities, verdict.scores.tolist(), verdict.groups.tolist(), verdict.reasons
        for entity, score, group, reason in zip(*columns, strict=True):
            yield EntityScore(entity, start, _known(score), None if group == NO_GROUP else group, reason)


def _known(score: float) -> float | None:
    return None if np.isnan(score) else score
