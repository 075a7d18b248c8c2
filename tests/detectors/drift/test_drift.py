from dataclasses import replace

import numpy as np
import pytest

from peerdrift.core.alerts import AlertType
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift import outcome as why
from tests.detectors.drift.streams import (
    COMMON_VALUES,
    VALUES_PER_GROUP,
    Stream,
    alerts_of,
    column,
    judge,
    name,
    row_of,
    window,
)

DRIFTED = AlertType.ENTITY_DRIFTED


def drifters(verdicts):
    return sorted(alert.entity for alert in alerts_of(verdicts, DRIFTED))


def team_of(label):
    return (int(label.removeprefix("resource=res")) - COMMON_VALUES) // VALUES_PER_GROUP


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"entities": 20, "groups": 2},
        {"groups": 1, "habits": 0.5},
        {"entities": 800, "groups": 1, "habits": 0.1, "records": 3, "seed": 1},
        {"entities": 30, "groups": 3, "records": 300},
        {"numbers": ("bytes", "noise"), "strays": 0.2},
    ],
)
def test_steady_data_is_silent(shape):
    assert [alert.summary for verdict in Stream(**shape).verdicts() for alert in verdict.alerts] == []


def test_one_drift_is_one_alert_that_explains_itself():
    verdicts = Stream(windows=12, unevenness=0, moves={0: (4, 2, 1)}).verdicts()
    [alert] = [alert for verdict in verdicts for alert in verdict.alerts]
    verdict, evidence = verdicts[4], alert.evidence
    home, target = (verdict.groups[row_of(verdict, entity)] for entity in (5, 2))

    assert (alert.entity, alert.time) == (name(0), "1970-01-06T00:00:00Z")
    assert (evidence["left"]["id"], evidence["joined"]["id"]) == (home, target)
    assert (verdict.former[0], verdict.groups[0], verdict.reasons[0]) == (home, target, "")
    assert evidence["peers"] == {"stayed": 39, "moved_the_same_way": 0, "moved_elsewhere": 0}
    assert evidence["records"] == verdict.records[0]
    gained = [item["value"] for item in evidence["values_gained"] if item["value"].startswith("resource")]
    lost = [value for value in evidence["values_lost"] if value.startswith("resource")]
    assert (team_of(gained[0]), team_of(lost[0])) == (2, 0)
    assert evidence["values"][0]["now"] > 3 * evidence["values"][0]["before"]
    assert alert.summary.startswith(f"{name(0)} left group {home} (")
    assert f"39 peers stayed) for group {target} (" in alert.summary


def test_a_second_move_is_counted():
    stream = Stream(windows=11, unevenness=0, moves={0: (3, 2, 1)})
    later, detector = replace(stream, moves={0: (8, 3, 1)}), stream.detector()
    verdicts = [judge(detector, (stream if i < 8 else later).events(i), i) for i in range(11)]
    assert [alert.evidence["times_moved"] for alert in alerts_of(verdicts, DRIFTED)] == [1, 2]


def test_a_move_to_where_no_group_is_names_the_values():
    [alert] = alerts_of(Stream(unevenness=0, moves={0: (4, 7, 1)}).verdicts(), DRIFTED)
    assert alert.evidence["joined"] is None
    assert "for no known group" in alert.summary
    assert team_of(alert.evidence["values_gained"][0]["value"]) == 7


def test_half_a_move_is_found_once():
    moves = {entity: (4, (entity + 1) % 5, 0.5) for entity in range(4)}
    verdicts = Stream(windows=12, records=20, moves=moves).verdicts()
    assert drifters(verdicts) == [name(entity) for entity in moves]


def test_many_drifters_do_not_hide_each_other():
    moves = {entity: (4, (entity + 1) % 5, 1) for entity in range(0, 60, 3)}
    verdicts = Stream(entities=300, unevenness=0, moves=moves).verdicts()
    assert drifters(verdicts) == [name(entity) for entity in moves]


def test_numbers_alone_show_a_drift():
    stream = Stream(attributes=(), numbers=("bytes", "millis", "noise"), unevenness=0, moves={0: (4, 3, 1)})
    [alert] = alerts_of(stream.verdicts(), DRIFTED)
    assert alert.entity == name(0)
    assert alert.evidence["values_gained"][0]["value"].startswith(("bytes=", "millis="))


def test_near_unique_personal_and_constant_fields_do_no_harm():
    attributes = "action", "resource", "request", "session", "device", "site"
    verdicts = Stream(attributes=attributes, moves={0: (4, 2, 1), 1: (5, 3, 1)}).verdicts()
    assert drifters(verdicts) == [name(0), name(1)]
    assert len(verdicts[-1].group_list) == 5
    shown = [value for group in verdicts[-1].group_list for value in group.values]
    assert {value.split("=")[0] for value in [*shown, *verdicts[-1].top_values.values]} == set(attributes[:2])


def test_min_score_replaces_the_threshold():
    stream = Stream(moves={0: (4, 2, 1)})
    assert drifters(stream.verdicts(min_score=1000)) == []
    assert len(drifters(stream.verdicts(min_score=-1))) > 1


def test_unjudged_entities_have_a_reason():
    stream = Stream(unevenness=0)
    detector = stream.detector()
    for index in range(3):
        events = stream.events(index)
        owners = events.entities.firsts()
        kept = ~np.isin(owners, [name(0), name(1)]) | (index == 2)
        kept[np.flatnonzero(owners == name(1))[0]] |= index == 1
        verdict = judge(detector, events[kept], index)
    assert verdict.reasons[:3].tolist() == [why.NEW, why.LITTLE_HISTORY, why.ORDINARY]
    assert np.isnan(verdict.scores[:3]).tolist() == [True, True, False]
    assert verdict.former[0] == NO_GROUP != verdict.groups[0]


def test_a_handful_of_entities_have_no_peers():
    assert set(Stream(entities=3, groups=1).verdicts()[-1].reasons) == {why.NO_PEERS}


def test_a_window_that_is_cut_short_alerts_nobody():
    """Its first hour is spent on mail, which is all that the missing part would have put in proportion."""
    stream = Stream(records=40)
    detector = stream.detector()
    for index in range(4):
        judge(detector, stream.events(index), index)
    events = stream.events(4)
    events = events[events.time < window(4).start + 3600 * 10**6]
    events = replace(
        events,
        columns=events.columns | {events.roles.attributes[1]: column("res", np.zeros(len(events), int))},
    )
    verdict = judge(detector, events, 4)
    assert verdict.alerts == []
    assert set(verdict.reasons) == {why.CUT_SHORT}


def test_a_holiday_keeps_the_history():
    stream = Stream(windows=25, unevenness=0, moves={1: (20, 3, 1)})
    verdicts = stream.verdicts(away=dict.fromkeys([0, 1], range(4, 22)))
    assert drifters(verdicts) == [name(1)]
    assert verdicts[22].reasons[0] == why.ORDINARY


def test_a_range_that_only_the_drifter_has_reached_is_named_and_finds_its_events():
    stream = Stream(records=30, unevenness=0, numbers=("errors",), moves={0: (5, 2, 1)})
    detector = stream.detector()
    for index in range(6):
        events = stream.events(index)
        is_failing = (events.entities.firsts() == name(0)) & (index == 5) & (events.row % 5 > 0)
        events.numbers[:, 0] = 7 * is_failing
        verdict = judge(detector, events, index)
    [alert] = verdict.alerts
    assert {"value": "errors=over 0", "records": is_failing.sum()} in alert.evidence["values_gained"]
    assert (detector.weigh(alert, events)[is_failing] >= 0).all()
