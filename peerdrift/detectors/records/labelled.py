"""The records that a user has labelled as true outliers."""

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.arrays import Floats, State
from peerdrift.core.findings import MUCH_WORSE
from peerdrift.detectors.records.causes import Blame
from peerdrift.detectors.records.cohorts import EVERYBODY
from peerdrift.detectors.records.scorer import NeighbourScorer
from peerdrift.sources.decoder import to_events

MOST_OUTLIERS = 128  # the latest


class LabelledOutliers:
    """They train the next generation, and their like never becomes a habit."""

    def __init__(self, fields: Fields, records: dict[str, State]) -> None:
        self._fields, self.records = fields, dict(records)  # by their alerts
        self.events = to_events(fields, list(records.values()))

    def update(self, alert: Alert, is_true: bool) -> bool:
        """Returns whether the label is news."""
        if alert.type != AlertType.RECORD_OUTLIER or is_true == (alert.id in self.records):
            return False
        if is_true:
            self.records[alert.id] = alert.evidence["record"]
        else:
            del self.records[alert.id]
        self.records = dict(list(self.records.items())[-MOST_OUTLIERS:])
        self.events = to_events(self._fields, list(self.records.values()))
        return True

    def has_like(self, scorer: NeighbourScorer, numbers: Floats, found: Blame) -> bool:
        if not self.records:
            return False
        if found.pair:
            pair = (scorer.categories.common[code] for code in found.pair)
            named = ((self.events.attributes[field], value) for field, value in pair)
            first, second = (set(column.owners[column.values == value]) for column, value in named)
            return not first.isdisjoint(second)
        column = int(np.abs(found.gaps).argmax())
        usual = scorer.usual(EVERYBODY, column)[1] or 0
        distance, labelled = float(numbers[column]) - usual, self.events.numbers[:, column]
        low, high = sorted([usual + distance / MUCH_WORSE, usual + distance * MUCH_WORSE])
        return bool(((low <= labelled) & (labelled <= high)).any())
