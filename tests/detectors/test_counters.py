import numpy as np
import pytest

from peerdrift.config.fields import Fields
from peerdrift.detectors.counters import Counters
from peerdrift.sources.decoder import Decoder
from tests.pipeline import at

FIELDS = Fields(time="ts", entity="host", numbers=("sent",), counters=("sent",))
NONE = np.nan


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([(0, 10), (1, 15), (2, 3), (3, 4)], [NONE, 5, NONE, 1]),
        ([(0, 10), (3, 40), (1, 20), (2, 30), (4, 50)], [NONE, 30, NONE, NONE, 10]),
        ([(0, 10), (9000, 20), (2, 30), (3, 40)], [NONE, 10, NONE, 10]),
        ([(0, -1e308), (1, 1e308), (2, 1e308)], [NONE, NONE, 0]),
    ],
    ids=["a reset", "stragglers", "a stamp far ahead", "a step beyond floating point"],
)
def test_a_counter_becomes_its_differences(readings, expected):
    records = [{"ts": at(hour), "host": "a", "sent": sent} for hour, sent in readings]
    events = Counters(FIELDS).differences(Decoder(FIELDS).objects(records, 0).events)
    np.testing.assert_array_equal(events.numbers[:, 0], expected)
