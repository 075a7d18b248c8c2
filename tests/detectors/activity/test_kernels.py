"""Each compiled kernel beside a slow and obvious version of it."""

import math
from collections import Counter, defaultdict
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from peerdrift.core.verdicts import NO_GROUP
from peerdrift.core.windows import to_datetime
from peerdrift.detectors.activity.baseline import Baseline, Lesson
from peerdrift.detectors.activity.calibration import BINS, Calibration
from peerdrift.detectors.activity.crowds import crowding
from peerdrift.detectors.activity.detector import DEFAULTS
from peerdrift.detectors.activity.signals import Family, Signal
from peerdrift.detectors.activity.tally import NOW, Tally
from peerdrift.detectors.hash_table import HashTable, row_type
from peerdrift.detectors.shards import WHOLE
from tests.detectors.activity.streams import DAY, by_team, office, run, scope_of, windows_of

SCOPE = scope_of()


def tally_of(window, events):
    tally = Tally(SCOPE.fields, window, DEFAULTS.slices, np.ones(1), 1)
    tally.add(events, "")
    return tally


def by_user(records, window):
    own = defaultdict(list)
    for record in sorted(records, key=lambda record: record["ts"]):
        if window.start <= record["ts"] < window.end:
            own[record["user"]].append(record)
    return own


@pytest.mark.parametrize("seed", range(3))
def test_the_table_is_a_dict(seed):
    random, table, counts = Random(seed), HashTable(row_type(i8="key count")), Counter()
    pool = np.array([0, -(2**63), *(number << shift for number in range(1, 99) for shift in (0, 32, 55))])
    for _ in range(30):
        keys = np.array(random.choices(pool, k=random.randrange(60)), np.int64)
        places = table.add(keys)
        np.add.at(table.rows["count"], places, 1)
        counts.update(keys.tolist())
        if random.random() < 0.2:
            table.keep(table.rows["count"][1:] > 1)
            counts = Counter({key: count for key, count in counts.items() if count > 1})
        assert table.rows["key"][1:].tolist() == list(counts)
        assert table.get(pool)["count"].tolist() == [counts[key] for key in pool.tolist()]


