"""A state that is split among more and more shards, with one window that takes two segments of the buffer."""

import subprocess
from contextlib import closing

import pytest

from peerdrift.config.settings import load_settings
from peerdrift.flows.router import SEGMENT
from peerdrift.jobs.state_folder import StateFolder
from peerdrift.state.history import History
from tests.pipeline import COMMAND, append, at, configure, logged, peerdrift, rows_read, running, stream
from tests.servers import free_hosts, wait_until

USERS, BUSY_HOUR = 2500, 3


def scores(folder, since=""):
    with closing(History(folder / "history.db")) as history:
        return [row for row in history.entity_scores() if row[1] >= since]


@pytest.fixture(scope="module")
def events():
    usual = stream(hours=8, users=USERS, each=3, odd_every=3000)
    busy = stream(hours=BUSY_HOUR + 1, users=USERS, each=28, odd_every=3000)[-28 * USERS :]
    return usual[: BUSY_HOUR * 3 * USERS] + busy + usual[(BUSY_HOUR + 1) * 3 * USERS :]


@pytest.mark.slow
def test_it_outlasts_a_stop_a_kill_a_checkpoint_and_a_move_to_two_hosts(events, tmp_path, redis_server):
    calm, state = tmp_path / "calm", tmp_path / "state"
    append(calm / "logs/a.jsonl", events)
    peerdrift("run", configure(calm))

    past_a_segment, last_hours = BUSY_HOUR * 3 * USERS + SEGMENT + 1000, len(events) - 6 * USERS
    config = configure(tmp_path, state={"snapshot_seconds": 0.05, "name": "shop"})
    append(tmp_path / "logs/a.jsonl", events[:past_a_segment])
    peerdrift("run", config)
    with StateFolder(load_settings(config)) as folder:
        folder.take_checkpoint()
    append(tmp_path / "logs/a.jsonl", events[past_a_segment:last_hours])
    process = subprocess.Popen([*COMMAND, "run", config, "--workers", "2", "--batch-size", "50"])
    wait_until(lambda: rows_read(state) > last_hours - 4 * USERS, 120)
    process.kill()
    process.wait()

    append(tmp_path / "logs/a.jsonl", events[last_hours:])
    hosts = free_hosts(2)
    config = configure(tmp_path, state={"store": redis_server.url, "name": "shop"}, cluster={"hosts": hosts})
    with running(config, "--host", 1) as assistant:
        peerdrift("run", config)
        assistant.wait(30)
    assert logged(state) == logged(calm / "state") != b""
    assert scores(state) == scores(calm / "state")

    peerdrift("replay", config, "--from", at(5), "--to", at(7), "--out", tmp_path / "again")
    assert scores(tmp_path / "again") == scores(state, since=at(5)) != []
