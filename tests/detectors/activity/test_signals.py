"""Each kind of incident is found, alone, and told as it happened."""

from random import Random

import pytest

from peerdrift.core.windows import SECOND, from_iso, to_iso
from tests.detectors.activity.streams import (
    HOUR,
    OFFICE,
    SENSORS,
    at,
    events_of,
    office,
    run,
    scope_of,
    sensors,
    work,
)

DAYS, USER = 11, "green-3"
NOON = at(DAYS - 1, 12)
ORDINARY = office(DAYS)


def extra(count, start=NOON, step=2 * SECOND, user=USER, **changes):
    random = Random(1)
    return [work(random, user, start + number * step, **changes) for number in range(count)]


def only_finding(records, entity=USER, scope=None):
    (finding,) = run(records, scope).findings
    assert finding.alert.entity == entity
    return finding


def test_a_burst_of_one_value_is_told_with_its_own_span_and_its_peers():
    alert = only_finding(ORDINARY + extra(301, start=at(DAYS - 1, 18), action="fail")).alert
    today = [each for each in ORDINARY if each["ts"] >= at(DAYS - 1) and each["action"] == "fail"]
    others = [each["user"] for each in today if each["team"] == "green" and each["user"] != USER]
    assert alert.summary.startswith(
        f"{USER} had 301 records with action=fail in 10 minutes "
        f"(usually 0 to 1 a day, and at most {max(map(others.count, others))} among 19 active peers)."
    )
    assert alert.risk > 60
    assert alert.evidence["signals"][0].keys() == {"signal", "field", "value", "observed", "usual", "peers"}


def test_a_burst_of_ordinary_records_is_a_count_and_its_sum_goes_without_saying():
    finding = only_finding(ORDINARY + extra(300, start=at(DAYS - 1, 17.5)))
    assert finding.alert.summary.startswith(f"{USER} had 300 records in 10 minutes (usually about 1")
    assert "sum high" not in {each["signal"] for each in finding.alert.evidence["signals"]}
    assert finding.causes["count high"] == pytest.approx(300, rel=0.05)


def test_many_hosts_are_counted():
    visits = [each | {"host": f"far{number}"} for number, each in enumerate(extra(60))]
    hosts = {
        each["host"] for each in ORDINARY + visits if each["user"] == USER and each["ts"] >= at(DAYS - 1)
    }
    assert f"had {len(hosts)} distinct values of host" in only_finding(ORDINARY + visits).alert.summary


def test_one_record_with_a_value_that_nobody_had_is_found_and_is_the_only_event_behind_it():
    records = ORDINARY + extra(1, action="wipe")
    result, scope = run(records), scope_of()
    (finding,) = result.findings
    assert "had 1 record with the rare action=wipe (never before, and none among" in finding.alert.summary
    own = [each for each in records if each["user"] == USER and each["ts"] >= at(DAYS - 1)]
    weights = result.detector.weigh(finding.alert, events_of(scope, own))
    assert [each["action"] for each, weight in zip(own, weights, strict=True) if weight >= 0] == ["wipe"]


def test_a_value_is_odder_for_one_whose_peers_never_have_it():
    def risk(team):
        records = [each for each in ORDINARY if each["user"] != USER or each["action"] != "sudo"]
        records = [each | {"team": team} if each["user"] == USER else each for each in records]
        scope = scope_of(OFFICE | {"peers": "team"})
        close = run(records + extra(1, action="sudo", team=team), scope, peers=None).closes[-1]
        return close.risks[close.entities == USER][0]

    assert risk("green") > risk("red") + 10


def test_somebody_else_at_the_keyboard():
    random = Random(2)
    is_taken = lambda each: each["user"] == USER and each["ts"] >= at(DAYS - 1)  # noqa: E731
    records = [work(random, USER, each["ts"], like="blue") if is_taken(each) else each for each in ORDINARY]
    assert next(iter(only_finding(records).causes)) == "host values"


