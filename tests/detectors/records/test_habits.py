"""One entity teaches only itself. Many entities teach everybody."""

import numpy as np
import pytest

from peerdrift.core.windows import SECOND
from tests.detectors.records.streams import Run, gaussian, run, stream, users

COUNT, OWNER = 20_000, 999
DAILY = 1440  # records, a minute apart


def repeated(places, owners, count=COUNT, among=200):
    numbers, names = gaussian(count), users(count, among)
    numbers[places, 0] += 12
    names[places] = owners
    return numbers, names


@pytest.mark.parametrize(
    "places", [np.arange(5000, 9000), np.arange(5000, 18_000, 40), np.arange(0, 18_000, 30)]
)
def test_what_one_entity_repeats_is_told_once_and_still_flags_another(places):
    result = run(*repeated([*places, 19_000], [OWNER] * len(places) + [7]))
    assert [alert.entity for alert in result.alerts.values()] == [str(OWNER), "7"]
    assert not result.notices


def test_a_nightly_job_is_a_habit_from_its_third_night_but_something_worse_is_not():
    nights = np.arange(2000, COUNT, DAILY)
    numbers, names = repeated([*nights, 12_000, 13_000, 16_000], OWNER)
    numbers[12_000, 1], numbers[[13_000, 16_000], 0] = 12, 100
    assert run(numbers, names, 60 * SECOND).flags == [*nights[:2], 12_000, 13_000, 16_000]


def test_the_first_excused_record_of_each_occasion_is_noted():
    nights = np.arange(2000, 9000, DAILY)
    fields, events = stream(*repeated([*nights, *(nights + 1)], OWNER, 9000), 60 * SECOND)
    detector = Run(fields).detector
    detector.update(events)
    assert [each.ordinals[row] for each in detector.assignments for row in each.excused] == nights[
        2:
    ].tolist()


def test_a_barely_odd_habit_does_not_excuse_a_gross_record():
    numbers, names = repeated([], OWNER, 8000)
    numbers[[5000, 5500, 6000, 7000]], names[[5000, 5500, 6000, 7000]] = [6, 0, 0], OWNER
    numbers[7000, 0] = 13
    assert run(numbers, names, 60 * SECOND).flags[-1] == 7000


def test_without_entities_a_habit_belongs_to_its_hour():
    nights = np.arange(2000, 12_000, DAILY)
    numbers, _ = repeated([*nights, 12_500], 0, 13_000)
    assert run(numbers, spacing=60 * SECOND).flags == [*nights[:2], 12_500]


def test_a_habit_is_forgotten_after_five_weeks():
    places = [1000, 1100, 1200, 3000]
    assert run(*repeated(places, OWNER, 3100), 3600 * SECOND).flags == [1000, 1100, 3000]


def test_rare_repeats_by_several_entities_stay_flagged():
    places = np.arange(500, COUNT, 500)
    assert run(*repeated(places, np.arange(len(places))), 10 * SECOND).flags == places.tolist()


def test_a_few_entities_cannot_make_a_kind_normal_between_them():
    places = np.arange(5000, 18_000, 20)
    result = run(*repeated([*places, 19_000], [*(OWNER + places // 20 % 5), 7]))
    assert result.flagged[19_000]
    assert not result.notices


@pytest.mark.parametrize("has_entities", [True, False])
def test_a_kind_that_many_keep_showing_becomes_normal_with_one_notice(has_entities):
    places = np.arange(6000, COUNT, 150)
    numbers, names = repeated(places, np.arange(len(places)))
    result = run(numbers, names if has_entities else None)
    [(place, notice)] = result.notices.items()
    assert notice.evidence["change"] == "recurring"
    assert result.flags == places[places <= place].tolist()
    assert 9000 < place < 10_000


def test_a_young_stream_soon_learns_a_kind_that_many_show():
    places = np.arange(600, 4000, 20)
    numbers, names = repeated(places, np.arange(len(places)), 4000)
    numbers[3010, 0] = 100
    result = run(numbers, names, 15 * SECOND)
    [place] = result.notices
    assert place < 1300
    assert result.flags == [*places[places <= place], 3010]


@pytest.mark.parametrize(("last", "entities"), [(700, 100), (2000, 5)])
def test_a_young_stream_learns_neither_a_short_burst_nor_a_few_entities(last, entities):
    places = np.arange(600, last, 4)
    result = run(*repeated([*places, 3000], [*(OWNER + places // 4 % entities), 7], 4000), 15 * SECOND)
    assert result.flagged[3000]
    assert not result.notices


def test_a_daily_pair_of_ever_other_entities_is_normal_after_twelve_days():
    services, names = np.random.default_rng(0).choice(["a", "b"], 26_000), users(26_000)
    methods, places = np.char.upper(services), np.arange(2000, 26_000, DAILY)
    services[places], methods[places], names[places] = "a", "B", np.arange(len(places))
    result = run(np.empty((26_000, 0)), names, 60 * SECOND, service=services, method=methods)
    assert result.flags == places[:12].tolist()
    assert result.findings[2000].causes == {"method=B with service=a": 1}


@pytest.mark.parametrize(("among", "changed"), [(1, 1), (2, 1), (3, 1), (3, 3)])
def test_a_stream_of_very_few_entities_adapts(among, changed):
    numbers, names = gaussian(12_000), users(12_000, among)
    numbers[3000:, 0] += 20 * (names[3000:] < changed)
    result = run(numbers, names, 2 * SECOND)
    assert result.flagged[3000:3100].any()
    assert not result.flagged[8000:].any()


def test_the_like_of_a_true_outlier_becomes_no_habit_until_the_label_is_taken_back():
    places = np.arange(3000, COUNT, 150)
    fields, events = stream(*repeated(places, OWNER), 30 * SECOND)
    result = Run(fields).feed(events[:3001])
    result.detector.teach(result.alerts[3000], is_true=True)
    result.restart()
    assert result.feed(events[3001:15_000]).flags == places[places < 15_000].tolist()
    result.detector.teach(result.alerts[3000], is_true=False)
    assert not result.feed(events[15_000:]).flagged[16_000:].any()


def test_a_true_label_trains_the_network():
    fields, events = stream(*repeated([200], OWNER, 300))
    untaught, taught = Run(fields).feed(events), Run(fields)
    taught.detector.teach(untaught.alerts[200], is_true=True)
    first, second = (
        each.detector.generation.ranking.model.network_[0] for each in (untaught, taught.feed(events))
    )
    assert not np.array_equal(first, second)
