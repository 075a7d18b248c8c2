"""What the shards of a population report, once merged, is what a single one reports."""

from dataclasses import asdict
from itertools import groupby

import pytest

from peerdrift.config.settings import Settings
from peerdrift.core.findings import WindowReport
from peerdrift.detectors.ensemble import Ensemble
from peerdrift.detectors.shards import WHOLE
from peerdrift.flows.sharding import Sharding
from peerdrift.sources.decoder import Decoder
from peerdrift.state.codec import encode
from tests.detectors.sharding import on_shards
from tests.pipeline import FIELDS, at, stream

SETTINGS = Settings(fields=FIELDS | {"entity": ["user", "host"]}, window={"size": "1h"})


@pytest.fixture(scope="module")
def windows():
    """A drifter, a team that moves, a burst, rows that two users share, and an hour without any entity."""
    records = stream(hours=10)
    for row, record in enumerate(records):
        record["host"] = f"host-{int(record['user'][1:]) % 7}"
        if record["ts"] >= at(8) and record["tool"].startswith("tool-0"):
            record["tool"] += "-new"
        if row % 50 == 0:
            record["user"] = [record["user"], "u001"]
    records += [{"ts": at(6.1), "user": "u020", "host": "host-1", "tool": "x", "bytes": 1}] * 300
    records += [{"ts": at(10.2), "tool": "x", "bytes": 1}]
    events = Decoder(SETTINGS.fields).objects(sorted(records, key=lambda record: record["ts"]), 0).events
    rows = groupby(range(len(events)), lambda row: SETTINGS.windows.around(int(events.time[row])))
    return [(window, events[own[0] : own[-1] + 1]) for window, group in rows if (own := list(group))]


def reports(windows, shard):
    ensemble = Ensemble(SETTINGS, shard=shard)
    sharding = Sharding(SETTINGS.fields, {}, ["key"] * shard.count)
    for window, events in windows:
        middle = (window.start + window.end) // 2
        for time, is_own in ((middle, events.time < middle), (window.end, events.time >= middle)):
            ensemble.update(sharding.split(events[is_own])[shard.number], window)
            yield from ensemble.judge(window, time)


def plain(report):
    verdict = report.verdict and asdict(report.verdict) | {"top_values": report.verdict.top_values.cells()}
    alerts = [finding.alert.to_json() for finding in report.findings]
    return alerts, encode({"verdict": verdict, "risks": report.risks})


@pytest.mark.parametrize("count", [2, 5])
def test_any_number_of_shards_gives_the_same_findings_events_verdicts_and_risks(windows, count):
    whole = list(reports(windows, WHOLE))
    shards = on_shards(count, lambda shard: list(reports(windows, shard)))
    merged = map(WindowReport.merged, zip(*shards, strict=True))
    assert list(map(plain, merged)) == list(map(plain, whole))

    told = {
        each.alert.type for report in whole for each in report.findings if each.alert.evidence.get("events")
    }
    assert told == {"entity.drifted", "entity.unusual", "group.shifted"}
