from dataclasses import replace
from random import Random

import pytest

from peerdrift.alerting.alerter import Alerter
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.feedback import Label, Silence
from peerdrift.core.findings import Finding
from peerdrift.core.windows import SECOND, Windows, to_iso
from peerdrift.state.codec import decode, encode

MINUTE, WINDOWS = 60 * SECOND, Windows("1h")
RECORD, UNUSUAL, DRIFTED = AlertType.RECORD_OUTLIER, AlertType.ENTITY_UNUSUAL, AlertType.ENTITY_DRIFTED
DETECTORS = {RECORD: "", UNUSUAL: "activity", DRIFTED: "drift"}


def finding(entity, minute, size=100, cause="bytes high", kind=RECORD, risk=55, field="user", row=0):
    time = int(minute * MINUTE)
    alert = Alert.create(
        kind,
        time=time,
        entity=entity,
        window_start=WINDOWS.around(time - (kind != RECORD)).start,
        score=1,
        summary=f"{entity} is odd.",
        evidence={"causes": {cause: size}, "left": {"id": 1}},
        risk=risk,
    )
    return Finding(alert.about(field, is_first=field == "user"), {cause: size}, row, DETECTORS[kind])


def heard(findings, labels=(), silences=()):
    alerter = Alerter(WINDOWS, silences)
    for label in labels:
        alerter.labels.add(label)
    raised = [each for found in findings for each in alerter.consider(found)] + list(alerter.release())
    return [each.alert for each in raised if not each.is_muted]


def named(alerts):
    return [name for alert in alerts for name in alert.evidence.get("entities", [alert.entity])]


def false(entity, **options):
    return Label(finding(entity, 0).alert, False, **options)


def test_each_thief_has_an_alert_and_a_thief_who_goes_on_has_one():
    thefts = [finding(name, minute) for minute, name in enumerate("abcdabab")]
    assert named(heard(thefts)) == list("abcd")


@pytest.mark.parametrize(
    "later", [finding("a", 2, size=301), finding("a", 2, cause="millis high"), finding("a", 62)]
)
def test_an_incident_is_told_again_when_it_is_much_worse_has_another_cause_or_was_over(later):
    assert len(heard([finding("a", 1), later])) == 2


def test_a_slow_climb_is_measured_from_what_was_told():
    assert len(heard([finding("a", minute, size=100 * 1.5**minute) for minute in range(4)])) == 2


def test_records_without_an_entity_are_told_apart_by_the_ordinary_ones_between_them():
    assert len(heard([finding(None, row / 100, row=row) for row in (1, 150, 300, 600)])) == 2


def test_a_flood_is_a_few_alerts_that_name_every_entity():
    names = [f"u{number}" for number in range(12_000)]
    alerts = heard([finding(name, place / 1000) for place, name in enumerate(names)])
    assert named(alerts) == names
    assert [alert.evidence.get("count") for alert in alerts] == [None] * 5 + [5000, 5000, 1995]


def test_a_far_worse_entity_is_not_lost_in_a_flood():
    flood = [finding(f"u{number}", 1) for number in range(20)]
    assert "thief" in [alert.entity for alert in heard([*flood, finding("thief", 1, size=1000)])]


def test_a_steady_trickle_is_no_flood():
    assert all(alert.entity for alert in heard([finding(f"u{n}", 4 * n) for n in range(50)]))


def test_a_silenced_entity_hides_nobody_and_is_heard_once_its_silence_ends():
    findings = [finding(name, minute) for minute, name in enumerate("aaaaaaba")]
    assert named(heard(findings, silences=[Silence(7 * MINUTE, "a")])) == ["b", "a"]


def test_user_42_is_not_host_42():
    twins = [finding("42", 9, kind=UNUSUAL, field=field) for field in ("user", "host")]
    assert len({alert.id for alert in heard(twins)}) == 2
    assert [a.entity_field for a in heard(twins, silences=[Silence(10**18, "42", field="user")])] == ["host"]
    assert [a.entity_field for a in heard(twins, [Label(twins[1].alert, False)])] == ["user"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([false("a")], ["b"]),
        ([false("x"), false("y")], ["a", "b"]),
        ([false("x"), false("y"), false("z")], []),
        ([false("x", everybody=True)], []),
        ([false("x", everybody=True), Label(finding("b", 0, size=290).alert, True)], ["b"]),
        ([false("a"), Label(finding("a", 0).alert, True)], ["a", "b"]),
    ],
)
def test_whom_a_false_label_covers(labels, expected):
    assert named(heard([finding("a", 500), finding("b", 501)], labels)) == expected


def test_a_false_label_does_not_cover_what_is_much_worse():
    assert heard([finding("a", 500, size=301)], [false("a")])


