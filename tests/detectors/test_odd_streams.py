"""On untidy streams too, neither shards, batches nor restarts change what the entity detectors report."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from peerdrift.config.settings import Settings
from peerdrift.core.findings import WindowReport
from peerdrift.detectors.ensemble import Ensemble
from peerdrift.detectors.shards import WHOLE
from peerdrift.flows.sharding import Sharding
from peerdrift.sources.decoder import Decoder
from peerdrift.state.codec import decode, encode
from tests.detectors.sharding import on_shards
from tests.detectors.test_ensemble import plain

pytestmark = pytest.mark.filterwarnings("error")

EXTREMES = [None, 0, -1, 1e-300, 1e300, -1e300]


def odd_settings(random):
    fields = {
        "time": "ts",
        "entity": random.choice(["user", ["user", "host"]]),
        "record_id": random.choice(["", "", "id"]),
        "peers": random.choice(["", "team"]),
    }
    attributes, numbers = random.choice([(2, 2), (2, 2), (2, 0), (0, 2), (1, 1), (1, 0)])
    return Settings(
        fields=fields | {"attributes": ["host", "tool"][:attributes], "numbers": ["bytes", "wild"][:numbers]},
        window={"size": random.choice(["1h", "1d"])},
        entities=random.choice([{}, {"max_entities": 45}, {"forget_after": 1}, {"min_score": -5}]),
        sensitivity=random.choice([1, 1, 10]),
    )


def odd_record(random, user, team):
    record = {
        "user": random.choices([f"u{user}", [f"u{user}", "u0"], f"once{random.random()}"], [40, 1, 1])[0],
        "tool": [f"t{team}-{random.randrange(4)}" for _ in range(random.choice([1, 1, 1, 3]))],
        "host": f"h{team}-{user % 3}" if random.random() < 0.95 else f"once{random.random()}",
        "id": f"r{random.randrange(3000)}",
        "team": f"g{team}",
        "bytes": random.lognormvariate(team, 1),
        "wild": random.choice(EXTREMES) if random.random() < 0.1 else None,
    }
    return {name: value for name, value in record.items() if random.random() < 0.97}


def odd_stream(random, settings):
    """Each window with the events that come before each of its looks. One row in ten is late."""
    teams, window = [user % 4 for user in range(60)], settings.windows.around(1_700_000_000 * 10**6)
    for number in range(12):
        window, step = settings.windows.around(window.end), window.between_looks
        movers = random.choice([[], [random.randrange(60)], range(1, 60, 4), range(2, 60, 8)])
        target = random.randrange(6)
        for user in movers if number > 3 else ():
            teams[user] = target
        users = random.choices(range(60), k=random.choice([1, 30, 500, 500, 500, 500]))
        users += [user for user in movers if number % 2] * 25
        records = [odd_record(random, user, teams[user]) for user in users]
        events = Decoder(settings.fields).objects([each | {"ts": 1e9} for each in records], 0).events
        looks = [*sorted(random.sample(range(window.start + step, window.end, step), 4)), window.end]
        arrivals = [random.randrange(window.start, window.end) for _ in users]
        times = [random.randint(window.start, at) if random.random() < 0.1 else at for at in arrivals]
        events, turns = replace(events, time=np.array(times)), np.searchsorted(looks, arrivals, "right")
        yield window, [(time, events[turns == turn]) for turn, time in enumerate(looks)]


def reports(settings, stream, shard, *, restarts):
    """After a restart it gets the open window's events again, in other batches and without its looks."""
    ensemble, sharding = Ensemble(settings, shard=shard), Sharding(settings.fields, {}, ["key"] * shard.count)
    for window, looks in stream:
        for turn, (time, _) in enumerate(looks):
            first = 0 if restarts and turn % 2 else turn
            if first < turn:
                ensemble = Ensemble(settings, state=decode(encode(ensemble.state())), shard=shard)
            for _, events in looks[first : turn + 1]:
                ensemble.update(sharding.split(events)[shard.number], window)
            yield from ensemble.judge(window, time)


@pytest.mark.parametrize("seed", [0, 3, 29])
def test_shards_and_restarts_leave_no_trace(seed):
    random = Random(seed)
    settings = odd_settings(random)
    stream = list(odd_stream(random, settings))
    whole = list(reports(settings, stream, WHOLE, restarts=False))
    assert any(report.findings for report in whole)
    shards = on_shards(3, lambda shard: list(reports(settings, stream, shard, restarts=True)))
    assert [plain(WindowReport.merged(each)) for each in zip(*shards, strict=True)] == list(map(plain, whole))
