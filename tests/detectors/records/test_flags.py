"""What is flagged and what is left alone."""

import numpy as np
import pytest

from peerdrift.config.records import RecordSettings
from peerdrift.core.windows import SECOND
from peerdrift.detectors.estimators.lunar import LUNARModel
from peerdrift.detectors.estimators.repen import REPENModel
from peerdrift.detectors.records.detector import RecordDetector
from tests.detectors.records.streams import Run, gaussian, run, stream, users

COUNT = 12_000


def clean_streams():
    random, noise = np.random.default_rng(1), gaussian(COUNT)
    return {
        "gaussian": noise,
        "log-normal": np.exp(1.5 * noise),
        "identical": np.ones((COUNT, 3)),
        "constant column": noise * [1, 1, 0],
        "counts": random.poisson([0.05, 1, 20], (COUNT, 3)).astype(float),
        "mostly zero": np.exp(noise) * (random.random((COUNT, 3)) < 0.05),
        "gaps": np.where(random.random((COUNT, 3)) < 0.3, np.nan, noise),
        "empty column": noise * [1, 1, np.nan],
        "tiny": noise * 1e-310,
        "huge": noise * 1e307,
        "slow drift": noise + np.linspace(0, 8, COUNT)[:, None],
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", clean_streams())
def test_clean_streams_are_quiet_and_have_finite_scores(name):
    result = run(clean_streams()[name])
    assert np.isfinite(result.scores).all()
    assert not result.alerts
    assert not result.notices


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("poison", [1e12, 1e308, -1e308])
def test_an_absurd_value_is_flagged_and_hides_no_later_outlier(poison):
    numbers = gaussian(6000)
    numbers[[100, 1000], 0] = poison
    numbers[[3000, 5000], 0] = 10
    assert list(run(numbers).alerts) == [100, 1000, 3000, 5000]


def test_an_alert_names_the_odd_field_beside_its_usual_values():
    numbers = gaussian(3000) * [1, 10, 1] + [0, 100, 0]
    numbers[2500] = [np.nan, 1234, 0]
    alert = run(numbers, ["ann"] * 3000).alerts[2500]
    [odd] = alert.evidence["odd_fields"]
    assert (odd["field"], odd["value"]) == ("x1", 1234)
    assert 70 < odd["usual_low"] < odd["usual"] < odd["usual_high"] < 130
    assert alert.summary.startswith("ann has x1 1,234 (usually ")
    assert alert.evidence["record"] == {"user": "ann", "x0": None, "x1": 1234, "x2": 0}
    nearest = [other["record"]["x1"] for other in alert.evidence["nearest_ordinary_records"]]
    assert len(nearest) == 3
    assert all(120 < value < 150 for value in nearest)


def test_two_usual_values_can_be_odd_together():
    numbers = gaussian(5000, 2) @ [[1, 1], [0, 0.1]]
    numbers[4500] = [2.2, -2.2]
    [(place, alert)] = run(numbers).alerts.items()
    assert place == 4500
    assert "the nearest records have" in alert.summary


@pytest.mark.parametrize("backup_users", [30, 2])
def test_what_is_normal_for_the_backup_team_is_odd_for_a_clerk(backup_users):
    users = np.random.default_rng(0).integers(100, size=COUNT)
    size = np.where(users < backup_users, 2e9, 40e3)
    users[9000], size[9000] = 99, 2e9
    numbers = np.exp(0.4 * gaussian(COUNT, 2)) * np.column_stack([size, np.ones(COUNT)])
    result = run(numbers, users)
    assert [place for place in result.alerts if place > 4096] == [9000]
    assert result.alerts[9000].evidence["compared_with"]["who"] == (
        "peers" if backup_users > 2 else "all recent records"
    )
    assert not run(numbers).flagged[9000]


def test_a_rare_kind_that_anybody_has_is_not_odd_for_a_peer_group():
    random = np.random.default_rng(0)
    users = random.integers(400, size=2 * COUNT)
    numbers = gaussian(2 * COUNT) + np.outer(users % 10, [6, 0, 0])
    numbers[random.random(2 * COUNT) < 0.004] = [27, 12, 0]
    assert not [place for place in run(numbers, users).alerts if place > COUNT]


def test_numbers_are_judged_beside_the_records_attribute_values():
    services = np.random.default_rng(0).choice(["search", "upload"], 6000)
    numbers = gaussian(6000, 1) + 30 * (services == "upload")[:, None]
    services[5000], numbers[5000] = "search", 30
    [(place, alert)] = run(numbers, service=services).alerts.items()
    assert place == 5000
    assert "for service search" in alert.summary


def test_a_record_that_is_further_out_never_scores_lower():
    """On its way out of its own narrow kind, it becomes odd for everybody too."""
    kinds = np.random.default_rng(0).integers(0, 10, 3000)
    numbers = gaussian(3000, 1) + 10 * kinds[:, None]
    generation = run(numbers, kind=kinds).detector.generation
    scores = [generation.score_one({"kind": 0, "x0": -far}) for far in (15, 30, 100, 300, 1000)]
    assert scores[0] > 8
    assert scores == sorted(scores)


def test_a_stream_without_numbers_flags_a_pair_that_never_occurs():
    random = np.random.default_rng(0)
    services = random.choice(["search", "cart"], 6000)
    methods = [
        [{"search": "GET", "cart": "POST"}[service], f"tag{random.integers(4)}"] for service in services
    ]
    services[5000], methods[5000] = "search", ["POST", "tag0"]
    methods[5200], methods[5400] = None, ["never seen"]
    result = run(np.empty((6000, 0)), service=services, method=methods)
    assert list(result.alerts) == [5000]
    assert result.alerts[5000].evidence["unlikely_pair"]["values"] == {"service": "search", "method": "POST"}
    assert result.scores[5400] > np.quantile(result.scores[1000:], 0.99)


def test_both_sensitivities_move_the_limit_and_never_a_risk():
    numbers = gaussian(6000)
    numbers[5000], numbers[5500] = [4.8, 0, 0], [0, 8.5, 0]
    levels = {"sensitivity": 0.3}, {}, {"sensitivity": 1.5, "records": {"sensitivity": 1.5}}
    dull, usual, keen = (run(numbers, settings=level).findings for level in levels)
    assert [set(found) & {5000, 5500} for found in (dull, usual, keen)] == [set(), {5500}, {5000, 5500}]
    assert keen[5000].alert.risk < 50 < keen[5500].alert.risk == usual[5500].alert.risk


def test_the_chosen_detector_decides_what_is_flagged():
    numbers = gaussian(5000)
    numbers[1000::100, :2] = np.linspace([3.5, 3.5], [5.5, 5.5], 40) * np.sign(gaussian(40, 2, seed=1))
    flags = [run(numbers, settings={"records": {"detector": name}}).flags for name in ("lunar", "knn", "lof")]
    assert all(flags)
    assert len(set(map(tuple, flags))) > 1


def test_causes_name_each_field_that_would_be_flagged_alone():
    numbers = gaussian(2000) + 10
    numbers[1500] = [-20, 25, 12]
    causes = run(numbers).findings[1500].causes
    assert list(causes) == ["x0 low", "x1 high"]
    assert list(causes.values()) == pytest.approx([30, 15], abs=0.2)


@pytest.mark.parametrize(("count", "flags"), [(20, []), (40, [10]), (254, [10]), (3000, [10])])
def test_the_first_rows_are_scored_as_far_as_the_stream_allows(count, flags):
    numbers = np.exp(10 + 0.4 * gaussian(count, 2))
    numbers[10, 0] = 9e9
    result = run(numbers, users(count))
    assert result.flags == flags
    assert np.isfinite(result.scores).tolist() == [bool(flags)] * count


@pytest.mark.parametrize("first", [0, 255])
@pytest.mark.parametrize("tells_price", ["customer", "category"])
def test_payments_far_above_their_usual_are_flagged_among_the_first_records_and_hide_no_other(
    tells_price, first
):
    """The prices span a factor of 50, so beside everybody's such a payment is not far out."""
    for seed in range(5):
        random = np.random.default_rng(seed)
        kinds, odd = random.integers(10, size=first + 255), first + np.array([3, 100, 200])
        amounts = np.geomspace(5, 250, 10)[kinds] * random.lognormal(0, 0.3, len(kinds))
        amounts[odd] *= [500, 2000, 300]
        named = {"users": kinds} if tells_price == "customer" else {"category": kinds}
        assert run(amounts[:, None], **named).flags == odd.tolist()


@pytest.mark.parametrize(
    "usual",
    [np.exp(6 + 0.5 * gaussian(3000, 1)).round(), np.full((3000, 1), 42.5), 500 + gaussian(3000, 1) / 100],
)
def test_a_fall_to_zero_counts_and_a_tiny_change_does_not(usual):
    numbers = usual.copy()
    numbers[2000], numbers[2500] = np.median(usual) * 1.003, 0
    assert run(numbers).flags == [2500]


@pytest.mark.parametrize(("step", "least"), [(1, 1), (0.01, 1), (1, 40)])
def test_zero_is_odd_only_if_it_is_many_steps_below_the_least_value(step, least):
    numbers = step * np.ceil(least * np.exp(1.5 + 1.1 * gaussian(3000, 1)).clip(1))
    zeros = list(range(400, 3000, 300))
    numbers[zeros], numbers[2950] = 0, 1e6
    assert run(numbers, users(3000)).flags == [*(zeros if least > 1 else []), 2950]


def test_what_is_ordinary_every_morning_is_known_after_a_busy_night():
    """A day has 12,000 records, and for a quarter of it each site does the other's work."""
    random, count = np.random.default_rng(0), 40_000
    is_morning, sites = np.arange(count) % 12_000 < 3000, random.integers(2, size=count)
    numbers = gaussian(count, 1) + 20 * is_morning[:, None]
    result = run(numbers, users(count), 72 * SECOND // 10, site=sites, work=sites ^ is_morning)
    assert result.flagged[12_000:].sum() < 3  # of 7,000 in the mornings


def test_a_value_of_a_few_entities_says_nothing_of_a_newcomer():
    names, numbers = users(3000), gaussian(3000, 1)
    is_robot = names < 20
    numbers[is_robot] /= 50
    names[2500], numbers[[2500, 2600]] = 999, 2
    names[2600], is_robot[[2500, 2600]] = 3, True
    assert run(numbers, names, country=np.where(is_robot, "US", "DE")).flags == [2600]


@pytest.mark.parametrize("detector", ["lunar", "repen", "sp", "knn", "lof", "dbscan"])
def test_each_detector_ranks_unflagged_records(detector):
    numbers = gaussian(1500)
    numbers[1200] = [3, 3, -3]
    result = run(numbers, settings={"records": {"detector": detector}})
    assert type(result.detector.generation.ranking.model).__name__.lower().removesuffix("model") == detector
    assert not result.flagged[1200]
    assert result.scores[1200] > np.nanquantile(result.scores, 0.98)


def test_wide_records_go_through_repen_and_one_odd_column_is_still_flagged():
    numbers = gaussian(700, 300)
    numbers[600, 17] = 12
    result = run(numbers)
    ranking = result.detector.generation.ranking
    assert RecordSettings().detector == "lunar"
    assert isinstance(ranking.representation, REPENModel)
    assert isinstance(ranking.model, LUNARModel)
    assert list(result.alerts) == [600]
    assert result.alerts[600].evidence["odd_fields"][0]["field"] == "x17"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(20))
def test_any_young_stream_gets_finite_scores(seed):
    """Cohorts are at their smallest here, and the first screening may drop much of the reference set."""
    random = np.random.default_rng(seed)
    count, levels = random.choice([32, 33, 60, 255, 600]), random.choice([1, 3, 40])
    width = random.integers(4)
    numbers = np.round(random.standard_cauchy((count, width)) ** random.choice([0, 1, 9]), 1)
    numbers[random.random(numbers.shape) < random.choice([0, 0.3, 0.97])] = np.nan
    names, tags = (
        [sorted(set(map(str, random.integers(levels, size=n)))) for n in random.integers(3, size=count)]
        for _ in "ab"
    )
    result = run(numbers, names, tags=tags)
    assert np.isfinite(result.scores).all()
    assert len(result.scores) == count


@pytest.mark.parametrize("copies", [1, 2, 3, 4])
def test_a_few_exact_copies_among_the_earlier_records_do_not_hide_an_outlier(copies):
    numbers = gaussian(1001, 1)
    numbers[-1] = 500
    fields, events = stream(numbers, users(1001))
    result = Run(fields).feed(events[:-1])
    state, earlier = result.detector.state(), result.detector.generation.scorer.recent[np.arange(copies)]
    earlier.numbers[:] = 500
    state["policy"]["generation"]["samples"][1] = earlier.state()
    result.detector = RecordDetector(result.scope, state)
    assert result.feed(events[-1:]).flags == [1000]
    assert "has x0 500 (usually" in result.alerts[1000].summary