def test_an_alert_labelled_true_stays_whatever_else_is_labelled():
    kept = finding("b", 2)
    labels = [Label(kept.alert, True), false("b"), false("x", everybody=True)]
    assert [alert.id for alert in heard([kept], labels)] == [kept.alert.id]


def test_the_close_of_a_window_does_not_repeat_an_early_alert_nor_does_the_next_window():
    looks = [finding("a", minute, size=minute, kind=UNUSUAL) for minute in (10, 50, 60)]
    assert len(heard([*looks, finding("a", 120, size=20, kind=UNUSUAL)])) == 1
    assert len(heard([*looks, finding("a", 240, size=20, kind=UNUSUAL)])) == 2
    moves = [finding("a", 20, cause="to x=y", kind=DRIFTED), finding("a", 60, 1, "to group 2", DRIFTED, 90)]
    assert len(heard(moves)) == 1


def test_what_several_detectors_find_about_one_entity_at_one_time_is_one_story():
    first, other, unusual, drift, later = heard(
        [
            finding("a", 5),
            finding("b", 6),
            finding("a", 10, kind=UNUSUAL),
            finding("a", 60, kind=DRIFTED),
            finding("a", 70, cause="millis high"),
        ]
    )
    assert first.story == unusual.story == drift.story == first.id
    assert (other.story, later.story) == (other.id, later.id)


@pytest.mark.parametrize("seed", range(5))
def test_a_restart_at_any_point_changes_no_alert_and_no_entity_goes_unnamed(seed):
    random = Random(seed)
    findings = [
        finding(
            f"u{random.randrange(60)}",
            n / 4,
            random.lognormvariate(0, 1),
            kind=random.choice([RECORD, UNUSUAL]),
        )
        for n in range(1, 400)
    ]
    alerter, alerts = Alerter(WINDOWS, []), []
    for found in findings:
        alerts += [raised.alert for raised in alerter.consider(found)]
        if random.random() < 0.2:
            alerter = Alerter(WINDOWS, [], decode(encode(alerter.state())))
    assert alerts + [raised.alert for raised in alerter.release()] == heard(findings)
    assert set(named(heard(findings))) == {found.alert.entity for found in findings}


@pytest.mark.parametrize("kind", [RECORD, UNUSUAL])
@pytest.mark.parametrize("wrong", [10**6, 100], ids=["far ahead", "far behind"])
def test_a_finding_from_another_time_neither_hides_nor_repeats_an_incident(kind, wrong):
    findings = [finding("a", minute, kind=kind) for minute in (wrong, 1001, wrong + 1, 1002)]
    assert [alert.id for alert in heard(findings)] == [found.alert.id for found in findings[:2]]


def test_an_alerter_is_blank_again_once_its_incidents_are_over_unless_it_has_a_label():
    alerter = Alerter(WINDOWS, [])
    list(alerter.consider(finding("a", 1)))
    assert not alerter.is_blank
    alerter.close(WINDOWS.around(180 * MINUTE))
    assert alerter.is_blank
    alerter.labels.add(false("a"))
    assert not alerter.is_blank


def test_one_detector_does_not_hide_another_that_has_the_same_type():
    first, second = finding("a", 10, kind=UNUSUAL), finding("a", 20, kind=UNUSUAL)._replace(detector="busy")
    assert [alert.story for alert in heard([first, second])] == [first.alert.id] * 2


def test_the_worst_of_a_flood_is_the_largest_among_equal_risks():
    flood = [finding(f"u{number}", 1, size=200 if number == 8 else 100) for number in range(12)]
    assert heard(flood)[-1].evidence["worst"] == "u8"


@pytest.mark.parametrize(("users_of_the_host", "stories"), [("baa", 1), ("abb", 1), ("bab", 2)])
def test_a_user_and_a_host_are_one_story_if_their_events_name_each_other(users_of_the_host, stories):
    def with_events(found, users):
        events = [{"user": user, "host": "h"} for user in users]
        return found._replace(alert=replace(found.alert, evidence={"events": events}))

    user = with_events(finding("a", 10, kind=UNUSUAL), "aaa")
    host = with_events(finding("h", 10, kind=UNUSUAL, field="host"), users_of_the_host)
    for findings in ([user, host], [host, user]):
        assert len({alert.story for alert in heard(findings)}) == stories


def with_events(found, *events):
    events = [{"time": to_iso(minute * MINUTE), **values} for minute, values in events]
    return found._replace(alert=replace(found.alert, evidence=found.alert.evidence | {"events": events}))


@pytest.mark.parametrize(
    ("kind", "minute", "telling", "alerts"),
    [
        (UNUSUAL, 50, 9, 2),
        (UNUSUAL, 60, 45, 1),
        (UNUSUAL, 60, 55, 2),
        (DRIFTED, 50, 45, 1),
        (DRIFTED, 60, 55, 1),
    ],
)
def test_neither_a_move_nor_the_close_repeats_an_alert_of_the_same_window(kind, minute, telling, alerts):
    graver = with_events(finding("a", minute, kind=kind, risk=90), (telling, {}))
    assert len(heard([finding("a", 10, kind=kind), graver])) == alerts


