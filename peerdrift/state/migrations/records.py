"""The migration of the record detector, and of its published generations, to format 3.

Their ordinary records are kept. The models are fitted to them again when the state is opened.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from peerdrift.core.arrays import State
from peerdrift.core.events import Events

if TYPE_CHECKING:
    from peerdrift.detectors.records.sample import RecordSample


def upgrade_records(state: State) -> State:
    match state:
        case {"yardstick": {"reference": events}}:
            count = len(events["time"])
            sample = _sample(
                {"events": events, "habits": np.empty((count, 0), np.float32), "sizes": np.zeros(count)}
            )
            return _generation(state, sample, sample[:0])
        case {"set": {"habits": _} as own}:
            return state | {"set": _detector(own)}
        case {"records": {"habits": _} as own}:
            return state | {"records": _detector(own)}
    return state


def _detector(old: State) -> State:
    kept = {key: old[key] for key in ("notices", "labelled", "retrain")}
    if not (curator := old["curator"]):  # the profiles follow from the records that wait
        return kept | {"held": [sample["events"] for sample in old["arrived"]]}
    # The pattern from before the last change supplies the earlier records.
    pattern, former = curator["pattern"], curator["former"]
    recent = _ordinary(pattern["settled"])
    earlier = _ordinary(former["settled"]) if former else recent[:0]
    unlearned = [curator["disturbance"]["held"], *curator["lookout"]["waiting"], *old["arrived"]]
    arrived = _measured(list(map(_sample, unlearned)), recent, earlier)
    policy = {
        "generation": _generation(pattern["generation"], recent, earlier),
        "reference": {
            "has_stored": True,
            "recent": recent[:0].state(),
            "earlier": earlier.state(),
            "draws": np.zeros(len(earlier)),
            "entities": int(np.count_nonzero(np.unique(recent.entities))),
        },
        "quarantine": None,
        "counts": [len(recent), 0, 0, 1],
    }
    arrivals = {"pieces": [arrived.state()], "odd": 0}
    return kept | {"profiles": old["habits"], "policy": policy, "arrivals": arrivals}


def _generation(old: State, recent: "RecordSample", earlier: "RecordSample") -> State:
    return {
        "number": old["number"],
        "fields": old["fields"],
        "samples": [recent.state(), earlier.state()],
        "ranking": {"detector": old["ranking"]["detector"]["kind"].lower()},
        "sensitivity": old["yardstick"]["sensitivity"],
        "flood": None,
    }


def _ordinary(old: State) -> "RecordSample":
    return _sample(old)[old["sizes"] <= 1]


# These import late, because the detector's kernels are slow to load and most states need no migration.


def _sample(old: State) -> "RecordSample":
    from peerdrift.detectors.records.hashed import HashedRecords
    from peerdrift.detectors.records.sample import RecordSample

    events = Events.from_state(old["events"])
    return replace(RecordSample.of(events, HashedRecords.of(events), old["habits"]), sizes=old["sizes"])


def _measured(parts: list["RecordSample"], recent: "RecordSample", earlier: "RecordSample") -> "RecordSample":
    """Records that were scored, but not yet screened for outliers. The next review takes them in."""
    from peerdrift.detectors.records.parameters import DEFAULTS
    from peerdrift.detectors.records.scorer import NeighbourScorer

    sample, scorer = recent.concat(parts), NeighbourScorer(recent, earlier, DEFAULTS)
    return replace(sample, sizes=scorer.measure(sample.hashed(), sample.profiles).sizes)
