"""Alerts before the window closes."""

from dataclasses import replace

import numpy as np
import pytest

from peerdrift.core.windows import DAY, from_iso
from peerdrift.detectors.contract import Moment
from tests.detectors.drift.streams import Stream, judge, name, restored, window

STEP, DAY_OF_MOVE = DAY // 48, 4
DRIFTING = Stream(records=30, unevenness=0, moves={0: (DAY_OF_MOVE, 2, 1)})
TEAM = range(0, 200, 5)


def warmed(stream, **settings):
    detector = stream.detector(**settings)
    for index in range(DAY_OF_MOVE):
        judge(detector, stream.events(index), index)
    return detector


def looks(detector, events, batch=10**6, since=0):
    """Feed the window half an hour at a time. It gives the findings of the looks from number `since` on."""
    day, findings = window(DAY_OF_MOVE), []
    events = events[np.argsort(events.time)]
    for number, time in enumerate(range(day.start + STEP, day.end + 1, STEP)):
        part = events[(events.time >= time - STEP) & (events.time < time)]
        for start in range(0, len(part), batch):
            detector.update(part[start : start + batch], day)
        if number >= since and time < day.end:
            findings += detector.score(Moment(day, time, detector.peers())).findings
    return findings


def test_a_clear_drift_alerts_early_with_the_cause_that_it_has_at_the_close():
    detector, events = warmed(DRIFTING), DRIFTING.events(DAY_OF_MOVE)
    early = looks(detector, events)
    final = judge(detector, events[:0], DAY_OF_MOVE)
    assert {finding.alert.entity for finding in early} == {name(0)}
    assert from_iso(early[0].alert.time) < window(DAY_OF_MOVE).start + DAY / 2
    assert "39 peers stayed so far" in early[0].alert.summary
    assert early[0].causes == final.findings[0].causes
    assert early[0].alert.evidence["threshold"] > final.alerts[0].evidence["threshold"]
    unwatched = judge(warmed(DRIFTING), events[np.argsort(events.time)], DAY_OF_MOVE)
    assert final.scores.tolist() == unwatched.scores.tolist()


def test_batches_restarts_and_earlier_looks_leave_no_trace():
    events = DRIFTING.events(DAY_OF_MOVE)
    expected = looks(warmed(DRIFTING), events)
    assert 2 <= len(expected) <= 4
    assert looks(restored(warmed(DRIFTING), DRIFTING), events, batch=7, since=20) == [
        finding
        for finding in expected
        if from_iso(finding.alert.time) > window(DAY_OF_MOVE).start + 20 * STEP
    ]


@pytest.mark.parametrize("target", [1, 6])
@pytest.mark.parametrize("movers", [TEAM, TEAM[:12]])
def test_a_group_that_moves_does_not_alert_member_by_member(movers, target):
    """One mover comes to work long before the rest of its team."""
    stream = replace(DRIFTING, moves=dict.fromkeys(movers, (DAY_OF_MOVE, target, 1)))
    events = stream.events(DAY_OF_MOVE)
    is_late = np.isin(events.entities.firsts(), [name(entity) for entity in TEAM[1:]])
    assert looks(warmed(stream), events[~is_late | (events.time % DAY > DAY / 2)]) == []


@pytest.mark.parametrize("settings", [{"min_score": 1000}, {"rule": "paper"}])
def test_the_settings_hold_at_a_look(settings):
    assert looks(warmed(DRIFTING, **settings), DRIFTING.events(DAY_OF_MOVE)) == []
