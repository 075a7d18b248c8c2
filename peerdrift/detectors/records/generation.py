"""A generation: one fixed state of the reference set, and all that is needed to score against it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events, Floats, State
from peerdrift.detectors.records.cohorts import EVERYBODY
from peerdrift.detectors.records.explanation import Explainer
from peerdrift.detectors.records.parameters import DEFAULTS, RecordParameters
from peerdrift.detectors.records.ranking import Ranking
from peerdrift.detectors.records.sample import RecordSample
from peerdrift.detectors.records.scorer import Measures, NeighbourScorer
from peerdrift.sources.decoder import to_events

# The scale of scores: at the limit, for each doubling past it, and for a typical record of a long flood.
AT_THE_LIMIT, PER_DOUBLING, IN_A_FLOOD = 8.0, 3.0, 2.5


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

    def score(self, events: Events, measures: Measures) -> tuple[Floats, Floats]:
        """Each record's score, and its size as a multiple of the limit. The batch changes no bit of them."""
        surprise, by_detector = self.ranking.judge(measures.features, self.scorer.parameters)
        # Among everybody, a record must cross the plain margin and then the detector's, so the two add up.
        overall = measures.overall / (
            1 + measures.overall / np.maximum(by_detector, np.finfo(np.float32).tiny)
        )
        sizes = self.sensitivity * np.maximum(overall, measures.specific)
        # The detector ranks records among everybody's. Sizes add what it cannot see, and put flags on top.
        in_cohort = np.sqrt(sizes) * (measures.cohorts != EVERYBODY)
        within = AT_THE_LIMIT * np.maximum(np.tanh(surprise / AT_THE_LIMIT), in_cohort)
        flagged = sizes > 1
        scores = np.where(flagged, AT_THE_LIMIT + PER_DOUBLING * np.log2(np.maximum(sizes, 1)), within)
        if self.flood and flagged.any():
            features = self.flood.scorer.features(events[flagged])
            surprise, _ = self.flood.ranking.judge(features, self.scorer.parameters)
            scores[flagged] = np.minimum(scores[flagged], IN_A_FLOOD + surprise)
        return scores, sizes

    def score_one(self, record: Mapping[str, Any]) -> float:
        """Score `{field: value}`. Its entity's past is not known here, so peers and habits play no part."""
        events = to_events(self.fields, [record])
        return float(self.score(events, self.scorer.measure(events, np.empty((1, 0), np.float32)))[0][0])

    def state(self) -> State:
        return {
            "number": self.number,
            "fields": self.fields.model_dump(include={"entity", "attributes", "numbers"}),
            "samples": [self.scorer.recent.state(), self.scorer.earlier.state()],
            "ranking": self.ranking.state(),
            "sensitivity": self.sensitivity,
            "flood": self.flood and self.flood.state(),
        }

    @classmethod
    def from_state(cls, state: State, parameters: RecordParameters = DEFAULTS) -> Self:
        recent, earlier = map(RecordSample.from_state, state["samples"])
        scorer = NeighbourScorer(recent, earlier, parameters)
        stored, number = state["ranking"], state["number"]
        if "model" in stored:
            ranking = Ranking.from_state(stored)
        else:  # a migration left only the detector's name
            ranking = Ranking.fit(stored["detector"], scorer, recent.events[:0], None, number)
        flood = state["flood"] and cls.from_state(state["flood"], parameters)
        return cls(number, Fields(time="", **state["fields"]), scorer, ranking, state["sensitivity"], flood)
