"""Generated streams, and a driver that runs the record detector and its alerting as the dataflow does."""

from dataclasses import dataclass, field

import numpy as np

from peerdrift.alerting.alerter import Alerter
from peerdrift.config.fields import Fields
from peerdrift.config.settings import Settings
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.core.windows import SECOND
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.records.detector import RecordDetector
from peerdrift.state.codec import decode, encode


def gaussian(count, columns=3, seed=0):
    return np.random.default_rng(seed).normal(size=(count, columns))


def users(count, among=200):
    return np.random.default_rng(1).integers(among, size=count)


def texts(cells):
    return Texts.from_cells(
        [cell if isinstance(cell, list) else [str(cell)] * (cell is not None) for cell in cells]
    )


def stream(numbers, users=None, spacing=SECOND, **attributes):
    """The numbers are named x0, x1 and so on."""
    count, width = numbers.shape
    fields = Fields(
        time="ts",
        entity="" if users is None else "user",
        attributes=tuple(attributes),
        numbers=tuple(f"x{column}" for column in range(width)),
    )
    entities = Texts.blank(count) if users is None else texts(users)
    columns = tuple(map(texts, attributes.values()))
    rows = np.arange(count)
    events = Events.unnamed(rows * spacing, rows, Texts.blank(count), entities, columns, numbers)
    return fields, events.about(fields)


@dataclass
class Run:
    fields: Fields
    settings: dict = field(default_factory=dict)

    def __post_init__(self):
        self.detector = RecordDetector(self.scope)
        self._alerter = Alerter(self.scope.settings.windows, [])
        self.scores, self.flagged = np.empty(0), np.empty(0, bool)
        self.findings, self.alerts, self.notices = {}, {}, {}  # by the record's place in the stream

    @property
    def scope(self):
        return Scope.of(Settings(fields=self.fields, window={"size": "1h"}, **self.settings))

    @property
    def flags(self):
        return np.flatnonzero(self.flagged).tolist()

    def feed(self, events, batch=4096):
        for start in range(0, len(events), batch):
            self.detector.update(events[start : start + batch])
            self._score()
        return self

    def flush(self):
        self.detector.flush()
        self._score()
        return self

    def saved(self):
        return encode(self.detector.state())

    def restart(self):
        self.detector = RecordDetector(self.scope, decode(self.saved()))

    def _score(self):
        first, assessment = len(self.scores), self.detector.score()
        for finding in assessment.findings:
            place = first + finding.row
            if not finding.causes:
                self.notices[place] = finding.alert
                continue
            self.findings[place] = finding
            for raised in self._alerter.consider(finding._replace(row=place)):
                self.alerts[place] = raised.alert
        self.scores = np.append(self.scores, assessment.records.scores)
        self.flagged = np.append(self.flagged, assessment.records.flagged)
        self.detector.commit(assessment)


def run(numbers, users=None, spacing=SECOND, settings=None, **attributes):
    fields, events = stream(numbers, users, spacing, **attributes)
    return Run(fields, settings or {}).feed(events).flush()


def eventful_stream(count):
    """Peers, lists, gaps, outliers, a habit, a burst, a lasting change and its end."""
    random = np.random.default_rng(0)
    users = random.integers(60, size=count)
    numbers = gaussian(count) + np.outer(users % 3, [8, 0, 0])
    numbers[:, 2] = np.exp(numbers[:, 2])
    numbers[random.random(numbers.shape) < 0.02] = np.nan
    numbers[1000::700, 1] = 25
    users[1000::1400] = 5
    numbers[2000:2100, 1] -= 30
    numbers[count - 3500 : count - 1500, 1] += 40
    tags = [[f"t{tag}" for tag in range(random.integers(3))] for _ in users]
    return stream(numbers, [user if user else None for user in users], team=users % 3, tags=tags)