@pytest.mark.parametrize(("kind", "told"), [(UNUSUAL, [57, 64, 73, 88, 93]), (RECORD, [57])])
def test_activity_that_creeps_up_is_told_once_for_every_ten_points_of_risk(kind, told):
    risks = [57, 59.9, 61, 58, 64, 69.8, 73, 69, 79, 88, 91, 93, 99]
    looks = [finding("a", 4 * look, kind=kind, risk=risk) for look, risk in enumerate(risks, 1)]
    assert [alert.risk for alert in heard(looks)] == told


@pytest.mark.parametrize("seed", range(5))
def test_a_sink_hears_of_an_incident_once_it_has_clearly_passed_its_least_risk(seed):
    random = Random(seed)
    causes = ["bytes high", "absence"]
    looks = [
        finding(
            "a", 10 * look - 5, cause=random.choice(causes), kind=UNUSUAL, risk=random.uniform(50, 55 + look)
        )
        for look in range(1, 40)
    ]
    alerts = heard(looks)
    assert len(alerts) < 10
    for look in (each.alert for each in looks):
        least = (look.risk - 5) // 10 * 10
        assert any(told.time <= look.time and told.risk >= least for told in alerts)


def test_a_grave_incident_that_is_over_does_not_hide_the_rise_of_the_next():
    risks = {10: 90, 300: 55, 310: 65}
    assert len(heard([finding("a", minute, kind=UNUSUAL, risk=risk) for minute, risk in risks.items()])) == 3


def test_an_early_alert_that_is_labelled_false_does_not_come_back_at_a_later_look():
    early, later = finding("a", 10, kind=UNUSUAL), finding("a", 20, cause="sum high", kind=UNUSUAL)
    assert not heard([early, later], [Label(early.alert, False)])


def test_a_record_and_the_busy_host_that_it_stands_out_on_are_one_story():
    theft = (5, {"user": "a", "host": "h"})
    others = [(minute, {"user": f"u{minute}", "host": "h"}) for minute in range(4)]
    host = with_events(finding("h", 10, kind=UNUSUAL, field="host"), theft, *others)
    first, second = heard([with_events(finding("a", 5), theft), host])
    assert first.story == second.story


def test_a_second_activity_alert_stays_in_its_story():
    early = with_events(finding("a", 10, kind=UNUSUAL), (9, {}))
    graver = with_events(finding("a", 60, cause="spread", kind=UNUSUAL, risk=65), (55, {}))
    alerts = heard([early, finding("a", 20, kind=DRIFTED), graver])
    assert [alert.story for alert in alerts] == [early.alert.id] * 3


@pytest.mark.parametrize(("risk", "told"), [(59, [55]), (65, [55, 65]), (85, [55, 85])])
@pytest.mark.parametrize("growth", [{"cause": "sum high"}, {"size": 3000}])
def test_an_alert_for_the_first_steps_of_an_attack_does_not_hide_the_rest(growth, risk, told):
    first_steps = with_events(finding("a", 10, kind=UNUSUAL), (9, {}))
    rest = [with_events(finding("a", m, kind=UNUSUAL, risk=risk, **growth), (12, {})) for m in (20, 30, 60)]
    assert [alert.risk for alert in heard([first_steps, *rest])] == told


def test_one_false_label_on_a_flood_covers_only_the_entities_in_it():
    flood = heard([finding(f"u{number}", 1) for number in range(20)])[-1]
    later = [finding(name, 500) for name in ("u9", "thief")]
    assert named(heard(later, [Label(flood, False)])) == ["thief"]
    assert not heard(later, [Label(flood, False, everybody=True)])


def test_a_false_label_on_a_notice_about_many_covers_the_next_such_notice():
    notice, again = (finding(None, minute, kind=UNUSUAL) for minute in (10, 500))
    labelled = replace(notice.alert, evidence=notice.alert.evidence | {"entities": list("abcdef")})
    assert heard([again]) and not heard([again], [Label(labelled, False)])


def test_what_two_detectors_find_about_one_group_is_one_story():
    def notice(detector, minute, group):
        found = finding(None, minute, cause=f"group {group}", kind=UNUSUAL)._replace(detector=detector)
        return found._replace(alert=replace(found.alert, evidence={"group": {"id": group}}))

    found = [notice("activity", 10, 0), notice("drift", 50, 1), finding("0", 55), notice("drift", 60, 0)]
    first, other, entity, second = heard(found)
    assert [alert.story for alert in (other, entity, second)] == [other.id, entity.id, first.id]