def test_the_tally_sums_up_each_entity():
    records = office(1, each=4)
    ((window, events),) = windows_of(SCOPE, records)
    tally, users = tally_of(window, events), by_user(records, window)
    assert tally.entities["names"][1:].tolist() == list(users)
    for slot, own in enumerate(users.values(), 1):
        row, (count, rate, *distinct, total, largest, level, squares, readings) = (
            tally.now[slot],
            tally.entities["totals"][slot],
        )
        times, sizes = [each["ts"] for each in own], [each["bytes"] for each in own]
        hours = Counter(to_datetime(time).hour for time in times)
        assert (row["count"], row["first"], row["last"]) == (len(own), times[0], times[-1])
        assert row["pause"] == max(later - earlier for earlier, later in pairwise(times))
        assert rate == max(Counter(time // tally.slice for time in times).values())
        assert tally.entities["clock"][slot].tolist() == [
            *(hours[hour] for hour in range(24)),
            len(own),
            *[0] * 6,
        ]
        assert distinct == [len({each[field] for each in own}) for field in ("action", "host")]
        assert (count, readings, total) == (len(own), len(own), sum(sizes))
        assert np.sinh(largest) == pytest.approx(max(sizes))
        assert level == pytest.approx(np.arcsinh(sizes).mean())
        assert squares == pytest.approx(np.arcsinh(sizes).var() * len(own))


def test_the_terms_of_each_value_follow_their_formulas():
    records, baseline = office(3, each=4), Baseline(SCOPE, DEFAULTS, None)
    records += [records[-1] | {"action": action} for action in ["fail"] * 30 + ["sudo", "wipe"]]
    used = defaultdict(lambda: np.zeros(4))  # windows, uses, repeats and records, by owner and value
    for window, events in windows_of(SCOPE, records):
        tally, users = tally_of(window, events), by_user(records, window)
        baseline.recall(tally, by_team)
        model, _ = baseline.values.values()
        exposure, new, _ = model.state()["novelty"]
        prior, gains = DEFAULTS.mix_prior + (new + 1) / (exposure + 1), []
        measured = baseline.measure(np.arange(len(users)) + 1, tally, is_whole=True)
        cells, nobody = tally.cells[0].rows[1:], np.zeros(len(users) + 1, bool)
        for cell in cells:
            slot, place = divmod(cell["key"], 2**32)
            user, value, now = list(users)[slot - 1], tally.values[0]["names"][place], tally.now[slot]
            team, total, usual = user.split("-")[0], len(users[user]), now["usual"]
            count = sum(each["action"] == value for each in users[user])
            mine, everybody, uses = used[user, value], used["all", value], 3 * count / (count + 2)

            share = (everybody[0] + 0.5) / (used["all", None][0] + 1)
            share = (used[team, value][0] + DEFAULTS.peer_prior * share) / (
                used[team, None][0] + DEFAULTS.peer_prior
            )
            stranger = (everybody[1] + 0.05) / (used["all", None][1] + 1)
            itself = (mine[1] + prior * stranger) / (used[user, None][1] + prior)
            others = max(usual, total - count) if usual else total
            rate = (mine[2] + others * (everybody[2] + 1) / (everybody[3] + 1)) / (mine[3] + others)
            burst, due = 0, others * rate + 0.1
            if count - 1 > 2 * rate * total:
                noise = DEFAULTS.burst_noise + now["variance"] + ((count - 1) * due) ** -0.5
                burst = math.log((count - 1) / due) / math.sqrt(noise)
            expected = 0 if mine[0] else -math.log(share), math.log(stranger / itself), burst
            assert (cell["rarity"], cell["odds"], cell["burst"]) == pytest.approx(expected, abs=1e-5)

            for owner in (user, team, "all"):
                is_first = value == users[user][0]["action"]
                gains += [
                    ((owner, value), [1, uses, count - 1, total]),
                    ((owner, None), [is_first, uses, 0, 0]),
                ]
        for key, gain in gains:
            used[key] += gain
        part, _ = baseline.learn(
            Lesson(baseline.survey(tally, True), measured.sums, True, 1, nobody, nobody), tally
        )
        baseline.absorb(part, len(users), DAY)
    assert cells["burst"].max() > 3
    assert cells["rarity"].max() > 3


@pytest.mark.parametrize("seed", range(3))
def test_a_crowd_is_the_highest_fifth_of_a_group_or_of_everybody(seed):
    random = np.random.default_rng(seed)
    groups = random.choice([NO_GROUP, 3, 7, 9], 120, p=[0.2, 0.5, 0.25, 0.05])
    surprise = (random.exponential(1, (120, 6)) * random.choice([1, 8], (11, 6))[groups]).astype(np.float32)
    surprise[random.random(surprise.shape) < 0.1] = np.nan
    now, calibration = np.zeros(120, NOW), Calibration([Signal("new", Family.VALUES)] * 6, DEFAULTS, None)
    now["group"], scores = groups, calibration.scores(surprise)
    crowds = crowding(WHOLE, now, surprise, calibration, 4, DEFAULTS)
    factors = crowds.factors[crowds.cohorts]
    for (row, signal), factor in np.ndenumerate(factors):
        levels = [4]
        for members in (groups == groups, (groups == groups[row]) & (groups != NO_GROUP)):
            judged = sorted((score for score in scores[members, signal] if score >= 0), reverse=True)
            levels += judged[max(math.ceil(0.2 * len(judged)), 5) - 1 :][:1]
        assert factor == max(levels) / 4
    assert factors.max() > 1


@pytest.mark.parametrize("stretch", [1, 3, 10])
def test_a_calibrated_score_is_passed_as_seldom_as_it_says(stretch):
    random, calibration = (
        np.random.default_rng(0),
        Calibration([Signal("new", Family.VALUES)], DEFAULTS, None),
    )
    past, later = np.split(2 + random.exponential(stretch, (250_000, 1)).astype(np.float32), [50_000])
    counts = calibration.histogram(past, np.ones((1, 1), np.float32), np.zeros(len(past), np.int64))
    calibration.learn(counts, len(past), len(past), DAY)
    scores = calibration.scores(later)
    assert -math.log((scores > 7).mean()) == pytest.approx(7, abs=0.6)


def test_an_entity_that_is_judged_in_every_hour_needs_as_much_more_as_it_has_chances():
    def limit(length):
        calibration = Calibration([Signal("new", Family.VALUES)], DEFAULTS, None)
        for _ in range(30):
            calibration.learn(np.zeros((1, BINS), np.int32), 5000, 5000, length)
        return DEFAULTS.limit / calibration.scores(np.ones((1, 1), np.float32)).item()

    assert limit(DAY // 24) / limit(DAY) == pytest.approx(1 + math.log(24) / DEFAULTS.limit)


def test_a_look_skips_only_surprises_that_are_too_slight_to_matter():
    state = run(office(4, seed=1)).detector.state()
    baseline, tally = (
        Baseline(SCOPE, DEFAULTS, state["baseline"]),
        tally_of(*windows_of(SCOPE, office(5))[-1]),
    )
    baseline.recall(tally, by_team)
    slots, least = np.arange(1, len(tally.now)), np.linspace(0.5, 3, len(baseline.signals))
    exact, quick = (baseline.measure(slots, tally, False, least=each).surprise for each in (None, least))
    assert (exact > least).any()
    assert (quick < exact).any()
    np.testing.assert_array_equal(np.maximum(quick, least), np.maximum(exact, least))
