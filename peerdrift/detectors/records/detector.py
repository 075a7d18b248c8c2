"""The record detector: the serial step that measures each record, learns, and assigns it to a generation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.events import Events, Floats, Ints, State
from peerdrift.core.findings import Assessment, RecordScores
from peerdrift.core.windows import Window
from peerdrift.detectors.contract import Detector, Moment, Scope
from peerdrift.detectors.records.assessment import Assignment, assess
from peerdrift.detectors.records.generation import Generation
from peerdrift.detectors.records.habits import Habits
from peerdrift.detectors.records.notices import notice
from peerdrift.detectors.records.parameters import DEFAULTS, RecordParameters
from peerdrift.detectors.records.profiles import EntityProfiles
from peerdrift.detectors.records.ranking import STRETCHES
from peerdrift.detectors.records.reference import ReferenceSet
from peerdrift.detectors.records.retraining import RetrainPolicy
from peerdrift.detectors.records.sample import NORMAL, RecordSample
from peerdrift.detectors.records.scorer import Measures, NeighbourScorer
from peerdrift.detectors.records.suspects import suspects
from peerdrift.sources.decoder import to_events

WARM_UP = 255  # records wait for the first generation, which is made from them
MOST_OUTLIERS = 128  # the latest labelled ones


class RecordDetector(Detector):
    """`assignments` holds the records that the last `update` or `flush` made ready to be scored.

    Everything changes at fixed counts of records, so the size of a batch never matters.
    """

    def __init__(
        self, scope: Scope, state: State | None = None, parameters: RecordParameters = DEFAULTS
    ) -> None:
        self._scope, self._parameters, state = scope, parameters, state or {}
        self._sensitivity = scope.settings.sensitivity * scope.settings.records.sensitivity
        self._profiles = EntityProfiles(scope.fields, parameters.profile_memory, state.get("profiles"))
        self._habits, stored = Habits(parameters, state.get("habits")), state.get("policy")
        self._policy = RetrainPolicy.from_state(stored, self._sensitivity, parameters) if stored else None
        self._arrived = [RecordSample.from_state(sample) for sample in state.get("arrived", ())]
        # The records assigned so far, and the records and the odd ones since the last review.
        self._assigned, self._unreviewed, self._odd = state.get("counts", (0, 0, 0))
        self._notices = [Alert.from_json(text) for text in state.get("notices", ())]
        self._labelled: dict[str, State] = dict(state.get("labelled", {}))  # true outliers, by their alert
        self._outliers = to_events(scope.fields, list(self._labelled.values()))
        self._retrain: bool = state.get("retrain", False)
        self.assignments: list[Assignment] = []

    @property
    def generation(self) -> Generation | None:
        """The one that scores the next record."""
        return self._policy.generation if self._policy else None

    def update(self, events: Events, window: Window | None = None) -> None:
        batch = RecordSample(events, self._profiles.advance(events), np.zeros(len(events)))
        self.assignments, start = [], 0
        while start < len(batch):
            stride = self._policy.stride if self._policy else WARM_UP
            piece = batch[start : start + stride - self._unreviewed]
            self._arrived.append(self._assign(self._policy, piece) if self._policy else piece)
            start += len(self._arrived[-1])
            self._unreviewed += len(self._arrived[-1])
            if self._unreviewed == stride or self._odd == self._parameters.ranked_flood:
                self._review()

    def flush(self) -> None:
        """At the end of a stream, assign the records that still wait for the end of the warm-up."""
        self.assignments = []
        if self._policy is None and self._unreviewed >= STRETCHES:
            self._review()
        elif self._policy is None and self._arrived:
            events = self._take_arrived().events
            self.assignments = [Assignment(events, None, None, [], self._next_ordinals(len(events)), True)]

    def peek(self, events: Events) -> Floats:
        """Each record's score if it came next, or 0 in the warm-up. Nothing is learned."""
        if self._policy is None:
            return np.zeros(len(events))
        generation, profiles = self._policy.generation, self._profiles.advance(events, learn=False)
        measures = generation.scorer.measure(events, profiles)
        for suspect in suspects(generation, events, measures, self._assigned, self._outliers):
            if suspect.is_excused(self._habits):
                measures.clear(suspect.row)
        return generation.score(events, measures)[0]

    def score(self, moment: Moment | None = None) -> Assessment:
        findings, columns, start = [], [RecordScores(np.empty(0), np.empty(0, bool))], 0
        for assignment in self.assignments:
            part = assess(self._scope, assignment)
            assert part.records
            findings += [found._replace(row=start + found.row) for found in part.findings]
            columns.append(part.records)
            start += len(assignment.events)
        return Assessment(findings, records=RecordScores(*map(np.concatenate, zip(*columns, strict=True))))

    def commit(self, assessment: Assessment) -> None:
        self.assignments = []

    def teach(self, alert: Alert, is_true: bool) -> None:
        """A true record alert becomes a labelled outlier. It trains the next generation."""
        if alert.type != AlertType.RECORD_OUTLIER or is_true == (alert.id in self._labelled):
            return
        if is_true:
            self._labelled[alert.id] = alert.evidence["record"]
        else:
            del self._labelled[alert.id]
        self._labelled = dict(list(self._labelled.items())[-MOST_OUTLIERS:])
        self._outliers, self._retrain = to_events(self._scope.fields, list(self._labelled.values())), True

    def state(self) -> State:
        return {
            "profiles": self._profiles.state(),
            "habits": self._habits.state(),
            "policy": self._policy and self._policy.state(),
            "arrived": [RecordSample.concat(self._arrived).state()] if self._arrived else [],
            "counts": [self._assigned, self._unreviewed, self._odd],
            "notices": [alert.to_json() for alert in self._notices],
            "labelled": dict(self._labelled),
            "retrain": self._retrain,
        }

    def _assign(self, policy: RetrainPolicy, piece: RecordSample, *, is_held: bool = False) -> RecordSample:
        """Returns the records with their sizes. They end early where a flood calls for a review."""
        generation = policy.generation
        measures = generation.scorer.measure(piece.events, piece.profiles)
        last = np.flatnonzero(measures.sizes > 1)[: self._parameters.ranked_flood - self._odd]
        self._odd += len(last)
        if self._odd == self._parameters.ranked_flood and not is_held:
            piece, measures = piece[: last[-1] + 1], measures.of(slice(last[-1] + 1))
        sample = replace(piece, sizes=measures.sizes)
        notices, self._notices = [(0, alert) for alert in self._notices], []
        notices += self._learn_habits(policy, sample, measures)
        ordinals = self._next_ordinals(len(piece))
        self.assignments.append(Assignment(piece.events, generation, measures, notices, ordinals, is_held))
        return replace(sample, events=sample.events.trimmed())

    def _learn_habits(
        self, policy: RetrainPolicy, sample: RecordSample, measures: Measures
    ) -> Iterator[tuple[int, Alert]]:
        """Excuse and count the odd records. Each that makes its kind normal gives a row and a notice."""
        habits, generation = self._habits, policy.generation
        for suspect in suspects(generation, sample.events, measures, self._assigned, self._outliers):
            row = suspect.row
            if suspect.is_excused(habits):
                measures.clear(row)
            if suspect.is_normal(habits):  # only then may it join the reference set
                sample.sizes[row] = min(sample.sizes[row], NORMAL)
            if kind := suspect.teach(habits, policy.reference.enough):
                yield row, notice("recurring", generation, sample[row : row + 1], kind.records, kind.since)

    def _review(self) -> None:
        arrived, fields, settings = self._take_arrived(), self._scope.fields, self._scope.settings
        if self._policy:
            self._notices = self._policy.review(arrived, self._outliers, retrain=self._retrain)
        else:
            reference = ReferenceSet(replace(arrived, events=arrived.events.trimmed()), self._parameters)
            scorer = NeighbourScorer(*reference.cleaned(), self._parameters)
            first = Generation.fit(
                fields, scorer, settings.records.detector, self._outliers, self._sensitivity
            )
            self._policy = RetrainPolicy(first, reference)
            self._assign(self._policy, arrived, is_held=True)
        self._odd, self._retrain = 0, False

    def _take_arrived(self) -> RecordSample:
        arrived, self._arrived, self._unreviewed = RecordSample.concat(self._arrived), [], 0
        return arrived

    def _next_ordinals(self, count: int) -> Ints:
        self._assigned += count
        return np.arange(self._assigned - count, self._assigned)
