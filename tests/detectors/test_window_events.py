from random import Random

import pytest

from peerdrift.config.fields import Fields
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
        found = kept.of(FIELDS.about(field), {*names, None})
        assert len(found.pop(None)) == len(records)
        assert {name: events.row.tolist() for name, events in found.items()} == {
            name: rows for name, rows in expected.items() if rows
        }
