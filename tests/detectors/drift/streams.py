"""Seeded streams whose groups and moves are known."""

from dataclasses import dataclass, field, fields
from types import SimpleNamespace

import numpy as np

from peerdrift.config.entities import EntitySettings
from peerdrift.config.fields import Fields
from peerdrift.config.settings import Settings
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.core.windows import DAY, Window
from peerdrift.detectors.contract import Moment, Scope
from peerdrift.detectors.drift.coded_window import CodedWindow
from peerdrift.detectors.drift.detector import DriftDetector
from peerdrift.detectors.drift.model import DriftModel
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.shards import WHOLE
from peerdrift.state.codec import decode, encode

VALUES_PER_GROUP = 16
COMMON_VALUES = 20
ACTIONS = 8


def window(index):
    return Window(index * DAY, (index + 1) * DAY)


def name(entity):
    return f"u{entity:06}"


def column(prefix, codes):
    used, picks = np.unique(codes, return_inverse=True)
    return Texts(np.arange(len(codes) + 1), np.array([f"{prefix}{code}" for code in used], object), picks)


@dataclass
class Stream:
    """Entity e is in group e % groups. Each group has its own resources, mix of actions and typical numbers.

    `moves` maps an entity to (window, group, share): from that window on, that share of its records are as
    in that group. Groups past the last one have no members of their own.
    """

    entities: int = 200
    groups: int = 5
    windows: int = 8
    records: float = 10  # for each entity and window
    unevenness: float = 0.5  # the deviation of an entity's log activity
    habits: float = 0.3  # the share of records on an entity's own three favourite resources
    strays: float = 0.02  # the share of records on any resource at all
    attributes: tuple[str, ...] = ("action", "resource")
    numbers: tuple[str, ...] = ()  # those named `noise…` are alike in all groups
    moves: dict = field(default_factory=dict)
    seed: int = 0

    @property
    def fields(self):
        return Fields(time="ts", entity="user", attributes=self.attributes, numbers=self.numbers)

    def events(self, index):
        lasting, random = np.random.default_rng(self.seed), np.random.default_rng([self.seed, 1, index])
        activity = self.records * lasting.lognormal(0, self.unevenness, self.entities)
        owners = np.repeat(np.arange(self.entities), random.poisson(activity))
        groups = self._groups(owners, index, random)
        rows = len(owners)

        popularity = 1 / np.arange(1, VALUES_PER_GROUP + 1) ** 0.7
        popularity /= popularity.sum()
        favourites = lasting.choice(VALUES_PER_GROUP, (self.entities, 3), p=popularity)
        picks = random.choice(VALUES_PER_GROUP, rows, p=popularity)
        picks = np.where(
            random.random(rows) < self.habits, favourites[owners, random.integers(3, size=rows)], picks
        )
        resources = COMMON_VALUES + groups * VALUES_PER_GROUP + picks
        anywhere = random.integers(COMMON_VALUES + self.groups * VALUES_PER_GROUP, size=rows)
        resources = np.where(random.random(rows) < 0.2, random.integers(COMMON_VALUES, size=rows), resources)
        resources = np.where(random.random(rows) < self.strays, anywhere, resources)

        mixes = lasting.dirichlet(np.full(ACTIONS, 0.7), self.groups + 5).cumsum(axis=1)
        codes = {
            "resource": resources,
            "action": (mixes[groups] < random.random((rows, 1))).sum(axis=1),
            "request": index * 10**8 + np.arange(rows),
            "session": (index * self.entities + owners) * 2 + random.integers(2, size=rows),
            "device": owners,
            "site": np.zeros(rows, int),
        }
        levels = lasting.normal(0, 2, (self.groups + 5, len(self.numbers)))
        levels *= [not number.startswith("noise") for number in self.numbers]
        return Events.unnamed(
            index * DAY + random.integers(DAY, size=rows),
            np.arange(rows),
            Texts.blank(rows),
            Texts.from_codes(
                np.ones(rows, int), np.array([name(e) for e in range(self.entities)], object), owners
            ),
            tuple(column(attribute[:3], codes[attribute]) for attribute in self.attributes),
            random.lognormal(levels[groups], 0.5),
        ).about(self.fields)

    def _groups(self, owners, index, random):
        homes = np.arange(self.entities) % self.groups
        targets, shares = homes.copy(), np.zeros(self.entities)
        for entity, (onset, group, share) in self.moves.items():
            if index >= onset:
                targets[entity], shares[entity] = group, share
        return np.where(random.random(len(owners)) < shares[owners], targets[owners], homes[owners])

    def detector(self, **settings):
        return DriftDetector(scope_of(self.fields, **settings))

    def verdicts(self, away=None, **settings):
        """`away` maps an entity to the windows in which it has no records."""
        detector, verdicts = self.detector(**settings), []
        for index in range(self.windows):
            events = self.events(index)
            absent = [name(entity) for entity, windows in (away or {}).items() if index in windows]
            verdicts.append(judge(detector, events[~np.isin(events.entities.firsts(), absent)], index))
        return verdicts


def scope_of(fields, sensitivity=1, shard=WHOLE, **settings):
    named = Fields(time="ts", attributes=("any",))  # a scope's own fields may leave nothing to judge by
    return Scope(
        fields, Settings(fields=named, sensitivity=sensitivity, entities=EntitySettings(**settings)), shard
    )


def restored(detector, stream, **settings):
    return DriftDetector(scope_of(stream.fields, **settings), decode(encode(detector.state())))


def judge(detector, events, index):
    """Close a window. The result has the verdict's fields, and the findings, alerts and risks."""
    detector.update(events, window(index))
    found = detector.score(Moment(window(index), window(index).end, detector.peers()))
    detector.commit(found)
    verdict = {part.name: getattr(found.verdict, part.name) for part in fields(found.verdict)}
    alerts = [finding.alert for finding in found.findings]
    return SimpleNamespace(**verdict, findings=found.findings, alerts=alerts, risks=found.risks)


def read(fields, batches, state=None):
    """The model, and the usage of a whole window."""
    model = DriftModel.of(scope_of(fields), DriftParameters(), state)
    events = CodedWindow(model.table, model.dictionary)
    for batch in batches:
        events.add(batch)
    return model, model.read(events, events.census(WHOLE, 0), is_whole=True)


def records_of(usage):
    """For each entity, the values of each of its records."""
    tree, values = usage.tree, np.append(usage.dictionary.values[: usage.tree.known], usage.tree.unknown)
    records = [set(values[codes]) for codes in np.split(tree.holdings.targets, tree.holdings.starts[1:-1])]
    owned = np.split(tree.owners.targets, tree.owners.starts[1:-1])
    return {
        entity: [records[each] for each in sorted(own)]
        for entity, own in zip(usage.past.names, owned, strict=False)
    }


def row_of(verdict, entity):
    return verdict.entities.tolist().index(name(entity))


def alerts_of(verdicts, kind):
    return [alert for verdict in verdicts for alert in verdict.alerts if alert.type == kind]
