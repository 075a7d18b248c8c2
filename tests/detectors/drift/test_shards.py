"""Any number of shards gives the same findings, verdicts and model, to the last bit."""

from dataclasses import replace

import numpy as np
import pytest

from peerdrift.core.alerts import AlertType
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts, keys_of
from peerdrift.core.windows import DAY, from_iso
from peerdrift.detectors.contract import Moment
from peerdrift.detectors.drift import dictionary, forecast, grouping, matrices, model, turns
from peerdrift.detectors.drift.detector import DriftDetector
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.state.codec import decode, encode
from tests.detectors.drift.streams import Stream, name, scope_of, window
from tests.detectors.sharding import on_shards

WINDOWS, STEP = 9, DAY // 48
TUNING = DriftParameters(quorum=190)


@pytest.fixture(autouse=True)
def small_bounds(monkeypatch):
    """So that a small stream is sampled, and worked on in blocks, as a large one is."""
    for module, bound, size in [
        (grouping, "SAMPLE", 100),
        (grouping, "SAMPLE_PER_GROUP", 25),
        (forecast, "PILOT", 1000),
        (model, "CUT_FROM", 500),
        (turns, "COMPARED", 15),
        (matrices, "BLOCK", 50),
        (dictionary, "MOST_VALUES", 170),
    ]:
        monkeypatch.setattr(module, bound, size)


def eventful(seed, has_ids):
    """Teams move, split and merge, and two entities drift. Others come, go and work in pairs."""
    moves = dict.fromkeys(range(0, 200, 5), (3, 6, 1)) | dict.fromkeys(range(1, 80, 5), (5, 7, 1))
    moves |= dict.fromkeys(range(2, 200, 5), (7, 3, 1)) | {4: (4, 3, 1), 9: (6, 8, 1)}
    attributes = "action", "resource", "session"
    stream = Stream(records=20, attributes=attributes, numbers=("bytes", "refund"), moves=moves, seed=seed)
    random, windows = np.random.default_rng(seed), []
    for index in range(WINDOWS):
        events = stream.events(index)
        events = events[np.argsort(events.time)]
        owners = np.array([int(entity[1:]) for entity in events.entities.firsts()])
        is_away = (random.random(200) < 0.15) & (np.arange(200) > 9)
        events, owners = events[~is_away[owners]], owners[~is_away[owners]]
        lots = random.random(len(events))
        cells = [
            []
            if lot < 0.01
            else [f"guest{index}-{e}"]
            if lot < 0.013
            else [name(e), name((e + 5) % 200)][: 1 + (lot > 0.97)]
            for e, lot in zip(owners.tolist(), lots.tolist(), strict=True)
        ]
        ids = [
            [f"r{e}-{row // 20}"] if has_ids and row % 3 else []
            for row, e in enumerate((owners % 100).tolist())
        ]
        numbers = np.where(lots[:, None] > [0.9, 0.1], np.nan, events.numbers + 1e6 * (index == WINDOWS - 1))
        texts = Texts.from_cells(ids), Texts.from_cells(cells), events.attributes
        windows.append(Events.unnamed(events.time, events.row, *texts, numbers))
    return stream.fields, windows


def run(count, fields, windows, first=0, parents=None, **settings):
    """What is found at each look and close, merged over the shards; and each shard's last state."""

    def work(shard):
        state = parents and decode(parents[shard.number % len(parents)])
        detector, results = DriftDetector(scope_of(fields, shard=shard, **settings), state, TUNING), []
        for index, events in enumerate(windows, first):
            day, own = window(index), shard.view(events)
            if count > 1 and not len(events.record_id.codes):
                own = own[own.entities.lengths > 0]
            for time in range(day.start + STEP, day.end + 1, STEP):
                if len(batch := own[slice(*own.time.searchsorted([time - STEP, time]))]):
                    detector.update(batch, day)
                results.append(detector.score(Moment(day, time, detector.peers())))
            detector.commit(results[-1])
            results[-1] = replace(results[-1], learned=decode(encode(detector.state())))
        return results, encode(detector.state())

    results, states = zip(*on_shards(count, work), strict=True)
    return [merged(parts) for parts in zip(*results, strict=True)], states


def merged(assessments):
    def alike(items):
        assert all(item == items[0] for item in items)
        return items[0]

    notices = alike([[f for f in each.findings if f.alert.entity is None] for each in assessments])
    drifts = [f for each in assessments for f in each.findings if f.alert.entity is not None]
    whole = {"findings": notices + sorted(drifts, key=lambda finding: finding.alert.entity)}
    if assessments[0].verdict:
        whole["groups"] = alike([each.verdict.group_list for each in assessments])
        whole["model"] = alike([encode(each.learned | {"table": None}) for each in assessments])
        whole["rows"] = sorted(row for each in assessments for row in verdict_rows(each))
        whole["table"] = sorted(row for each in assessments for row in table_rows(each.learned["table"]))
    return whole


def verdict_rows(found):
    verdict = found.verdict
    assert verdict.entities.tolist() == sorted(verdict.entities)
    bits = verdict.scores.view(np.int64), found.risks.view(np.int64)
    columns = verdict.entities, verdict.records, verdict.groups, verdict.former, verdict.reasons, *bits
    return zip(*(column.tolist() for column in columns), verdict.top_values.cells(), strict=True)


def table_rows(table):
    starts, *entries = table["history"]
    histories = (map(bytes, np.split(each, starts[1:-1])) for each in entries)
    return zip(
        *(column.tolist() for key, column in table.items() if key != "history"), *histories, strict=False
    )


@pytest.mark.parametrize(("seed", "has_ids"), [(0, False), (1, True)])
def test_shards_agree_with_one_also_after_they_split(seed, has_ids):
    (fields, windows), settings = eventful(seed, has_ids), {"max_entities": 215}
    expected, _ = run(1, fields, windows, **settings)
    alerts = [finding.alert for each in expected for finding in each["findings"]]
    changes = {alert.evidence["change"] for alert in alerts if alert.type == AlertType.GROUP_SHIFTED}
    assert changes == {"moved", "split", "merged"}
    assert {from_iso(alert.time) % DAY == 0 for alert in alerts if alert.entity} == {True, False}
    assert len(expected[-1]["table"]) == 215

    assert run(3, fields, windows, **settings)[0] == expected
    found, states = [], None
    for count, first in [(1, 0), (2, 3), (4, 6)]:
        part, states = run(count, fields, windows[first : first + 3], first, states, **settings)
        found += part
    assert found == expected


def test_a_shard_may_have_no_entity_in_a_window_or_in_any():
    stream, windows = Stream(entities=120, groups=3, moves=dict.fromkeys(range(0, 120, 3), (4, 5, 1))), []
    for index in range(6):
        events = stream.events(index)
        shards = keys_of(events.entities.firsts()) % 3
        events = events[shards < [2, 2, 1, 0, 2, 2][index]]
        windows.append(events[np.argsort(events.time)])
    expected, _ = run(1, stream.fields, windows)
    assert any(each["findings"] for each in expected)
    assert run(3, stream.fields, windows)[0] == expected
