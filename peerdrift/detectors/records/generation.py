"""A generation: one fixed state of the reference set, and all that is needed to score against it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.config.records import RecordSettings
from peerdrift.detectors.estimators.neighbours import Matrix
from peerdrift.detectors.records.plain import to_events
from peerdrift.detectors.records.ranking import Ranking
from peerdrift.detectors.records.scales import LARGEST
from peerdrift.detectors.records.yardstick import EVERYBODY, Yardstick
from peerdrift.events import Bools, Events, Floats, State, Texts

SIZE_WEIGHT = 10.0


class Scores(NamedTuple):
    scores: Floats
    flagged: Bools


@dataclass(frozen=True, eq=False)
class Generation:
    number: int
    fields: Fields
    yardstick: Yardstick
    ranking: Ranking

    @classmethod
    def fit(
        cls,
        fields: Fields,
        settings: RecordSettings,
        records: Events,
        habits: Matrix,
        outliers: Events,
        last: Self | None,
    ) -> Self:
        number = last.number + 1 if last else 1
        random = np.random.default_rng(number)
        order = random.permutation(len(records))
        # Where a record stood in its file or topic must not reach a generation, whose name is its content.
        reference = replace(
            records[order], row=np.zeros(len(order), np.int64), record_id=Texts.blank(len(order))
        )
        yardstick = Yardstick.fit(reference, habits[order], settings.sensitivity, random)
        features = (
            _features(yardstick, events, yardstick.categories.read(events).rarity)
            for events in (reference, outliers)
        )
        ranking = Ranking.fit(settings.detector, *features, last and last.ranking, random)
        return cls(number, fields, yardstick, ranking)

    def score(self, events: Events, context: Matrix) -> Scores:
        """Each record's result is the same to the last bit in any batch."""
        reading = self.yardstick.read(events, context)
        surprise = self.ranking.surprise(_features(self.yardstick, events, reading.values.rarity))
        return Scores(surprise + SIZE_WEIGHT * np.log2(1 + reading.sizes), reading.sizes > 1)

    def score_one(self, record: Mapping[str, Any]) -> float:
        """Score a record given as `{field: value}`. Its entity's habit is unknown here, so peers play no part."""
        width = len(self.yardstick.peers.centre) if self.yardstick.peers else 0
        habit = np.full((1, width), np.nan, np.float32)
        return float(self.score(to_events(self.fields, [record]), habit).scores[0])

    def state(self) -> State:
        return {
            "number": self.number,
            "fields": self.fields.model_dump(include={"entity", "attributes", "numbers"}),
            "yardstick": self.yardstick.state(),
            "ranking": self.ranking.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        fields = Fields(time="", **state["fields"])
        yardstick, ranking = Yardstick.from_state(state["yardstick"]), Ranking.from_state(state["ranking"])
        return cls(state["number"], fields, yardstick, ranking)


def _features(yardstick: Yardstick, events: Events, rarity: Floats) -> Floats:
    """What the detector sees. A missing number is taken from the nearest record, so that it adds no distance."""
    numbers = np.clip(events.numbers, -LARGEST, LARGEST)
    medians = yardstick.scales.medians
    numbers[:, np.isnan(medians)] = 0
    gaps = np.isnan(numbers)
    for row in np.flatnonzero(gaps.any(axis=1)):
        point = yardstick.scales.units(numbers[row])
        donor = yardstick.reference.numbers[yardstick.cohorts.nearest(point, EVERYBODY)[0]]
        numbers[row] = np.where(gaps[row], np.where(np.isnan(donor), medians, donor), numbers[row])
    columns = np.hstack([numbers, rarity])
    return columns if columns.shape[1] else np.zeros((len(events), 1))
