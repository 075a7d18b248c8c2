"""What must stay quiet, and what must be told only once."""

from random import Random

import pytest

from peerdrift.core.windows import DAY, SECOND, from_iso
from tests.detectors.activity.streams import (
    HOUR,
    MINUTE,
    MONDAY,
    SENSORS,
    at,
    office,
    run,
    scope_of,
    sensors,
    work,
)

USER = "green-3"


def noise(random, number, hour):
    return random.gauss(20, 4)


def days_of(findings):
    return sorted({(from_iso(each.alert.window_start) - MONDAY) // DAY for each in findings})


@pytest.mark.parametrize(("window", "looks"), [("1d", 12), ("6h", 1), ("1w", 4)])
def test_nights_and_weekends_are_quiet(window, looks):
    assert not run(office(29, seed=3, each=12), scope_of(window=window), looks=looks).findings


def test_sensors_that_differ_in_size_and_noise_are_quiet():
    records = sensors(
        240, lambda random, number, hour: 3**number * random.lognormvariate(0, 0.02 * 1.4**number)
    )
    assert not run(records, scope_of(SENSORS, "6h"), looks=2).findings


def test_it_is_quiet_while_it_learns_and_still_gives_risks():
    random = Random(0)
    result = run(office(3) + [work(random, USER, at(2, 12) + each * SECOND) for each in range(900)])
    assert not result.findings
    assert result.closes[-1].entities[result.closes[-1].risks.argmax()] == USER


@pytest.mark.parametrize("hour", [1, 13, 22])
def test_the_end_of_the_input_is_no_drop_and_no_silence(hour):
    records = sensors(9 * 24 + hour, noise)
    records += [
        {"ts": at(day, 23) + step * MINUTE, "user": "job", "reading": 20}
        for day in range(9)
        for step in range(50)
    ]
    assert not run(records, scope_of(SENSORS), looks=4).findings


@pytest.mark.parametrize(
    ("teams", "words"),
    [(("red", "green", "blue"), "60 entities changed"), (("red",), "20 entities of one peer group")],
)
def test_an_event_that_hits_many_is_one_notice(teams, words):
    random = Random(0)
    users = [f"{team}-{number}" for team in teams for number in range(20)]
    storm = [
        work(random, user, at(10, 12) + step * SECOND, action="fail") for user in users for step in range(90)
    ]
    (notice,) = run(office(11) + storm).findings
    assert notice.alert.entity is None
    assert notice.alert.summary.startswith(words)
    assert notice.alert.evidence.get("group") == (None if teams[1:] else {"id": 0})
    assert sorted(notice.alert.evidence["entities"]) == sorted(notice.members) == sorted(users)


def test_a_crowd_does_not_hide_one_who_does_something_else():
    random = Random(0)
    records = [each | {"bytes": 50 * each["bytes"]} if each["ts"] > at(10) else each for each in office(11)]
    records += [work(random, USER, at(10, 12) + step * SECOND, action="fail") for step in range(90)]
    assert run(records).entities == {None, USER}


def test_a_day_on_which_most_stay_away_is_a_notice_unless_it_is_a_weekend():
    records = [each for each in office(17) if each["ts"] < at(16) or each["user"].endswith("-1")]
    (notice,) = run(records).findings
    assert (notice.alert.entity, days_of([notice])) == (None, [16])


def test_a_value_that_many_take_up_blames_none_of_them():
    random = Random(0)
    users = [f"{team}-{number}" for team in ("red", "blue") for number in range(4)]
    result = run(office(11) + [work(random, user, at(10, 12), host="video") for user in users])
    assert result.entities <= {None}


def test_a_nightly_job_is_learned_but_not_at_another_hour():
    def reading(random, number, hour):
        is_job = number == 5 and hour > 48 and (2 <= hour % 24 < 3 or 9 * 24 + 14 <= hour < 9 * 24 + 15)
        return random.gauss(900 if is_job else 20, 2)

    times = [
        from_iso(each.alert.window_start)
        for each in run(sensors(240, reading), scope_of(SENSORS, "1h")).findings
    ]
    assert times == [at(2, 2), at(3, 2), at(9, 14)]


@pytest.mark.parametrize("change", [{"like": "blue"}, {"bytes": 10**8}])
def test_a_lasting_change_is_one_incident_across_weekends_and_is_then_learned(change):
    random = Random(0)
    is_changed = lambda each: each["user"] == USER and each["ts"] > at(9)  # noqa: E731
    records = [
        work(random, USER, each["ts"], **change) if is_changed(each) else each
        for each in office(45, seed=1, each=15)
    ]
    result = run([each for each in records if each["user"] != USER or (each["ts"] - MONDAY) // DAY % 7 < 5])
    assert result.entities == {USER}
    assert days_of(result.findings) == [9, 10, 11][: len(result.findings)]
    assert result.closes[-3].risks[result.closes[-3].entities == USER] < 34


def test_an_intruder_does_not_become_the_habit():
    random = Random(0)
    visits = [
        work(random, USER, at(day, 12) + step * HOUR // 20, like="blue")
        for day in (9, 15, 23)
        for step in range(40)
    ]
    assert days_of(run(office(24) + visits).about(USER)) == [9, 15, 23]


def test_a_notice_tells_all_that_its_crowd_shares():
    random, users = Random(0), [f"{team}-{number}" for team in ("red", "blue") for number in range(20)]
    resets = [work(random, user, at(10, 12), action="reset", host="portal") for user in users]
    (notice,) = run(office(11) + resets).findings
    assert sorted(notice.alert.evidence["entities"]) == sorted(users)
    assert "action=reset" in notice.alert.summary
    assert "host=portal" in notice.alert.summary
    assert notice.alert.risk > 55


def test_a_job_of_the_first_day_is_told_only_then():
    def reading(random, number, hour):
        return random.gauss(900 if number == 5 and 21 <= hour % 24 < 22 else 20, 2)

    assert days_of(run(sensors(96, reading), scope_of(SENSORS, "1h")).findings) == [0]


def test_a_host_that_everybody_uses_is_learned_in_hourly_windows():
    """Each hour has other users, so its first day is full of news."""
    random = Random(0)
    records = [
        {"ts": at(day, number % 24 + random.random()), "user": f"u{number}", "host": host}
        for day in range(5)
        for number in range(360)
        for host in ("portal", *[f"own{number % 72}"] * 3)
    ]
    result = run(records, scope_of({"entity": "host", "attributes": ["user"]}, "1h"))
    assert set(days_of(result.findings)) <= {0}
