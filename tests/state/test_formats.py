"""What a released version stored must open in every later one.

`python -m tests.state.test_formats` stores the fixtures of the current format: a small one that reads a
file, and the shop that test_resume.py opens.
"""

import pickle
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import pytest

from peerdrift.config.settings import Settings, load_settings
from peerdrift.detectors.records.generation import Generation
from peerdrift.detectors.records.sample import RecordSample
from peerdrift.errors import UsageError
from peerdrift.flows.context import Context
from peerdrift.flows.dataflow import build
from peerdrift.flows.job import Job, Live
from peerdrift.jobs.live import run
from peerdrift.state import codec
from peerdrift.state.history import History
from peerdrift.state.migrations.history import STEPS
from peerdrift.state.store import open_store
from tests.pipeline import DRIFTER, FIELDS, append, at, configure, facts, logged, peerdrift, read, stream
from tests.state import shop

FORMATS = Path(__file__).with_name("formats")
EVENTS = stream(users=30, odd_every=400)
STORED = 1300  # rows that the fixture has read; it stopped in the middle of a window, before the drift


def unpack(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    return folder / "peerdrift.toml"


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("state-*")), ids=lambda path: path.name)
@pytest.mark.parametrize("workers", [1, 3])  # three split its shards
def test_a_stored_state_opens_whole_and_resumes(archive, workers, tmp_path):
    config, state = unpack(archive, tmp_path), tmp_path / "state"
    before = logged(state)
    assert before
    generation = Generation.from_state(codec.decode(open_store(None, "", state).current()))
    assert generation.score_one(EVENTS[399]) > generation.score_one(EVENTS[398])

    append(tmp_path / "logs/a.jsonl", EVENTS[STORED:])
    peerdrift("run", config, "--workers", workers)
    assert facts(state)["rows"]["used"] == len(EVENTS)
    assert logged(state).startswith(before)
    assert [a["entity"] for a in read(tmp_path / "alerts.jsonl") if a["type"] == "entity.drifted"] == [
        DRIFTER
    ]


@pytest.mark.parametrize("name", ["state-1-history-1.tar.xz", "state-2-history-1.tar.xz"])
def test_a_replay_is_exact_after_an_upgrade_and_says_that_it_is_not_before(name, tmp_path):
    def replay(start):
        return peerdrift(
            "replay", config, "--from", at(start), "--to", at(7), "--out", tmp_path / "out"
        ).stderr

    config = unpack(FORMATS / name, tmp_path)
    append(tmp_path / "logs/a.jsonl", EVENTS[STORED:])
    assert "an earlier release judged" in replay(5)
    peerdrift("run", config)
    assert "an earlier release judged" in replay(4)
    assert "may differ" not in replay(5)
    live = [alert for alert in read(tmp_path / "alerts.jsonl") if at(5) <= alert["window_start"] < at(7)]
    assert read(tmp_path / "out/alerts.jsonl") == live != []


@pytest.mark.parametrize("name", ["snapshot", "history.db"])
def test_a_newer_state_is_refused_by_name_and_left_untouched(name, tmp_path):
    config, history = unpack(max(FORMATS.glob("state-*")), tmp_path), tmp_path / "state/history.db"
    if name == "snapshot":
        with closing(History(history)) as opened:
            opened.set_facts(snapshot_format=99)
    else:
        with closing(sqlite3.connect(history)) as opened:
            opened.execute("pragma user_version = 99")

    before = files(tmp_path)
    refusal = peerdrift("run", config, status=2).stderr
    assert name in refusal
    assert "format version 99" in refusal
    assert files(tmp_path) == before


def test_a_run_with_other_foundations_leaves_an_old_state_untouched(tmp_path):
    unpack(FORMATS / "state-2-history-1.tar.xz", tmp_path)
    settings, before = load_settings(configure(tmp_path, window={"size": "2h"})), files(tmp_path)
    with pytest.raises(UsageError, match="settings that have changed"):
        run(settings, Event())
    assert files(tmp_path) == before


def test_no_record_that_waited_to_be_learned_is_lost(tmp_path):
    unpack(FORMATS / "shop-2-history-1.tar.xz", tmp_path)
    with closing(sqlite3.connect(next(tmp_path.rglob("part-0.sqlite3")))) as opened:
        rows = opened.execute("select ser_change from snaps where step_id = 'peerdrift.admit'").fetchall()
    waiting = []
    for blob in (pickle.loads(row) for (row,) in rows):
        outline, tensors = codec.verify(blob)
        old, new = codec._rebuild(outline["state"], tensors)["set"], codec.decode(blob)["set"]
        if curator := old["curator"]:
            parts = [curator["disturbance"]["held"], *curator["lookout"]["waiting"], *old["arrived"]]
            waiting.append([time for part in parts for time in part["events"]["time"]])
            assert RecordSample.from_state(*new["arrivals"]["pieces"]).time.tolist() == waiting[-1]
    assert any(waiting)


def test_a_newer_generation_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(codec, "VERSION", 99)
        stored = codec.encode({})
    with pytest.raises(UsageError, match="format version 99"):
        codec.decode(stored)


def test_the_steps_keep_the_ids_under_which_their_snapshots_are_stored():
    flow = build(Context(Job(Settings(fields=FIELDS), Live(), Path(), "", Path()), print, print), leads=True)
    kinds = ("input", "stateful_batch", "output")
    ids = {step.step_id for step in flow.substeps if type(step).__name__ in kinds}
    assert ids >= {f"peerdrift.{name}" for name in ("feed", "admit", "tree", "judge", "gather")}


def read_a_file(folder):
    append(folder / "logs/a.jsonl", EVENTS[:STORED])
    peerdrift("run", configure(folder), "--workers", 2)  # so that it has two shards
    shutil.rmtree(folder / "state/checkpoints", ignore_errors=True)


def store(name, fill):
    path = FORMATS / f"{name}-{codec.VERSION}-history-{max(STEPS)}.tar.xz"
    with TemporaryDirectory() as folder:
        fill(Path(folder))
        with tarfile.open(path, "w:xz", preset=9) as archive:
            archive.add(folder, ".")


if __name__ == "__main__":
    store("state", read_a_file)
    store("shop", shop.live_until_the_stop)
