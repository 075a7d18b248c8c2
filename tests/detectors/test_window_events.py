from random import Random
from types import SimpleNamespace

import pytest

from peerdrift.config.fields import Fields
from peerdrift.config.settings import Settings
from peerdrift.core.findings import Finding
from peerdrift.detectors.contract import Scope
from peerdrift.detectors.window_events import WindowEvents
from peerdrift.sources.decoder import Decoder
from tests.pipeline import at

FIELDS = Fields(time="ts", entity=["user", "host"], numbers=("bytes",))


@pytest.mark.parametrize("seed", range(3))
def test_each_look_finds_all_events_of_the_entities_that_it_asks_for(seed):
    random, kept, records = Random(seed), WindowEvents(), []
    for _ in range(6):
        batch = [
            {"ts": at(0), "user": random.sample("abcdefg", random.randrange(3)), "host": random.choice("axy")}
            for _ in range(random.choice([1, 20]))
        ]
        kept.add(Decoder(FIELDS).objects(batch, len(records)).events)
        records += batch
        field, names = random.choice(["user", "host"]), random.sample("abxz", 3)
        expected = {name: [row for row, own in enumerate(records) if name in own[field]] for name in names}
        about_all = finding(None)._replace(members=names)
        *found, shared = kept.behind(
            [*map(finding, names), about_all], Scope.of(Settings(fields=FIELDS), field)
        )
        assert [rows_of(events) for events in found] == list(expected.values())
        assert rows_of(shared) == sorted({row for rows in expected.values() for row in rows})


def finding(entity):
    return Finding(SimpleNamespace(entity=entity), {})


def rows_of(events):
    return events.row.tolist() if events else []
