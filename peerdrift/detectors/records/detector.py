"""The record detector: the serial step that measures each record, learns, and assigns it to a generation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.events import Events, Floats, State
from peerdrift.core.findings import Assessment, RecordScores
from peerdrift.core.windows import Window
from peerdrift.detectors.contract import Detector, Moment, Scope
from peerdrift.detectors.estimators.neighbours import Matrix
from peerdrift.detectors.records.assessment import Assignment, assess
from peerdrift.detectors.records.generation import Generation
from peerdrift.detectors.records.habits import Habits
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.notices import notice
from peerdrift.detectors.records.parameters import DEFAULTS, RecordParameters
from peerdrift.detectors.records.profiles import EntityProfiles
from peerdrift.detectors.records.ranking import STRETCHES
from peerdrift.detectors.records.reference import ReferenceSet, first_scorer
from peerdrift.detectors.records.retraining import RetrainPolicy
from peerdrift.detectors.records.sample import NORMAL, RecordSample
from peerdrift.detectors.records.scorer import Measures
from peerdrift.detectors.records.suspects import suspects
from peerdrift.sources.decoder import to_events

WARM_UP = 255  # records wait for the first generation, which is made from them
MOST_OUTLIERS = 128  # the latest labelled ones
AT_ONCE = 8192  # records are measured, in the hope that no review among them changes the generation
MOST_PIECES = 64  # that wait for a review are kept apart; a piece of one record takes ten times its room

Notices = list[tuple[int, Alert]]


class RecordDetector(Detector):
    """`assignments` holds the records that the last `update` or `flush` made ready to be scored.

    Everything changes at fixed counts of records, so the size of a batch never matters.
    """

    def __init__(
        self, scope: Scope, state: State | None = None, parameters: RecordParameters = DEFAULTS
    ) -> None:
        self._scope, self._parameters, state = scope, parameters, state or {}
        self._sensitivity = scope.settings.sensitivity * scope.settings.records.sensitivity
        self.profiles = EntityProfiles(scope.fields, parameters.profile_memory, state.get("profiles"))
        self._habits, stored = Habits(parameters, state.get("habits")), state.get("policy")
        self._policy = RetrainPolicy.from_state(stored, self._sensitivity, parameters) if stored else None
        self._held = [Events.from_state(events) for events in state.get("held", ())]  # during the warm-up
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

    @property
    def until_review(self) -> int:
        """So many records can come before the generation may change."""
        return min(self._until_stride, self._parameters.ranked_flood - self._odd)

    def update(self, events: Events, window: Window | None = None, profiles: Matrix | None = None) -> None:
        """After the warm-up, a caller may have advanced the `profiles` itself."""
        self.assignments = []
        if self._policy is None:
            count = min(len(events), self._until_stride)
            self._held.append(events if count == len(events) else events[:count])
            self._unreviewed += count
            if self._unreviewed < WARM_UP:
                return
            self._end_warm_up()
            events = events[count:]
        records, start = HashedRecords.of(events), 0
        sample = RecordSample.of(
            events, records, self.profiles.advance(records) if profiles is None else profiles
        )
        while start < len(events):
            assert self._policy
            rows, generation = slice(start, start + AT_ONCE), self._policy.generation
            measures = generation.scorer.measure(records.part(rows), sample.profiles[rows])
            count, notices = self._learn(self._policy, replace(sample[rows], sizes=measures.sizes), measures)
            part = events if count == len(events) else events[start : start + count]
            self._assign(part, generation, measures.of(slice(count)), notices)
            start += count

    def flush(self) -> None:
        """At the end of a stream, assign the records that still wait for the end of the warm-up."""
        self.assignments = []
        if self._policy is None and self._unreviewed >= STRETCHES:
            self._end_warm_up()
        elif self._policy is None and self._unreviewed:
            self._assign(self._take_held(), None, None, [], is_held=True)

    def peek(self, events: Events) -> Floats:
        """Each record's score if it came next, or 0 in the warm-up. Nothing is learned."""
        if (generation := self.generation) is None:
            return np.zeros(len(events))
        records = HashedRecords.of(events)
        sample = RecordSample.of(events, records, self.profiles.advance(records, learn=False))
        measures = generation.scorer.measure(records, sample.profiles)
        sample.sizes = measures.sizes
        for suspect in suspects(generation, sample, measures.cohorts, self._assigned, self._outliers):
            if suspect.is_excused(self._habits):
                measures.clear(suspect.row)
        return generation.score(measures, events)[0]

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
            "profiles": self.profiles.state(),
            "habits": self._habits.state(),
            "policy": self._policy and self._policy.state(),
            "held": [Events.concat(self._held).state()] if self._held else [],
            "arrived": [RecordSample.concat(self._arrived).state()] if self._arrived else [],
            "counts": [self._assigned, self._unreviewed, self._odd],
            "notices": [alert.to_json() for alert in self._notices],
            "labelled": dict(self._labelled),
            "retrain": self._retrain,
        }

    @property
    def _until_stride(self) -> int:
        stride = self._policy.stride if self._policy else WARM_UP
        return max(stride - int(self._unreviewed), 1)  # a migrated state may hold more

    def _end_warm_up(self) -> None:
        events, fields, detector = (
            self._take_held(),
            self._scope.fields,
            self._scope.settings.records.detector,
        )
        records = HashedRecords.of(events)
        sample = RecordSample.of(events, records, self.profiles.begin(events))
        scorer = first_scorer(sample, records, self._parameters)
        first = Generation.fit(fields, scorer, detector, self._outliers, self._sensitivity)
        measures = scorer.measure(records, sample.profiles)
        reference = ReferenceSet(sample[measures.sizes <= 1], self._parameters)
        self._policy, self._retrain = RetrainPolicy(first, reference), False
        notices = list(self._learn_habits(self._policy, replace(sample, sizes=measures.sizes), measures, 0))
        self._assign(events, first, measures, notices, is_held=True)

    def _learn(self, policy: RetrainPolicy, sample: RecordSample, measures: Measures) -> tuple[int, Notices]:
        """Take in records until a review changes the generation that measured them, and count those."""
        generation, done, notices = policy.generation, 0, Notices()
        while done < len(sample) and policy.generation is generation:
            count, most_odd = min(self._until_stride, len(sample) - done), self._parameters.ranked_flood
            odd = (sample.sizes[done : done + count] > 1).nonzero()[0][: most_odd - self._odd]
            self._odd += len(odd)
            rows = slice(done, done + (int(odd[-1]) + 1 if self._odd == most_odd else count))
            piece, notices, self._notices = sample[rows], notices + [(done, a) for a in self._notices], []
            notices += self._learn_habits(policy, piece, measures.of(rows), done)
            self._arrived.append(piece)
            self._unreviewed, done = self._unreviewed + len(piece), rows.stop
            if self._unreviewed >= policy.stride or self._odd == most_odd:
                arrived, self._arrived = RecordSample.concat(self._arrived), []
                self._notices = policy.review(arrived, self._outliers, retrain=self._retrain)
                self._unreviewed, self._odd, self._retrain = 0, 0, False
            elif len(self._arrived) == MOST_PIECES:
                self._arrived = [RecordSample.concat(self._arrived)]
        return done, notices

    def _learn_habits(
        self, policy: RetrainPolicy, sample: RecordSample, measures: Measures, first: int
    ) -> Iterator[tuple[int, Alert]]:
        """Excuse and count the odd records. One that makes its kind normal gives a notice, with its row."""
        habits, generation = self._habits, policy.generation
        for suspect in suspects(generation, sample, measures.cohorts, self._assigned + first, self._outliers):
            row = suspect.row
            if suspect.is_excused(habits):
                measures.clear(row)
            if suspect.is_normal(habits):  # only then may it join the reference set
                sample.sizes[row] = min(sample.sizes[row], NORMAL)
            if kind := suspect.teach(habits, policy.reference.enough):
                yield (
                    first + row,
                    notice("recurring", generation, sample[row : row + 1], kind.records, kind.since),
                )

    def _take_held(self) -> Events:
        held, self._held, self._unreviewed = Events.concat(self._held).about(self._scope.fields), [], 0
        return held

    def _assign(
        self,
        events: Events,
        generation: Generation | None,
        measures: Measures | None,
        notices: Notices,
        *,
        is_held: bool = False,
    ) -> None:
        ordinals, self._assigned = self._assigned + np.arange(len(events)), self._assigned + len(events)
        self.assignments.append(Assignment(events, generation, measures, notices, ordinals, is_held))
