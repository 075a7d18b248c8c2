"""The record detector: the serial step that measures each record, learns, and assigns it to a generation."""

from dataclasses import replace

import numpy as np

from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import Floats, State
from peerdrift.core.events import Events
from peerdrift.core.findings import Assessment, RecordScores
from peerdrift.core.windows import Window
from peerdrift.detectors.contract import Detector, Moment, Scope
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.records.arrivals import Arrivals
from peerdrift.detectors.records.assessment import Assignment, assess
from peerdrift.detectors.records.generation import Generation
from peerdrift.detectors.records.habits import Habits
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.labelled import LabelledOutliers
from peerdrift.detectors.records.notices import notice
from peerdrift.detectors.records.parameters import DEFAULTS, RecordParameters
from peerdrift.detectors.records.profiles import EntityProfiles
from peerdrift.detectors.records.ranking import STRETCHES
from peerdrift.detectors.records.reference import ReferenceSet, first_scorer
from peerdrift.detectors.records.retraining import RetrainPolicy
from peerdrift.detectors.records.sample import NORMAL, RecordSample
from peerdrift.detectors.records.scorer import Measures
from peerdrift.detectors.records.suspects import suspects

WARM_UP = 255  # records wait for the first generation, which is made from them
AT_ONCE = 8192  # records are measured, in the hope that no review among them changes the generation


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
        self._arrivals = Arrivals(parameters.ranked_flood, state.get("arrivals"))
        self._assigned: int = state.get("assigned", 0)
        self._notices = [Alert.from_json(text) for text in state.get("notices", ())]  # for the next record
        self._outliers = LabelledOutliers(scope.fields, state.get("labelled", {}))
        self._retrain: bool = state.get("retrain", False)
        self.assignments: list[Assignment] = []

    @property
    def generation(self) -> Generation | None:
        """The one that scores the next record."""
        return self._policy.generation if self._policy else None

    @property
    def until_review(self) -> int:
        """So many records can come before the generation may change."""
        if self._policy is None:
            return max(WARM_UP - sum(map(len, self._held)), 1)
        return self._arrivals.least_until_due(self._policy.stride)

    def update(self, events: Events, window: Window | None = None, profiles: Matrix | None = None) -> None:
        """After the warm-up, a caller may have advanced the `profiles` itself."""
        self.assignments = []
        if self._policy is None:
            if len(events) < (wanted := self.until_review):
                self._held.append(events)
                return
            self._held.append(events[:wanted])
            self._policy, events = self._end_warm_up(), events[wanted:]
        records, start = HashedRecords.of(events), 0
        profiles = self.profiles.advance(records) if profiles is None else profiles
        sample = RecordSample.of(events, records, profiles)
        while start < len(events):
            rows, generation = slice(start, start + AT_ONCE), self._policy.generation
            measures = generation.scorer.measure(records.part(rows), profiles[rows])
            assignment = self._assignment(events[rows], generation, measures)
            count = self._learn(self._policy, assignment, replace(sample[rows], sizes=measures.sizes))
            self._hand_over(assignment if count == len(assignment.events) else assignment.part(slice(count)))
            start += count

    def flush(self) -> None:
        """At the end of a stream, assign the records that still wait for the end of the warm-up."""
        self.assignments = []
        if (waiting := sum(map(len, self._held))) >= STRETCHES:
            self._policy = self._end_warm_up()
        elif waiting:
            self._hand_over(self._assignment(self._take_held(), None, None)._replace(is_held=True))

    def peek(self, events: Events) -> Floats:
        """Each record's score if it came next, or 0 in the warm-up. Nothing is learned."""
        if (generation := self.generation) is None:
            return np.zeros(len(events))
        records = HashedRecords.of(events)
        profiles = self.profiles.advance(records, learn=False)
        measures = generation.scorer.measure(records, profiles)
        sample = replace(RecordSample.of(events, records, profiles), sizes=measures.sizes)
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
        """Learn from a true label, or unlearn it once it is false or cleared."""
        self._retrain |= self._outliers.update(alert, is_true)

    def state(self) -> State:
        return {
            "profiles": self.profiles.state(),
            "habits": self._habits.state(),
            "policy": self._policy and self._policy.state(),
            "held": [Events.concat(self._held).state()] if self._held else [],
            "arrivals": self._arrivals.state(),
            "assigned": self._assigned,
            "notices": [alert.to_json() for alert in self._notices],
            "labelled": dict(self._outliers.records),
            "retrain": self._retrain,
        }

    def _end_warm_up(self) -> RetrainPolicy:
        events, detector = self._take_held(), self._scope.settings.records.detector
        records, self._retrain = HashedRecords.of(events), False
        sample = RecordSample.of(events, records, self.profiles.begin(events))
        scorer = first_scorer(sample, records, self._parameters)
        first = Generation.fit(self._scope.fields, scorer, detector, self._outliers.events, self._sensitivity)
        measures = scorer.measure(records, sample.profiles)
        policy = RetrainPolicy(first, ReferenceSet(sample[measures.sizes <= 1], self._parameters))
        assignment = self._assignment(events, first, measures)._replace(is_held=True)
        self._learn_habits(policy, assignment, replace(sample, sizes=measures.sizes), 0)
        self._hand_over(assignment)
        return policy

    def _learn(self, policy: RetrainPolicy, assignment: Assignment, sample: RecordSample) -> int:
        """Take in records until a review changes the generation that measured them, and count those."""
        done = 0
        while done < len(sample) and policy.generation is assignment.generation:
            piece = sample[done : done + self._arrivals.count_in(sample.sizes[done:], policy.stride)]
            assignment.notices.extend((done, alert) for alert in self._notices)
            self._learn_habits(policy, assignment, piece, done)
            self._notices, done = [], done + len(piece)
            if arrived := self._arrivals.add(piece, policy.stride):
                self._notices = policy.review(arrived, self._outliers.events, retrain=self._retrain)
                self._retrain = False
        return done

    def _learn_habits(
        self, policy: RetrainPolicy, assignment: Assignment, piece: RecordSample, first: int
    ) -> None:
        """Excuse and count the odd records of a piece, which begins at the assignment's row `first`."""
        habits, generation, measures = self._habits, policy.generation, assignment.measures
        assert measures
        cohorts, ordinal = measures.cohorts[first:], self._assigned + first
        for suspect in suspects(generation, piece, cohorts, ordinal, self._outliers):
            row = suspect.row
            if suspect.is_excused(habits):
                measures.clear(first + row)
                if piece.sizes[row] * self._sensitivity > 1 and suspect.is_new_occasion(habits):
                    assignment.excused.append(first + row)
            if suspect.is_normal(habits):  # only then may it join the reference set
                piece.sizes[row] = min(piece.sizes[row], NORMAL)
            if kind := suspect.teach(habits, policy.reference.enough, policy.gap):
                alert = notice("recurring", generation, piece[row : row + 1], kind.records, kind.since)
                assignment.notices.append((first + row, alert))

    def _take_held(self) -> Events:
        held, self._held = Events.concat(self._held).about(self._scope.fields), []
        return held

    def _assignment(
        self, events: Events, generation: Generation | None, measures: Measures | None
    ) -> Assignment:
        return Assignment(events, generation, measures, self._assigned + np.arange(len(events)), [], [])

    def _hand_over(self, assignment: Assignment) -> None:
        self.assignments.append(assignment)
        self._assigned += len(assignment.events)
