from dataclasses import replace

import numpy as np
import pytest

from peerdrift.core.alerts import AlertType
from peerdrift.detectors.drift import outcome as why
from tests.detectors.drift.streams import Stream, alerts_of, judge, name, row_of

DRIFTED, SHIFTED = AlertType.ENTITY_DRIFTED, AlertType.GROUP_SHIFTED
TEAM = range(0, 200, 5)


def group_of(verdict, entity):
    return verdict.groups[row_of(verdict, entity)]


@pytest.mark.parametrize(("entities", "groups"), [(20, 2), (20, 4), (300, 1), (600, 8), (1500, 30)])
def test_the_number_of_groups_follows_the_data(entities, groups):
    verdict = Stream(entities=entities, groups=groups, windows=4).verdicts()[-1]
    teams = np.array([int(entity[1:]) % groups for entity in verdict.entities])
    assert len(verdict.group_list) == groups
    assert sum(np.bincount(verdict.groups[teams == t]).max() for t in range(groups)) >= 0.99 * len(teams)
    assert [group.size for group in verdict.group_list] == np.unique_counts(verdict.groups).counts.tolist()


def test_groups_keep_their_ids_and_are_named_by_their_values():
    verdicts = Stream(unevenness=0).verdicts()
    assert len({tuple(group_of(verdict, e) for e in range(5)) for verdict in verdicts[1:]}) == 1
    [group] = [group for group in verdicts[-1].group_list if group.id == group_of(verdicts[-1], 0)]
    assert "res20" in group.name.split(", ")
    assert 0.1 < group.values["resource=res20"] < 0.25


def test_a_group_that_is_away_keeps_its_id():
    verdicts = Stream(windows=12, unevenness=0).verdicts(away=dict.fromkeys(TEAM[1:], range(3, 10)))
    assert group_of(verdicts[2], 5) == group_of(verdicts[6], 0) == group_of(verdicts[-1], 5)
    assert not any(verdict.alerts for verdict in verdicts)


@pytest.mark.parametrize(
    ("movers", "target", "change", "groups"),
    [(TEAM, 6, "moved", 5), (TEAM[:16], 6, "split", 6), (TEAM[:16], 1, "split", 5), (TEAM, 1, "merged", 4)],
)
def test_a_shift_is_one_notice(movers, target, change, groups):
    verdicts = Stream(windows=10, unevenness=0, moves=dict.fromkeys(movers, (4, target, 1))).verdicts()
    [notice] = [alert for verdict in verdicts for alert in verdict.alerts]
    home, after = group_of(verdicts[3], 0), group_of(verdicts[-1], 0)
    assert (notice.type, notice.entity, notice.evidence["change"]) == (SHIFTED, None, change)
    assert notice.evidence["group"]["id"] == home
    assert notice.evidence["members_that_moved"] == pytest.approx(len(movers), abs=2)
    assert (
        notice.evidence["joined"] is None if change == "moved" else notice.evidence["joined"]["id"] == after
    )
    assert ("peers" in notice.evidence["values"][0]) == (notice.evidence["members_that_moved"] < len(TEAM))
    assert (after == home) == (change == "moved")
    assert group_of(verdicts[3], 1) == group_of(verdicts[-1], 1)
    assert len(verdicts[-1].group_list) == groups
    assert verdicts[4].reasons[0] == why.WITH_PEERS


def test_two_groups_that_blend_are_one_notice():
    moves = dict.fromkeys(TEAM, (4, 1, 0.5)) | {entity + 1: (4, 0, 0.5) for entity in TEAM}
    verdicts = Stream(moves=moves).verdicts()
    assert [alert.evidence.get("change") for verdict in verdicts for alert in verdict.alerts] == ["merged"]
    assert len(verdicts[-1].group_list) == 4


@pytest.mark.parametrize("target", [lambda e: 5 + e % 5, lambda e: (e + 1) % 5, lambda e: e // 5 % 5])
def test_when_everybody_changes_only_groups_are_reported(target):
    verdicts = Stream(moves={entity: (4, target(entity), 1) for entity in range(200)}).verdicts()
    assert alerts_of(verdicts, DRIFTED) == []
    assert 1 <= len(alerts_of(verdicts, SHIFTED)) <= 5


def test_who_goes_another_way_than_its_group_is_still_flagged():
    verdicts = Stream(unevenness=0, moves=dict.fromkeys(TEAM, (4, 6, 1)) | {0: (4, 2, 1)}).verdicts()
    assert [alert.entity for alert in alerts_of(verdicts, DRIFTED)] == [name(0)]


def test_who_was_away_while_its_group_moved_is_not_blamed():
    stream = Stream(windows=11, moves=dict.fromkeys(TEAM, (4, 6, 1)))
    verdicts = stream.verdicts(away={0: range(3, 8)})
    assert verdicts[8].reasons[0] == why.MISSED_SHIFT
    assert alerts_of(verdicts, DRIFTED) == []
    assert group_of(verdicts[-1], 0) == group_of(verdicts[-1], 5)


def test_a_weekly_rhythm_is_not_told_every_week():
    weekdays = Stream()
    weekend, detector = replace(weekdays, moves=dict.fromkeys(TEAM, (0, 6, 1))), weekdays.detector()
    verdicts = [judge(detector, (weekend if i % 7 > 4 else weekdays).events(i), i) for i in range(28)]
    assert len(alerts_of(verdicts[:8], SHIFTED)) in (1, 2)
    assert not any(verdict.alerts for verdict in verdicts[8:])
