import os
import pickle
import shutil
import sqlite3
from contextlib import closing
from threading import Event

import pytest

from peerdrift.config.settings import load_settings
from peerdrift.errors import Crash, PeerdriftError, UsageError
from peerdrift.jobs.check import trials
from peerdrift.jobs.live import run
from peerdrift.jobs.repair import check_state, mend, naming_the_cause
from peerdrift.jobs.state_folder import StateFolder
from peerdrift.state.codec import DamagedState, encode
from peerdrift.state.recovery import Recovery
from peerdrift.state.store import open_store
from tests.pipeline import DRIFTER, append, at, configure, read
from tests.state.test_formats import EVENTS, FORMATS, STORED, files, unpack

PARTITION, BLOBS = "recovery/part-0.sqlite3", "recovery/annex/*/*"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return unpack(FORMATS / "shop-2-history-1.tar.xz", tmp_path_factory.mktemp("shop")).parent


@pytest.fixture
def state(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("BROKERS", "unused.invalid")
    shutil.copytree(shop, tmp_path, dirs_exist_ok=True)
    return StateFolder(load_settings(tmp_path / "peerdrift.toml"))


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def empty(path):
    os.truncate(path, 0)


def junk(path):
    path.write_bytes(b"junk" * 5000)


def blot(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\xff" * 20_000)


def flip_a_snapshot(path):
    stored = pickle.dumps(encode({"name": "ann"}).replace(b"ann", b"bob"))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("update snaps set ser_change = ? where state_key = 'feed'", (stored,))


def harm(state, pattern, how):
    assert [how(path) for path in list(state.path.glob(pattern))]


@pytest.mark.parametrize(
    ("pattern", "how", "message"),
    [
        *((PARTITION, how, "part-0.sqlite3 is damaged.*Delete") for how in (cut, junk, flip_a_snapshot)),
        *((BLOBS, how, r"annex/\w+/\w+ is damaged.*Delete") for how in (cut, blot, os.unlink)),
        *(("history.db", how, "history.db is .*Restore") for how in (cut, junk, empty, os.unlink)),
    ],
)
def test_a_run_names_the_damaged_file_and_the_remedy_and_changes_nothing(state, pattern, how, message):
    harm(state, pattern, how)
    before = files(state.path)
    with pytest.raises(UsageError, match=message):
        run(state.settings, Event())
    assert files(state.path) == before


def test_damage_deep_in_the_history_is_found_by_check_and_after_a_crash(state):
    check_state(state)
    blot(state.history)
    with pytest.raises(UsageError, match=r"history\.db is damaged"):
        dict(trials(state.settings))["state"]()
    with pytest.raises(UsageError, match=r"history\.db is damaged"), naming_the_cause(state):
        raise Crash("DatabaseError", "")


def test_a_sound_folder_is_not_blamed(state):
    with pytest.raises(Crash), naming_the_cause(state):
        raise Crash("ZeroDivisionError", "")
    with pytest.raises(PeerdriftError, match="reference store is damaged"), naming_the_cause(state):
        raise DamagedState("it does not match its checksum")


@pytest.mark.parametrize(("pattern", "how"), [("recovery", shutil.rmtree), (PARTITION, empty)])
def test_lost_snapshots_are_taken_from_the_checkpoint(state, caplog, pattern, how):
    harm(state, pattern, how)
    mend(state)
    assert "is lost, so the source is read again from the checkpoint" in caplog.text
    state.recovery.snapshots.verify()
    assert list(state.path.glob(BLOBS))


@pytest.mark.parametrize(("facts", "pattern"), [({"kept_since": at(8)}, ""), ({"warm_up": "done"}, "*")])
def test_lost_snapshots_are_refused_if_the_past_cannot_be_repeated(state, facts, pattern):
    state.set_facts(**facts)
    shutil.rmtree(state.recovery.folder)
    if pattern:
        shutil.rmtree(state.path / "checkpoints")
    with pytest.raises(UsageError, match=r"cannot be rebuilt\. Restore"):
        mend(state)


@pytest.mark.parametrize(("pattern", "how"), [("{}.sqlite3", cut), ("{}.annex/*/*", blot)])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(state, tmp_path, caplog, pattern, how):
    state.take_checkpoint()
    older, newer = state.checkpoints.clocks()
    harm(state, f"checkpoints/{pattern.format(newer)}", how)
    assert state.checkpoints.restore_before(newer + 1, Recovery(tmp_path / "replay")) == older
    assert f"checkpoints/{newer}" in caplog.text


def test_a_broken_line_of_the_ledger_is_named(tmp_path):
    settings = load_settings(unpack(FORMATS / "state-2-history-1.tar.xz", tmp_path))
    ledger = tmp_path / "state/files.ledger"
    ledger.write_bytes(b"junk" + ledger.read_bytes())
    with pytest.raises(UsageError, match=r"files\.ledger is damaged\. Restore"):
        run(settings, Event())


def test_a_run_rebuilds_its_snapshots_and_its_store_but_refuses_an_older_history(tmp_path, caplog):
    settings = load_settings(configure(tmp_path))
    append(tmp_path / "logs/a.jsonl", EVENTS[:STORED])
    run(settings, Event())
    older = (tmp_path / "state/history.db").read_bytes()
    shutil.rmtree(tmp_path / "state/recovery")
    for path in tmp_path.glob("state/reference.db*"):
        junk(path)
    append(tmp_path / "logs/a.jsonl", EVENTS[STORED:])
    assert run(settings, Event())["used"] == len(EVENTS)
    assert "reference.db is damaged" in caplog.text
    assert "read again from its first row" in caplog.text
    assert open_store(None, "", tmp_path / "state").current()
    sent = read(tmp_path / "alerts.jsonl")
    assert len({alert["id"] for alert in sent}) == len(sent) > 1
    assert [alert["entity"] for alert in sent if alert["type"] == "entity.drifted"] == [DRIFTER]

    (tmp_path / "state/history.db").write_bytes(older)
    with pytest.raises(UsageError, match=r"history\.db is damaged: it is older than the snapshot"):
        run(settings, Event())