def test_an_odd_hour_is_told_by_the_local_clock():
    records = ORDINARY + extra(12, start=at(DAYS - 1, 2), step=HOUR // 13)
    alert = only_finding(records, scope=scope_of(OFFICE | {"timezone": "Europe/Berlin"})).alert
    assert (
        "had 12 records in the hour from 03:00 Europe/Berlin (usually active from 10:00 to 18:00"
        in alert.summary
    )


def test_a_dormant_account_wakes_and_a_week_of_leave_is_nothing():
    def is_away(record):
        first, last = {USER: (4, 28), "blue-1": (14, 21)}.get(record["user"], (0, 0))
        return at(first) <= record["ts"] < at(last)

    finding = only_finding([each for each in office(29, seed=1, each=8) if not is_away(each)])
    assert "came back after 25 days" in finding.alert.summary


def test_a_new_entity_is_judged_against_everybody():
    newcomers = extra(400, user="green-new") + extra(14, step=HOUR // 4, user="blue-new")
    alert = only_finding(ORDINARY + newcomers, "green-new").alert
    assert "(it is new, and others usually have about 1" in alert.summary


def test_a_look_finds_a_burst_at_once():
    first = run(ORDINARY + extra(100, action="fail"), looks=24).findings[0].alert
    assert (first.entity, first.time) == (USER, to_iso(NOON + HOUR))


def test_sensitivity_moves_the_limit_and_no_risk():
    records = ORDINARY + extra(12, step=HOUR // 4, action="fail")
    usual, keen = run(records), run(records, scope_of(sensitivity=2))
    assert not usual.findings
    (finding,) = keen.about(USER)
    assert 33 < finding.alert.risk < 50
    assert keen.closes[-1].risks.tolist() == usual.closes[-1].risks.tolist()


@pytest.mark.parametrize("unit", [1e-6, 1, -1e9])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda value: 0, "had the same reading in every record"),
        (lambda value: 21, "had the same reading in every record"),
        (lambda value: 3 * value, "reading"),
        (lambda value: value / 3, "reading"),
    ],
)
def test_a_faulty_sensor_is_found_in_any_unit(fault, words, unit):
    def reading(random, number, hour):
        value = random.gauss(21, 1)
        return unit * (fault(value) if number == 5 and hour >= 42 else value)

    alert = only_finding(sensors(48, reading), "s-5", scope_of(SENSORS, "6h")).alert
    assert words in alert.summary or "around 0" in alert.summary
    levels = [each for each in alert.evidence["signals"] if each["signal"].startswith("level")]
    assert all(each["usual"] == pytest.approx(21 * unit, rel=0.05) for each in levels)


def test_a_silence_is_found_while_it_lasts():
    records = sensors(120, lambda random, number, hour: random.gauss(21, 1))
    records = [each for each in records if each["user"] != "s-5" or each["ts"] < at(4, 6)]
    result = run(records, scope_of(SENSORS), looks=24)
    first = result.findings[0].alert
    assert result.entities == {"s-5"}
    assert from_iso(first.time) <= at(4, 8)
    assert "went silent for" in first.summary
    assert all(each.causes == {"absence": 1} for each in result.findings)
    assert "s-5" in result.closes[-1].entities


def test_a_few_early_attacks_in_a_small_stream_do_not_hide_the_next():
    random, attacks = Random(0), {(1, 0): 130, (2, 0): 90, (3, 0): 400, (10, 0): 170}
    records = [
        work(random, f"ip{day}-{number}", at(day, 2 * number) + step * SECOND, like="red")
        for day in range(11)
        for number in range(9)
        for step in range(attacks.get((day, number), random.choice([1, 2, 5, 5, 10])))
    ]
    assert run(records).entities == {"ip3-0", "ip10-0"}


def test_the_size_of_a_cause_grows_with_the_amount():
    small, large = (only_finding(ORDINARY + extra(1, bytes=size)).causes for size in (10**9, 5 * 10**10))
    assert large["bytes largest high"] == pytest.approx(50 * small["bytes largest high"], rel=0.01)


def test_huge_amounts_of_others_do_not_hide_the_next():
    huge = [extra(1, start=at(day, 12), user=f"red-{day % 6}", bytes=10**9)[0] for day in range(4, 10)]
    records = [each for each in office(12, each=6) if each["team"] == "red"]
    result = run(records + huge + extra(1, start=at(11, 12), user="red-3", bytes=10**9))
    assert [each.alert.entity for each in result.findings] == [each["user"] for each in huge] + ["red-3"]


def test_the_count_leads_where_many_records_make_a_level_certain():
    finding = only_finding(ORDINARY + extra(120, step=HOUR // 30, bytes=1000))
    assert " records in " in finding.alert.summary.partition("(")[0]
    assert "bytes level low" in finding.causes
    assert next(iter(finding.causes)) == "count high"


def test_another_offender_is_no_measure_of_the_peers():
    findings = run(ORDINARY + extra(200) + extra(300, user="green-4")).findings
    assert len(findings) == 2
    for finding in findings:
        count = next(each for each in finding.alert.evidence["signals"] if each["signal"] == "count high")
        assert (count["peers"] < 40, finding.alert.evidence["peers"]) == (True, 18)
