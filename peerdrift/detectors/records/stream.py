"""Record scoring with River's names, for use without the pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from pydantic import ValidationError

from peerdrift.config.fields import Fields
from peerdrift.config.records import RecordSettings
from peerdrift.config.settings import Settings
from peerdrift.core.arrays import Floats
from peerdrift.core.events import Events
from peerdrift.core.windows import SECOND
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.records.detector import RecordDetector
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.single import PlainRecord, RecordReader
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import to_events

if TYPE_CHECKING:
    from pandas import DataFrame

Record = Mapping[str, Any]
Records: TypeAlias = "Sequence[Record] | DataFrame"


class StreamScorer:
    """Scores records as the pipeline does. A higher score is odder, and it is 0 during the warm-up.

    numbers, attributes: the numeric and the categorical fields. If both are left out, they are the fields
        of the first records learned, told apart by the type of their values.
    entity: the field that says whose record it is, so that it is also judged against that entity's peers.
    detector, sensitivity: as in the `[records]` settings.

    >>> scorer = StreamScorer()
    >>> scorer.learn_many([{"bytes": 100 + row % 17, "action": "read"} for row in range(300)])
    >>> scorer.score_one({"bytes": 9000, "action": "read"}) > 8 > scorer.score_one({"bytes": 108})
    True
    """

    def __init__(
        self,
        numbers: Sequence[str] = (),
        attributes: Sequence[str] = (),
        entity: str = "",
        *,
        detector: str = "lunar",
        sensitivity: float = 1.0,
    ) -> None:
        try:
            self._settings = RecordSettings.model_validate({"detector": detector, "sensitivity": sensitivity})
            named = {"entity": entity, "attributes": attributes, "numbers": numbers}
            self._fields = Fields.model_validate({"time": "", **named})
        except ValidationError as error:
            [first, *_] = error.errors()
            raise UsageError(": ".join([*map(str, first["loc"]), first["msg"]])) from None
        self._detector: RecordDetector | None = None
        self._reader = RecordReader(self._fields)
        self._learned = 0
        # A batch costs much the same for one record as for hundreds, so these wait until a score needs them.
        self._waiting: list[PlainRecord] = []
        self._profiles: list[Matrix] = []  # theirs, after the warm-up
        self._room = 0  # how many may wait

    def score_one(self, record: Record) -> float:
        """Scoring learns nothing."""
        if self._detector is None:
            return 0.0
        records = HashedRecords.from_one(*self._reader.read(record))
        if (generation := self._detector.generation) is None:
            return 0.0
        measures = generation.scorer.measure(records, self._detector.profiles.advance(records, learn=False))
        scores, _ = generation.score(measures)
        is_suspect = measures.sizes[0] > generation.least_suspect  # it may be a habit of those that wait
        return float(self.score_many([record])[0] if is_suspect else scores[0])

    def learn_one(self, record: Record) -> None:
        if self._detector is None:
            self.learn_many([record])
            return
        self._waiting.append(plain := self._reader.read(record))
        if self._detector.generation and self._fields.entity:
            self._profiles.append(self._detector.profiles.advance(HashedRecords.from_one(*plain)))
        if len(self._waiting) >= self._room:
            self._catch_up(self._detector)

    def score_many(self, records: Records) -> Floats:
        """Each record's score as if it came next. `records` is a list of dictionaries or a DataFrame."""
        if self._detector is None:
            return np.zeros(len(records))
        self._catch_up(self._detector)
        return self._detector.peek(self._timed(to_events(self._fields, _rows(records))))

    def learn_many(self, records: Records) -> None:
        if not len(records):
            return
        rows = _rows(records)
        if self._detector is None:
            if not self._fields.numbers + self._fields.attributes:
                self._fields = _inferred(self._fields, rows)
                self._reader = RecordReader(self._fields)
            named = (*self._fields.numbers, *self._fields.attributes, *self._fields.entities)
            absent = [name for name in named if name and name not in rows[0]]
            if absent and not isinstance(records, Sequence):  # a single record may lack any field
                raise UsageError(f"the frame has no column {absent[0]!r}; choose from {list(rows[0])}")
            settings = Settings(fields=self._fields, records=self._settings)
            self._detector = RecordDetector(Scope.of(settings))
        self._catch_up(self._detector)
        self._learn(self._detector, to_events(self._fields, rows), None)

    def _catch_up(self, detector: RecordDetector) -> None:
        if self._waiting:
            events = self._reader.events(self._waiting)
            profiles = np.concatenate(self._profiles) if self._profiles else None
            self._waiting, self._profiles = [], []
            self._learn(detector, events, profiles)

    def _learn(self, detector: RecordDetector, events: Events, profiles: Matrix | None) -> None:
        detector.update(self._timed(events), profiles=profiles)
        self._learned, self._room = self._learned + len(events), detector.until_review

    def _timed(self, events: Events) -> Events:
        """These records have no time, so they count as one second apart."""
        return replace(events, time=(self._learned + np.arange(len(events))) * SECOND)


def _rows(records: Records) -> Sequence[Record]:
    if isinstance(records, Sequence):
        return records
    rows: list[Record] = records.astype(object).where(records.notna(), None).to_dict("records")
    return rows


def _inferred(fields: Fields, rows: Sequence[Record]) -> Fields:
    is_number: dict[str, bool] = {}
    for row in rows:
        for name, value in row.items():
            numeric = value is None or isinstance(value, int | float | np.number | np.bool_)
            is_number[name] = is_number.get(name, True) and numeric
    is_number.pop(fields.entity, None)
    if not is_number or not all(isinstance(name, str) for name in is_number):
        raise UsageError(
            "the first records have no named fields. Give each as {name: value}, with text names."
        )
    numbers = tuple(name for name, numeric in is_number.items() if numeric)
    attributes = tuple(name for name, numeric in is_number.items() if not numeric)
    return fields.model_copy(update={"numbers": numbers, "attributes": attributes})
