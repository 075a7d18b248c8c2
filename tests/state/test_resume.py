"""A stored state folder with tenants, feedback and a Kafka position goes on as if it had never stopped."""

import os
from collections import Counter
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from peerdrift.config.settings import load_settings
from peerdrift.jobs.check import trials
from peerdrift.state.database import connect_to_read
from peerdrift.state.history import History
from peerdrift.state.queries import alerts, entities, overview
from peerdrift.state.queries.reader import reading
from peerdrift.state.queries.silences import silences
from peerdrift.state.recovery import Recovery
from peerdrift.web.report import write_report
from tests.pipeline import at, facts, peerdrift, read
from tests.state import shop
from tests.state.test_formats import FORMATS, files, unpack

DRIFT, OUTLIER = "entity.drifted", "record.outlier"


def stored_alerts(folder):
    with reading(folder) as db:
        return {alert["id"]: alert for alert in alerts.highest_first(db)}


@pytest.fixture(scope="module", params=sorted(FORMATS.glob("shop-*")), ids=lambda path: path.name)
def resumed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    config, state = unpack(request.param, folder), folder / "state"
    assert bool(list(state.glob("recovery/annex/*/*"))) == request.param.name.startswith("shop-2")
    before = files(state)
    sent, stored = read(folder / "alerts.jsonl"), stored_alerts(state)
    with shop.topic() as (environment, produce), patch.dict(os.environ, environment):
        produce()
        replay = ("--from", at(8), "--to", at(12), "--out", folder / "again")
        peerdrift("replay", config, *replay)
        assert "will be resumed" in dict(trials(load_settings(config)))["state"]()
        assert files(state) == before
        peerdrift("run", config)
    news = read(folder / "alerts.jsonl")[len(sent) :]
    return SimpleNamespace(folder=folder, state=state, sent=sent, stored=stored, news=news)


def told(found, kind, user):
    """The windows in which the user was reported."""
    return [alert["window_start"] for alert in found if (alert["type"], alert["entity"]) == (kind, user)]


def test_no_row_is_lost_or_read_twice(resumed):
    rows = facts(resumed.state)["rows"]
    assert (rows["read"], rows["used"], rows["rejected"]) == (len(shop.EVENTS) + 1, len(shop.EVENTS), 1)
    assert len(read(resumed.state / "rejects.jsonl")) == 1


def test_the_open_window_is_judged_whole_for_both_tenants(resumed):
    events = [event for event in shop.EVENTS if event["ts"].startswith(at(8)[:13])]
    with History(resumed.state / "history.db") as history:
        counts = {
            (population, name): records
            for start, population, _, block in history.entity_blocks()
            for name, records in zip(block.names, block.figures["records"], strict=True)
            if start == at(8)
        }
    assert counts == Counter((event["tenant"], event["user"]) for event in events)


def test_old_alerts_are_kept_and_not_sent_again(resumed):
    kept = stored_alerts(resumed.state)
    assert all(kept[alert["id"]]["summary"] == alert["summary"] for alert in resumed.sent)
    assert read(resumed.folder / "alerts.jsonl")[: len(resumed.sent)] == resumed.sent
    assert not resumed.stored.keys() & {alert["id"] for alert in resumed.news}


def test_both_detectors_go_on_without_a_second_warm_up(resumed):
    assert told(resumed.news, OUTLIER, shop.NEW_OUTLIER) == [at(8)]
    # A version that alerts early has told of this drift before the stop, and must not tell it again.
    assert told(resumed.sent + resumed.news, DRIFT, shop.NEW_DRIFTER) == [at(8)]
    with reading(resumed.state) as db:  # the crowd's past is in the file that the snapshot names
        query = "select sum(entities) from moves where former_group > 0 and population = 'crowd'"
        assert db.value(f"{query} and window_start = :start", start=at(8)) == shop.TENANTS["crowd"][0]


def test_false_labels_still_cover_their_like_and_true_ones_do_not(resumed):
    assert not told(resumed.news, OUTLIER, shop.FALSE_OUTLIER)
    assert not told(resumed.news, DRIFT, shop.FALSE_DRIFTER)
    assert told(resumed.news, OUTLIER, shop.TRUE_OUTLIER) == [at(10)]
    assert at(11) in told(resumed.news, DRIFT, shop.TRUE_DRIFTER)


def test_a_silenced_alert_is_stored_and_not_sent(resumed):
    assert told(stored_alerts(resumed.state).values(), OUTLIER, shop.SILENCED) == [at(12)]
    assert not told(resumed.news, OUTLIER, shop.SILENCED)


def test_a_replay_from_the_stored_checkpoint_follows_the_stored_labels(resumed):
    found = read(resumed.folder / "again/alerts.jsonl")
    assert facts(resumed.folder / "again")["rows"]["read"] < len(shop.EVENTS) - shop.TENANTS["crowd"][0] * 2
    assert at(8) in told(found, DRIFT, shop.NEW_DRIFTER)
    assert told(found, OUTLIER, shop.TRUE_OUTLIER) == [at(10)]
    assert not told(found, OUTLIER, shop.FALSE_OUTLIER) + told(found, DRIFT, shop.FALSE_DRIFTER)


def test_the_tombstones_of_the_stored_windows_are_gone(resumed):
    with closing(connect_to_read(resumed.state / "recovery/part-0.sqlite3")) as db:
        assert db.execute("select min(snap_epoch) from snaps where ser_change is null").fetchone()[0] != 1


def test_the_dashboard_shows_the_old_with_the_new(resumed):
    labelled = {
        (a["type"], a["entity"]): a["label"] for a in resumed.stored.values() if a["label"] is not None
    }
    assert labelled == shop.LABELS
    with reading(resumed.state) as db:
        assert len(overview.given_labels(db)) == len(shop.LABELS)
        assert [silence["entity"] for silence in silences(db)] == [shop.SILENCED]
        assert overview.populations(db) == sorted(shop.TENANTS)
        page = entities.entity(db, entity=shop.NEW_DRIFTER, population="shop")
    assert len(page["windows"]) == shop.HOURS - 1
    assert min(resumed.stored) in write_report(resumed.state).read_text()


def test_the_files_beside_a_released_snapshot_go_once_nothing_points_to_them(resumed, tmp_path):
    unused = Recovery(unpack(FORMATS / "shop-2-history-1.tar.xz", tmp_path).with_name("state") / "recovery")
    for recovery, is_kept in ((unused, True), (Recovery(resumed.state / "recovery"), False)):
        recovery.drop_blobs()
        assert recovery.blobs.folder.exists() == is_kept
        recovery.snapshots.verify()
