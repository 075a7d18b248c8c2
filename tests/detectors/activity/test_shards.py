"""However the entities are divided among shards, the findings, the risks and the model are the same."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from peerdrift.core.windows import SECOND
from peerdrift.detectors.activity.detector import DEFAULTS
from peerdrift.detectors.shards import Shard
from peerdrift.state.codec import decode, encode
from tests.detectors.activity.streams import MINUTE, OFFICE, TEAMS, at, office, run, scope_of, untidy, work
from tests.detectors.sharding import on_shards

pytestmark = pytest.mark.filterwarnings("error")

CRAMPED = replace(DEFAULTS, values_each=4, spare_values=60, most_precedents=12, one_off_patience=3)


def eventful(seed):
    """With one-offs, two crowds, two offenders in one team, a silence, and a day with a single entity."""
    random, users = Random(seed), [f"{team}-{number}" for team in TEAMS for number in range(6)]
    records = untidy(13, seed)
    records += [
        work(random, f"guest{number}", at(number // 4, 10), like="red", host=f"once{number}", team=None)
        for number in range(48)
    ]
    for day, who, changes in (
        (7, users, {"action": "fail"}),
        (9, users[6:8], {}),
        (10, users[:6], {"host": "new"}),
    ):
        records += [
            work(random, user, at(day, 11) + step * SECOND, **changes) for user in who for step in range(90)
        ]
    records += [work(random, "blue-poller", at(0) + step * 30 * MINUTE) for step in range(48 * 9 + 9)]
    records = [each for each in records if not at(5) <= each["ts"] < at(6) or each["user"] == "blue-poller"]
    return [each | {"tiny": random.lognormvariate(-9, 1)} if each["ts"] > at(1) else each for each in records]


def joined(states):
    """One state of all shards': tables and watched entities by key, and the rest as each has it alike."""
    first = states[0]
    if isinstance(first, list):
        return [joined(each) for each in zip(*states, strict=True)]
    if not isinstance(first, dict):
        assert len({encode({"state": each}) for each in states}) == 1
        return first
    if "rows" in first:
        lines = {line for table in states for line in zip(*columns_of(table), strict=True)}
        return sorted(lines)
    if "names" in first:
        watched = sorted(
            pair for each in states for pair in zip(each["names"], each["keys"].tolist(), strict=True)
        )
        return [
            watched,
            joined(
                [{name: each[name] for name in sorted(each.keys() - {"names", "keys"})} for each in states]
            ),
        ]
    return {name: joined([each[name] for each in states]) for name in first}


def columns_of(table):
    for part in table.values():
        for column in part.values() if isinstance(part, dict) else [part]:
            yield [line.tobytes() for line in column]


def outcome(records, scope, count, parameters, parents=None):
    """The findings, the risks and each shard's state."""

    def work(shard):
        state = parents and decode(encode(parents[shard.number % len(parents)]))
        return run(records, scope._replace(shard=shard), looks=6, state=state, parameters=parameters)

    runs = on_shards(count, work) if count > 1 else [work(Shard())]
    assert all(each.about(None) == runs[0].about(None) for each in runs)
    findings = runs[0].about(None) + [each for own in runs for each in own.findings if each.alert.entity]
    risks = [
        sorted(pair for close in closes for pair in zip(close.entities, close.risks.tolist(), strict=True))
        for closes in zip(*(each.closes for each in runs), strict=True)
    ]
    findings.sort(key=lambda each: (each.alert.time, each.alert.id))
    return findings, risks, [each.detector.state() for each in runs]


@pytest.mark.parametrize(
    ("seed", "peers", "window", "parameters", "entities"),
    [
        (0, "", "1d", DEFAULTS, {}),
        (1, "team", "1d", CRAMPED, {"max_entities": 24}),
        (2, "", "8h", CRAMPED, {}),
    ],
)
def test_any_number_of_shards_and_any_split_give_the_same(seed, peers, window, parameters, entities):
    records = eventful(seed)
    scope = scope_of(OFFICE | {"peers": peers, "numbers": ["bytes", "tiny"]}, window, entities=entities)
    findings, risks, states = outcome(records, scope, 1, parameters)
    assert len({each.alert.entity for each in findings} - {None}) >= 3
    assert any(each.alert.entity is None for each in findings)
    expected = findings, risks, encode({"state": joined(states)})
    for counts in ((2,), (3,), (1, 2, 6)):
        found, risks, states = [], [], None
        for count, start, end in zip(counts, (0, 6, 9), (*(6, 9)[: len(counts) - 1], 99), strict=False):
            part = [each for each in records if at(start) <= each.get("place", each["ts"]) < at(end)]
            more, their_risks, states = outcome(part, scope, count, parameters, states)
            found, risks = found + more, risks + their_risks
        assert (found, risks, encode({"state": joined(states)})) == expected


def test_a_shard_without_any_entity_takes_part_all_the_same():
    records = [each for each in eventful(0) if each["user"] in ("green-0", "green-1")]
    (findings, risks, states), many = (outcome(records, scope_of(), count, DEFAULTS) for count in (1, 3))
    assert findings
    assert many[:2] == (findings, risks)
    assert encode({"state": joined(many[2])}) == encode({"state": joined(states)})


def test_a_look_that_shows_nothing_takes_one_round():
    rounds = []

    def gather(part):
        rounds.append(part)
        return [part]

    records, scope = office(4, each=4), scope_of()._replace(shard=Shard(0, 2, gather))
    run(records, scope)
    closing = len(rounds)
    run(records, scope, looks=9)
    assert len(rounds) - 2 * closing == 8  # in the one window after the warm-up


@pytest.mark.parametrize("most", [0, 1, 700, 2000, 5000])
def test_the_best_of_all_shards_are_those_of_one_sorted_list(most):
    random = np.random.default_rng(most)
    keys, worth = random.integers(-(2**55), 2**55, 2000), random.integers(4, size=2000)

    def best(shard):
        is_own = shard.owns(keys)
        return keys[is_own][shard.is_among_best(most, worth[is_own], keys[is_own])]

    assert set(np.concatenate(on_shards(3, best))) == set(keys[np.lexsort((keys, worth))[::-1][:most]])
