"""A generation: one fixed state of the reference set, and all that is needed to score against it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Floats, State
from peerdrift.core.events import Events
from peerdrift.detectors.records.cohorts import EVERYBODY
from peerdrift.detectors.records.explanation import Explainer
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.parameters import DEFAULTS, RecordParameters
from peerdrift.detectors.records.ranking import Ranking
from peerdrift.detectors.records.sample import RecordSample
from peerdrift.detectors.records.scorer import Measures, NeighbourScorer
from peerdrift.sources.decoder import to_events

# The scale of scores: at the limit, for each doubling past it, and for a typical record of a long flood.
AT_THE_LIMIT, PER_DOUBLING, IN_A_FLOOD = 8.0, 3.0, 2.5
TINY = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True, eq=False)
class Generation:
    """Only the reference records and the trained ranking are stored. The scorer follows from them."""

    number: int
    fields: Fields
    scorer: NeighbourScorer
    ranking: Ranking
    sensitivity: float
    flood: Self | None = None  # made from the records of a long flood, to tell its odd ones from the rest

    @classmethod
    def fit(
        cls, fields: Fields, scorer: NeighbourScorer, detector: str, outliers: Events, sensitivity: float
    ) -> Self:
        """The first generation. `outliers` are labelled ones."""
        return cls(1, fields, scorer, Ranking.fit(detector, scorer, outliers, None, 1), sensitivity)

    def next(self, recent: RecordSample, earlier: RecordSample, outliers: Events) -> Self:
        """Training goes on from this generation's network."""
        scorer, number = NeighbourScorer(recent, earlier, self.scorer.parameters), self.number + 1
        ranking = Ranking.fit(self.ranking.detector, scorer, outliers, self.ranking, number)
        return type(self)(number, self.fields, scorer, ranking, self.sensitivity)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.fields, self.scorer)

    @cached_property
    def least_suspect(self) -> float:
        """A record of a larger size may be flagged, or counts towards a habit."""
        return min(1, 1 / self.sensitivity)

    def score(self, measures: Measures, events: Events | None = None) -> tuple[Floats, Floats]:
        """Each record's score, and its size as a multiple of the limit. The batch changes no bit of them.

        Given the `events` too, it ranks the flagged records of a long flood against each other.
        """
        by_model, sizes = self.ranking.score(measures.features), measures.sizes
        scores = AT_THE_LIMIT * np.tanh(self.ranking.surprises(by_model) / AT_THE_LIMIT)
        # The detector ranks records among everybody's. Sizes add what it cannot see, and put flags on top.
        if not len(rows := sizes.nonzero()[0]):
            return scores, sizes
        # Among everybody, a record must cross the plain margin and then the detector's, so the two add up.
        overall, by_detector = measures.overall[rows], np.maximum(self.ranking.sizes(by_model[rows]), TINY)
        far = self.sensitivity * np.maximum(overall / (1 + overall / by_detector), measures.specific[rows])
        within = np.maximum(scores[rows], AT_THE_LIMIT * np.sqrt(far) * (measures.cohorts[rows] != EVERYBODY))
        beyond = AT_THE_LIMIT + PER_DOUBLING * np.log2(np.maximum(far, 1))
        scores[rows], sizes[rows] = np.where(far > 1, beyond, within), far
        if self.flood and events is not None and len(rows := rows[far > 1]):
            ranking, reading = self.flood.ranking, self.flood.scorer.read(HashedRecords.of(events[rows]))
            surprises = ranking.surprises(ranking.score(reading.features))
            scores[rows] = np.minimum(scores[rows], IN_A_FLOOD + surprises)
        return scores, sizes

    def score_one(self, record: Mapping[str, Any]) -> float:
        """Score `{field: value}`. Its entity's past is not known here, so peers and habits play no part."""
        events = to_events(self.fields, [record])
        unknown = np.full((1, self.scorer.recent.profiles.shape[1]), np.nan, np.float32)
        return float(self.score(self.scorer.measure(HashedRecords.of(events), unknown), events)[0][0])

    def state(self) -> State:
        return {
            "number": self.number,
            "fields": self.fields.model_dump(include={"entity", "attributes", "numbers"}),
            "samples": [self.scorer.recent.state(), self.scorer.reference[len(self.scorer.recent) :].state()],
            "ranking": self.ranking.state(),
            "sensitivity": self.sensitivity,
            "flood": self.flood and self.flood.state(),
        }

    @classmethod
    def from_state(cls, state: State, parameters: RecordParameters = DEFAULTS) -> Self:
        recent, earlier = map(RecordSample.from_state, state["samples"])
        scorer = NeighbourScorer(recent, earlier, parameters)
        stored, number, fields = state["ranking"], state["number"], Fields(time="", **state["fields"])
        if "model" in stored:
            ranking = Ranking.from_state(stored)
        else:  # a migration left only the detector's name
            ranking = Ranking.fit(stored["detector"], scorer, to_events(fields, []), None, number)
        flood = state["flood"] and cls.from_state(state["flood"], parameters)
        return cls(number, fields, scorer, ranking, state["sensitivity"], flood)
