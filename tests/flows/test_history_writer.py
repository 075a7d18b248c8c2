from contextlib import closing
from dataclasses import replace

import numpy as np
import orjson
from backports import zstd

from peerdrift.config.settings import Settings
from peerdrift.core.findings import WindowReport
from peerdrift.core.windows import DAY, Windows
from peerdrift.flows.context import Context
from peerdrift.flows.history_writer import HistoryWriter
from peerdrift.flows.job import Job, Live, Replay, Status
from peerdrift.flows.messages import ReadProgress, Volume
from peerdrift.state import verdict_rows
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.codec import decode, encode
from peerdrift.state.history import History
from peerdrift.state.migrations.dataflow import upgrade_steps
from tests.alerting.test_alerter import finding
from tests.pipeline import FIELDS
from tests.web.sample import totals_of, verdict


def writer(folder, task, saved, **sections):
    folder.mkdir(exist_ok=True)
    job = Job(Settings.model_validate({"fields": FIELDS, **sections}), task, folder, "", folder)
    return HistoryWriter(Context(job, lambda report: None, None), AlertLog(job.history), saved)


def stored(folder):
    with closing(History(folder / "history.db")) as history:
        return [entity for entity, *_ in history.entity_scores()], totals_of(folder)["entities"]


def test_a_snapshot_carries_the_rest_of_a_verdict_and_does_not_wait_for_it(tmp_path, monkeypatch):
    monkeypatch.setattr(verdict_rows, "ENTITIES_AT_ONCE", 3)
    found, crashed = verdict(1), writer(tmp_path, Live(), {})
    crashed.add_verdict("", WindowReport("user", [], found, np.zeros(len(found.entities))))
    saved = decode(encode(crashed.state()))
    assert stored(tmp_path) == ([], 0)

    writer(tmp_path, Live(), saved).close()
    assert stored(tmp_path) == (sorted(found.entities), len(found.entities))
    writer(tmp_path / "replay", Replay(), saved).close()
    assert stored(tmp_path / "replay") == ([], 0)


def test_a_read_waits_for_only_a_part_of_a_large_verdict(tmp_path, monkeypatch):
    monkeypatch.setattr(verdict_rows, "ENTITIES_AT_ONCE", 1)
    found, history = verdict(1), writer(tmp_path, Live(), {})
    history.add_verdict("", WindowReport("user", [], found, np.zeros(len(found.entities))))
    progress = ReadProgress([], Status({"read": 1}, DAY, 0, {}), None, 0)
    history.take_progress(progress)
    assert 0 < stored(tmp_path)[1] < 10
    history.take_progress(progress)  # nothing has been read since
    assert stored(tmp_path)[1] == len(found.entities)


def test_the_rest_of_a_verdict_in_a_released_snapshot_is_written(tmp_path):
    start, values = "2025-01-01T00:00:00Z", ['["app=a"]', "[]"]
    columns = [[start, "shop"], ["ann", "bob"], [3, 4], [1.5, None], [1, -1], [2, 2], ["", "new"], values]
    saved = upgrade_steps({"rejects": 0, "unwritten": [zstd.compress(orjson.dumps(columns))]})
    writer(tmp_path, Live(), saved).close()
    with History(tmp_path / "history.db") as history:
        assert list(history.entity_scores()) == [
            ("ann", start, 1.5, 2, "shop", "user", None),
            ("bob", start, None, 2, "shop", "user", None),
        ]


def test_a_second_verdict_on_a_window_replaces_the_first(tmp_path):
    found, history = verdict(1), writer(tmp_path, Live(), {})
    for own in (replace(found, groups=found.groups + 50), found):
        history.add_verdict("", WindowReport("user", [], own, np.zeros(len(found.entities))))
    history.close()
    assert totals_of(tmp_path)["entity_windows_judged"] == np.count_nonzero(~np.isnan(found.scores))


def test_a_stragglers_alert_is_kept_for_the_retention_and_until_a_snapshot_lies_past_it(tmp_path):
    history = writer(tmp_path, Live(), {}, state={"retention": "5d"})
    history.take_progress(ReadProgress([], Status({"read": 1}, 10 * DAY, 0, {}), None, 0))
    history.count(Volume(Windows("1h").around(10 * DAY), 1))
    for _ in range(3):
        history.state()
    with AlertLog(tmp_path / "history.db") as log:
        expired, retained = (finding("a", days * 24 * 60).alert for days in (1, 9))
        log.append([expired, retained])
        history.state()
        assert list(log) == [expired, retained]
        for _ in range(2):
            history.state()
        assert list(log) == [retained]
