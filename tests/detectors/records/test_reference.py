"""The reference set resists bursts, follows lasting changes, and stays small."""

import numpy as np
import pytest

from peerdrift.core.windows import SECOND
from peerdrift.detectors.records import profiles
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.state.codec import encode
from tests.detectors.records.streams import Run, gaussian, run, stream, users


@pytest.mark.parametrize("step", [1, 5])
def test_a_burst_is_one_incident_and_does_not_become_normal(step):
    numbers = gaussian(20_000)
    bursts = np.concatenate([start + step * np.arange(300) for start in (6000, 9000, 18_000)])
    numbers[bursts, 0] += 12
    result = run(numbers)
    assert list(result.alerts) == [6000, 9000, 18_000]
    assert result.flagged[bursts].all()
    assert not result.notices


def test_on_a_fast_stream_a_minute_is_still_a_burst():
    numbers = gaussian(12_000)
    numbers[5000:8000, 0] += 12
    result = run(numbers, spacing=SECOND // 50)
    assert result.flagged[5000:8000].all()
    assert not result.notices


def test_another_field_or_a_far_worse_record_alerts_during_an_incident():
    numbers = gaussian(6000)
    numbers[5000:5300, 0] += 12
    numbers[5100, 1], numbers[5200, 0] = 30, 1000
    assert list(run(numbers).alerts) == [5000, 5100, 5200]


def test_a_lasting_change_is_followed_and_reported_once():
    numbers = gaussian(16_000)
    numbers[5000:, 1] += 20
    numbers[[5800, 12_000], 2] = 15
    result = run(numbers)
    [(place, notice)] = result.notices.items()
    assert 6000 < place < 6400
    assert list(result.alerts) == [5000, 5800, 12_000]
    assert result.scores[5800] > np.delete(result.scores[5700:5900], 100).max()
    assert np.flatnonzero(result.flagged[place:]).tolist() == [12_000 - place]
    [median] = notice.evidence["medians"]
    assert (median["field"], round(median["before"]), round(median["now"])) == ("x1", 0, 20)


def test_a_morning_is_normal_once_it_outnumbers_the_first_night():
    numbers, names = gaussian(3000), users(3000, 50)
    numbers[500:, :2], names[:500] = np.exp(3 + numbers[500:, :2]), names[:500] % 2
    numbers[2000, 2] = 15
    result = run(numbers, names, 15 * SECOND)
    [(place, notice)] = result.notices.items()
    assert notice.evidence["change"] == "lasting"
    assert 1000 < place < 1100
    assert [flag for flag in result.flags if flag >= place] == [2000]


def test_the_pattern_before_a_change_is_known_when_it_comes_back():
    numbers = gaussian(11_000)
    numbers[5000:9000, 1] += 20
    result = run(numbers)
    assert [notice.evidence["change"] for notice in result.notices.values()] == ["lasting"]
    assert not result.flagged[9000:].any()


def test_a_few_wrong_stamps_do_not_push_the_earlier_records_out():
    numbers = gaussian(30_000)
    numbers[3000:29_000, 1] += 20
    fields, events = stream(numbers, users(30_000))
    events.time[10_000::500] += 10**9 * SECOND
    assert not Run(fields).feed(events).flagged[29_000:].any()


def test_a_steady_stream_seldom_makes_a_generation_and_a_narrowed_one_does_at_once():
    numbers = gaussian(33_000)
    numbers[30_000:] *= 0.2
    fields, events = stream(numbers)
    result = Run(fields).feed(events[:18_000])
    grown = result.detector.generation
    assert result.feed(events[18_000:30_000]).detector.generation is grown
    assert result.feed(events[30_000:]).detector.generation is not grown


def test_no_entity_can_fill_the_reference_set():
    names = users(18_000)
    names[2000:][np.arange(16_000) % 4 > 0] = 999
    reference = run(gaussian(18_000), names).detector.generation.scorer.reference
    assert np.mean(reference.cells[:, 0] == "999") < 0.25


def test_changed_settings_take_effect_after_a_restart():
    numbers = gaussian(7000)
    numbers[[5000, 6000], 0] = 9
    fields, events = stream(numbers)
    result = Run(fields).feed(events[:5500])
    result.settings = {"sensitivity": 0.2}
    result.restart()
    assert list(result.feed(events[5500:]).alerts) == [5000]


def test_a_growing_table_keeps_every_profile():
    numbers = gaussian(6000, 1)
    fields, events = stream(numbers, [*range(3000)] * 2)
    found = profiles.EntityProfiles(fields, 32).advance(HashedRecords.of(events))
    assert np.isnan(found[:3000]).all()
    np.testing.assert_allclose(
        found[3000:], np.column_stack([np.ones(3000), np.arcsinh(numbers[:3000])]), 1e-6
    )


def test_a_first_record_gets_the_profile_of_its_entitys_other_records():
    fields, events = stream(np.sinh([[1.0], [5.0], [2.0], [np.nan], [6.0]]), ["a", "b", "a", "a", "a"])
    found = profiles.EntityProfiles(fields, 32).begin(events)
    assert found[:, 0].tolist() == [3, 0, 3, 3, 3]
    assert np.isnan(found[1, 1])
    assert found[3, 1] == pytest.approx((1 + 2 + 6) / 3)


def test_a_fast_stream_is_reviewed_less_often_and_still_follows_a_change():
    numbers = gaussian(45_000, 1)
    numbers[40_000:] += 20
    fields, events = stream(numbers, spacing=SECOND // 10)
    result = Run(fields).feed(events[:40_000], 777)
    assert result.detector._policy.stride > 1024
    result.restart()
    [place] = result.feed(events[40_000:]).notices
    assert 41_000 < place < 41_400
    assert result.scores.tolist() == Run(fields).feed(events, len(events)).scores.tolist()


def test_a_small_population_stores_its_records_once():
    result = run(gaussian(4500), users(4500, 20))
    assert len(result.saved()) < 1.2 * len(encode(result.detector.generation.state()))


def test_memory_levels_off_under_endless_new_entities_and_values(monkeypatch):
    monkeypatch.setattr(profiles, "SLOTS", 1024)
    names = [f"{number:08}" for number in range(60_000)]
    fields, events = stream(gaussian(60_000), names, path=names)
    result = Run(fields).feed(events[:20_000])
    early = len(result.saved())
    assert len(result.feed(events[20_000:]).saved()) < 1.2 * early
    assert not result.alerts
