"""Small generated streams, and a driver that treats the detector as the dataflow does."""

from dataclasses import replace
from itertools import groupby
from random import Random
from typing import NamedTuple

import numpy as np

from peerdrift.config.settings import Settings
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.core.windows import DAY, SECOND, from_iso
from peerdrift.detectors.activity.detector import DEFAULTS, ActivityDetector
from peerdrift.detectors.contract import Moment, Scope
from peerdrift.sources.decoder import to_events

MINUTE, HOUR = 60 * SECOND, 3600 * SECOND
MONDAY = from_iso("2026-03-02")
TEAMS = ("red", "green", "blue")
OFFICE = {"entity": "user", "attributes": ["action", "host"], "numbers": ["bytes"]}
SENSORS = {"entity": "user", "numbers": ["reading"]}


def at(day, hour=0.0):
    return MONDAY + day * DAY + int(hour * HOUR)


def work(random, user, time, **changes):
    """A user's team is the start of the name. Only the red team uses `sudo`."""
    team = changes.pop("like", user.split("-")[0])
    actions = ["read", "write", "fail", "sudo"]
    return {
        "ts": time,
        "user": user,
        "team": user.split("-")[0],
        "action": random.choices(actions, [60, 30, 2, 10 * (team == "red")])[0],
        "host": f"{team}{random.choices(range(6), [8, 5, 3, 2, 1, 1])[0]}",
        "bytes": round(random.lognormvariate(10, 0.8)),
    } | changes


def office(days, seed=0, each=20):
    """Three teams, at work from about 9 to 17 on weekdays. One user in ten comes in on a weekend day."""
    random = Random(seed)
    return [
        work(random, f"{team}-{number}", at(day, random.uniform(9, 17)))
        for day in range(days)
        for team in TEAMS
        for number in range(each)
        if day % 7 < 5 or random.random() < 0.1
        for _ in range(round(random.lognormvariate(2.6, 0.3)))
    ]


def untidy(days, seed):
    """With lists, missing and extreme values, several entities or none, late records and incidents."""
    random, records = Random(seed), office(days, seed, each=6)
    records += [work(random, "red-1", at(day, 12) + step * SECOND) for day in (4, 8) for step in range(150)]
    for record in random.sample(records, len(records) // 8):
        record |= random.choice(
            [
                {"user": None},
                {"user": [record["user"], "blue-2"]},
                {"host": None, "bytes": None},
                {"host": ["red0", f"é{random.random()}"]},
                {"bytes": random.choice([0, -5, 1e-300, 1.7e308, -1.7e308])},
                {"place": record["ts"] + 3 * HOUR},
            ]
        )
    return records


def sensors(hours, reading, seed=0, count=12):
    """Each reports every ten minutes. `reading` gets the generator, the sensor's number and the hour."""
    random = Random(seed)
    return [
        {"ts": at(0, step / 6) + number, "user": f"s-{number}", "reading": reading(random, number, step / 6)}
        for step in range(6 * hours)
        for number in range(count)
    ]


NAMES = {}  # of the entities that `events_of` has met, by their keys


def by_team(keys):
    teams = (NAMES[key].split("-")[0] for key in keys.tolist())
    return np.array([TEAMS.index(team) if team in TEAMS else NO_GROUP for team in teams], np.int64)


def scope_of(fields=OFFICE, window="1d", **settings):
    table = {"fields": {"time": "ts", **fields}, "window": {"size": window}, **settings}
    return Scope.of(Settings.model_validate(table))


def events_of(scope, records):
    events = to_events(scope.fields, records)
    NAMES.update(zip(events.entities.keys.tolist(), events.entities.names, strict=True))
    return replace(events, time=np.array([record["ts"] for record in records], np.int64))


def windows_of(scope, records):
    """In order of time, but for records that have a `place` to arrive at."""
    records = sorted(records, key=lambda record: record.get("place", record["ts"]))
    around = scope.settings.windows.around
    return [
        (window, events_of(scope, list(own))) for window, own in groupby(records, lambda r: around(r["ts"]))
    ]


class Run(NamedTuple):
    detector: ActivityDetector
    findings: list
    closes: list  # the assessment of each window

    @property
    def entities(self):
        return {finding.alert.entity for finding in self.findings}

    def about(self, entity):
        return [finding for finding in self.findings if finding.alert.entity == entity]


def run(records, scope=None, *, looks=1, batch=10**9, peers=by_team, state=None, parameters=DEFAULTS):
    scope = scope or scope_of()
    result = Run(ActivityDetector(scope, state, parameters), [], [])
    for window, events in windows_of(scope, records):
        start = 0
        for look in range(1, looks + 1):
            time = window.start + (window.end - window.start) * look // looks
            end = int((np.maximum.accumulate(events.time) < time).sum())
            for first in range(start, end, batch):
                own = scope.shard.view(events[first : min(first + batch, end)])
                if len(own.entities.codes) or scope.shard.count == 1:
                    result.detector.update(own, window)
            assessment, start = result.detector.score(Moment(window, time, peers)), end
            result.findings.extend(assessment.findings)
        result.detector.commit(assessment)
        result.closes.append(assessment)
    return result
