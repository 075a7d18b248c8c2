"""The same events give the same results, and memory stays bounded."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from peerdrift.detectors.activity.detector import DEFAULTS
from peerdrift.state.codec import decode, encode
from tests.detectors.activity.streams import (
    HOUR,
    OFFICE,
    SENSORS,
    at,
    office,
    run,
    scope_of,
    sensors,
    untidy,
    work,
)

pytestmark = pytest.mark.filterwarnings("error")


def outcome(result):
    return [(each.findings, each.entities.tolist(), each.risks.tolist()) for each in result.closes]


@pytest.mark.parametrize("seed", range(2))
def test_batches_and_looks_leave_no_trace(seed):
    records, scope = untidy(9, seed), scope_of(OFFICE | {"peers": "team"})
    whole, often, cut = (
        run(records, scope),
        run(records, scope, looks=12),
        run(records, scope, looks=4, batch=7),
    )
    assert whole.findings
    assert all(np.isfinite(each.risks).all() for each in whole.closes)
    assert outcome(whole) == outcome(often) == outcome(cut)
    assert encode(whole.detector.state()) == encode(often.detector.state()) == encode(cut.detector.state())
    assert cut.findings == [each for each in often.findings if int(each.alert.time[11:13]) % 6 == 0]


@pytest.mark.parametrize("day", [0, 1, 5, 8])
def test_a_restart_changes_nothing(day):
    records = untidy(10, 0)
    whole, before = run(records, looks=4), run([each for each in records if each["ts"] < at(day)], looks=4)
    state = decode(encode(before.detector.state()))
    after = run([each for each in records if each["ts"] >= at(day)], looks=4, state=state)
    assert before.findings + after.findings == whole.findings
    assert encode(after.detector.state()) == encode(whole.detector.state())


def test_a_window_without_any_entity_is_passed_over():
    records = office(5)
    nobody = [each | {"user": None, "ts": each["ts"] + 5 * 24 * HOUR} for each in records[:9]]
    assert encode(run(records + nobody).detector.state()) == encode(run(records).detector.state())


def test_a_suspect_absence_leaves_the_learned_amounts_finite():
    records = [each for each in office(9, each=60) if each["user"] != "red-1" or each["ts"] < at(8)]
    result = run(records)
    assert "red-1" in {each.alert.entity for each in result.findings}
    assert np.isfinite(result.detector.state()["baseline"]["roster"]["table"]["amounts"]["below"]).all()


def one_offs(days, field):
    random = Random(0)
    records = [work(random, f"red-{number % 5}", at(day, 12)) for day in range(days) for number in range(100)]
    return [each | {field: f"once{number}"} for number, each in enumerate(records)]


@pytest.mark.parametrize("field", ["user", "host"])
def test_one_off_entities_and_values_are_quiet_and_take_bounded_memory(field):
    parameters = replace(DEFAULTS, spare_values=500, values_each=2, one_off_patience=5)
    short, long = (run(one_offs(days, field), parameters=parameters) for days in (20, 80))
    assert not long.findings
    assert len(encode(long.detector.state())) < 1.3 * len(encode(short.detector.state()))


def test_a_flood_of_values_does_not_push_out_the_regular_ones():
    random, parameters = Random(0), replace(DEFAULTS, spare_values=600, values_each=0)
    flood = [work(random, "bot", at(7, 12), host=f"once{number}") for number in range(3000)]
    assert run(office(10) + flood, parameters=parameters).entities == {"bot"}


def test_no_more_entities_are_remembered_than_the_settings_allow():
    state = run(one_offs(5, "user"), scope_of(entities={"max_entities": 150})).detector.state()
    assert len(state["baseline"]["roster"]["table"]["rows"]["key"]) == 1 + 150


@pytest.mark.parametrize(("forget_after", "entities"), [(200, {"s-0"}), (10, set())])
def test_a_forgotten_entity_comes_back_as_a_new_one(forget_after, entities):
    records = sensors(24 * 31, lambda random, number, hour: random.gauss(20, 4), count=2)
    records = [each for each in records if each["user"] != "s-0" or not at(5) <= each["ts"] < at(30)]
    last = run(records, scope_of(SENSORS, entities={"forget_after": forget_after})).closes[-1]
    assert {each.alert.entity for each in last.findings} == entities


def test_values_that_are_no_longer_used_fade_away():
    def own_values(days):
        random = Random(0)
        records = [
            work(random, "red-0", at(day), host="main" if day else ["main", "old"])
            for day in range(0, days, 7)
        ]
        scope = scope_of({"entity": "user", "attributes": ["host"]}, "1w")
        return len(run(records, scope).detector.state()["baseline"]["values"][0]["own"]["rows"]["key"]) - 1

    assert (own_values(7 * 150), own_values(7 * 810)) == (2, 1)
