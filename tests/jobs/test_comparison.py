import json
from contextlib import closing
from dataclasses import replace

from peerdrift.config.settings import Settings
from peerdrift.core.windows import SECOND, Window, to_iso
from peerdrift.flows.job import Job, Replay
from peerdrift.jobs.comparison import compare
from peerdrift.state.alert_log import AlertLog
from tests.web.sample import drift, odd_record, window


def replayed(folder, size, days, alerts):
    folder.mkdir()
    settings = Settings(fields={"time": "ts", "entity": "user", "numbers": ["bytes"]}, window={"size": size})
    span = Window(window(days[0]).start, window(days[-1]).end)
    job = Job(settings, Replay(), folder, "replay", folder, span=span)
    with closing(AlertLog(job.history)) as log:
        log.append(alerts)
    return job


def test_another_window_size_neither_gains_what_is_out_of_range_nor_loses_the_same_drift(tmp_path):
    ours = [drift("same", day=6), drift("lost", day=7)]
    theirs = [drift("same", day=11), *(odd_record("gained", 200, day) for day in (5, 7, 8))]
    job = replayed(tmp_path / "this", "1d", range(6, 8), ours)
    compare(job, replayed(tmp_path / "other", "1w", range(5, 12), theirs), "other.toml")
    found = json.loads((job.folder / "comparison.json").read_text())
    assert found["kept"] == 1
    assert [[alert["id"] for alert in found[side]] for side in ("lost", "gained")] == [
        [ours[1].id],
        [theirs[2].id],
    ]
    assert found["range"] == ["2025-01-07T00:00:00Z", "2025-01-09T00:00:00Z"]
    assert found["settings"] == [{"key": "[window] size", "this": "1d", "other": "1w"}]


def test_an_incident_that_is_told_by_another_of_its_records_is_neither_gained_nor_lost(tmp_path):
    def record(name, hour, cause):
        time = to_iso(window(1).start + hour * 3600 * SECOND)
        return replace(odd_record(name, hour), time=time, evidence={"causes": {cause: 1}})

    ours = [record("ann", 1, "bytes high"), record("bob", 1, "bytes high")]
    theirs = [record("ann", 2, "bytes high"), record("bob", 2, "app rare")]
    job = replayed(tmp_path / "this", "1d", [1], ours)
    compare(job, replayed(tmp_path / "other", "1d", [1], theirs), "other.toml")
    found = json.loads((job.folder / "comparison.json").read_text())
    assert (found["kept"], [alert["entity"] for alert in found["lost"] + found["gained"]]) == (1, ["bob"] * 2)
