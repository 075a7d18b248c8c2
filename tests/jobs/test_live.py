import json
import resource
import signal
import subprocess

import httpx
import psutil
import pytest
import redis

from peerdrift.detectors.records.generation import Generation
from peerdrift.state.codec import decode
from peerdrift.state.store import open_store
from tests.kafka import PARTITIONS, KafkaCluster
from tests.pipeline import (
    COMMAND,
    DRIFTER,
    OPTIONS,
    append,
    at,
    configure,
    facts,
    logged,
    peerdrift,
    read,
    rows_read,
    running,
    stream,
    unplaced,
)
from tests.servers import free_hosts, free_port, require, wait_until

EVENTS = stream()
QUICK = {"state": {"snapshot_seconds": 0.05}, "window": {"idle": "1s"}}


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    """An undisturbed run over the whole stream."""
    folder = tmp_path_factory.mktemp("calm")
    append(folder / "logs/a.jsonl", EVENTS)
    peerdrift("run", configure(folder), fresh=True)
    return folder


def sunk(folder):
    return (folder / "alerts.jsonl").read_bytes()


def test_a_run_gives_the_alerts_of_a_scan_and_leaves_the_last_window_open(calm):
    peerdrift("scan", calm / "logs/a.jsonl", *OPTIONS, "--out", calm / "out")
    assert sunk(calm) == logged(calm / "state")
    assert unplaced(read(calm / "alerts.jsonl")) == unplaced(read(calm / "out/alerts.jsonl"))
    assert {alert["type"] for alert in read(calm / "alerts.jsonl")} >= {"entity.drifted", "record.outlier"}
    assert facts(calm / "state")["rows"]["used"] == len(EVENTS)


def test_a_new_state_folder_is_closed_to_other_users(calm):
    assert (calm / "state").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_kills_and_other_numbers_of_workers_change_nothing(calm, tmp_path):
    events = [*EVENTS[:2000], "torn", *EVENTS[2000:]]
    append(tmp_path / "logs/a.jsonl", events)
    config = configure(tmp_path, **QUICK)
    for workers, rows in ((1, 500), (2, 2100), (1, 3600)):
        process = subprocess.Popen([*COMMAND, "run", config, "--workers", str(workers), "--batch-size", "7"])
        wait_until(lambda rows=rows: rows_read(tmp_path / "state") > rows, 120)
        process.kill()
        process.wait()
    peerdrift("run", config, "--workers", 2)
    assert sunk(tmp_path) == logged(tmp_path / "state")
    assert unplaced(read(tmp_path / "alerts.jsonl")) == unplaced(read(calm / "alerts.jsonl"))
    assert [reject["raw"] for reject in read(tmp_path / "state/rejects.jsonl")] == ["torn"]
    assert rows_read(tmp_path / "state") == len(events)


@pytest.mark.slow
def test_a_followed_file_with_redis_wiped_midway_and_a_stop_and_a_second_run_refused(
    calm, tmp_path, redis_server
):
    state = {"store": redis_server.url, "name": "shop"}
    config = configure(
        tmp_path, source={"follow": True}, state=state, window={"idle": "1s", "lateness": "0s"}
    )
    client, store = redis.Redis.from_url(redis_server.url), open_store(redis_server.url, "shop")
    with running(config):
        append(tmp_path / "logs/a.jsonl", EVENTS[:2500])
        wait_until(lambda: rows_read(tmp_path / "state") == 2500)
        assert "another run is using" in peerdrift("run", config, status=2).stderr
        redis_server.stop()
        append(tmp_path / "logs/a.jsonl", EVENTS[2500:3000])
        redis_server.start()
        wait_until(store.current)
    with running(config):
        append(tmp_path / "logs/a.jsonl", EVENTS[3000:])
        wait_until(lambda: rows_read(tmp_path / "state") == len(EVENTS))
    assert sunk(tmp_path) == sunk(calm)

    assert client.keys() == [b"peerdrift:shop:generations"]
    assert client.hlen("peerdrift:shop:generations") <= 3
    generation = Generation.from_state(decode(store.current()))
    assert generation.score_one(EVENTS[699]) > 2 * generation.score_one(EVENTS[698])


def test_the_metrics_show_a_run_that_waits_for_redis(tmp_path, redis_server):
    address = f"127.0.0.1:{free_port()}"

    def age():
        lines = httpx.get(f"http://{address}/metrics", trust_env=False).text.splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith("peerdrift_progress_age"))

    settings = {"source": {"follow": True}, "state": {"store": redis_server.url}, "web": {"listen": address}}
    with running(configure(tmp_path, **settings)):
        wait_until(lambda: "rows" in facts(tmp_path / "state"))
        redis_server.stop()
        append(tmp_path / "logs/a.jsonl", EVENTS[:600])
        wait_until(lambda: age() > 3)
        redis_server.start()
        wait_until(lambda: age() < 1)


def test_kafka_with_an_empty_partition_an_outage_metrics_and_json_logs(tmp_path):
    port = free_port()

    def get(path):
        return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False)

    with KafkaCluster() as cluster:
        topic, used = cluster.new_topic(), range(PARTITIONS - 1)
        for partition in used:
            cluster.produce(topic, EVENTS[partition :: len(used)], partition)
        source = {"type": "kafka", "brokers": cluster.address, "topics": [topic]}
        config = configure(
            tmp_path, source=source, web={"listen": f"127.0.0.1:{port}"}, window={"idle": "2s"}
        )
        with running(config, "--json-logs"):
            wait_until(lambda: rows_read(tmp_path / "state") > 4600)
            cluster.pause()
            assert (get("/healthz").status_code, get("/readyz").status_code) == (200, 200)
            cluster.resume()
            cluster.produce(topic, [b"not json"])
            wait_until(lambda: 'peerdrift_rows_total{outcome="rejected"} 1.0' in get("/metrics").text)
            metrics = get("/metrics").text
        assert cluster.committed("peerdrift", topic, 1) == len(EVENTS) // len(used)

    assert [a["entity"] for a in read(tmp_path / "alerts.jsonl") if a["type"] == "entity.drifted"] == [
        DRIFTER
    ]
    assert facts(tmp_path / "state")["rows"]["late"] == 0
    assert 'peerdrift_alerts_total{type="entity.drifted"} 1.0' in metrics
    assert {line["level"] for line in read(config.with_suffix(".log"))} >= {"info"}
    subprocess.run(
        [require("promtool", "prometheus"), "check", "metrics"], input=metrics, text=True, check=True
    )


def test_a_warm_up_tells_nobody_and_the_first_live_window_is_judged(calm, tmp_path):
    history = append(tmp_path / "history.jsonl", EVENTS[:3000])
    config = configure(tmp_path, source={"type": "stdin"}, sinks=[{"type": "stdout"}])
    live = "".join(json.dumps(event) + "\n" for event in EVENTS[3000:])
    printed = peerdrift("run", config, "--warm-from", history, input=live).stdout
    expected = [alert for alert in read(calm / "alerts.jsonl") if alert["window_start"] >= at(5)]
    assert unplaced(list(map(json.loads, printed.splitlines()))) == unplaced(expected)
    assert DRIFTER in {alert["entity"] for alert in expected}
    stored = list(map(json.loads, logged(tmp_path / "state").splitlines()))
    assert unplaced(stored) == unplaced(read(calm / "alerts.jsonl"))


def test_an_incident_of_which_nobody_hears_hides_no_other_alert(tmp_path):
    """The first record is in the warm-up, and the third is silenced. Each run resumes the one before."""
    events = stream(hours=3, odd_every=10**6)
    for row, user in {990: "u001", 1010: "u002", 1400: "u003", 1450: "u004", 1500: "u005"}.items():
        events[row] |= {"user": user, "bytes": 10**6}
    config, history = configure(tmp_path), append(tmp_path / "history.jsonl", events[:1000])
    append(tmp_path / "logs/a.jsonl", events[1000:1200])
    peerdrift("run", config, "--warm-from", history)
    peerdrift("silence", tmp_path / "state", "--entity", "u003", "--until", at(100))
    for rows in (events[1200:1300], events[1300:]):
        append(tmp_path / "logs/a.jsonl", rows)
        peerdrift("run", config)
    assert [alert["entity"] for alert in read(tmp_path / "alerts.jsonl")] == ["u002", "u004", "u005"]
    stored = [json.loads(line)["entity"] for line in logged(tmp_path / "state").splitlines()]
    assert stored == ["u001", "u002", "u003", "u004", "u005"]


def test_changed_foundations_are_refused_by_name_and_other_changes_apply(calm):
    before = sunk(calm)
    refusal = peerdrift("run", configure(calm, "other.toml", window={"size": "2h"}), status=2).stderr
    assert '[window] size was "1h" and is now "2h"' in refusal
    assert (
        "will be resumed"
        in peerdrift("check", configure(calm, "other.toml", records={"sensitivity": 2})).stdout
    )
    assert sunk(calm) == before


def test_a_disk_that_takes_no_more_stops_it_clearly_and_it_resumes(calm, tmp_path):
    append(tmp_path / "logs/a.jsonl", EVENTS)
    config = configure(tmp_path, **QUICK)

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    done = peerdrift("run", config, "--batch-size", 20, status=1, preexec_fn=limit_files)
    assert "the disk is full" in done.stderr
    peerdrift("run", config)
    assert sunk(tmp_path) == sunk(calm)


def test_when_a_worker_dies_the_run_ends_and_says_so(tmp_path):
    config = configure(tmp_path, source={"follow": True})
    with running(config, "--workers", 2, status=1) as process:
        wait_until(lambda: "rows" in facts(tmp_path / "state"))
        psutil.Process(process.pid).children(recursive=True)[-1].kill()
        process.wait(30)
    assert "a worker was killed" in config.with_suffix(".log").read_text()


def test_two_hosts_give_the_alerts_of_one(calm, tmp_path, redis_server):
    append(tmp_path / "logs/a.jsonl", EVENTS)
    hosts = free_hosts(2)
    config = configure(tmp_path, state={"store": redis_server.url, "name": "shop"}, cluster={"hosts": hosts})
    with running(config, "--host", 1) as assistant:
        peerdrift("run", config)
        assistant.wait(30)
    assert sunk(tmp_path) == sunk(calm)


def test_check_names_each_part_that_fails_and_keeps_secrets(tmp_path):
    append(tmp_path / "logs/a.jsonl", EVENTS[:50])
    store = f"redis://:hunter2@127.0.0.1:{free_port()}"
    done = peerdrift("check", configure(tmp_path, state={"store": store}), status=1)
    outcomes = dict(reversed(line.split(":")[0].split(maxsplit=1)) for line in done.stdout.splitlines())
    assert outcomes == {"source": "ok", "state": "ok", "store": "failed", "sink file": "ok"}
    assert "hunter2" not in done.stdout + done.stderr
    assert not (tmp_path / "state").exists()


def test_a_store_that_cannot_be_written_is_refused_before_the_run_would_wait_for_it(tmp_path, redis_server):
    redis.Redis.from_url(redis_server.url).replicaof("127.0.0.1", free_port())
    append(tmp_path / "logs/a.jsonl", EVENTS[:50])
    config = configure(tmp_path, state={"store": redis_server.url})
    assert "read only" in peerdrift("check", config, status=1).stdout
    assert "read only" in peerdrift("run", config, status=1).stderr


@pytest.mark.parametrize(
    ("events", "fields", "message"),
    [
        (EVENTS[:99], {"numbers": ["bytes", "milis"]}, "Did you mean 'millis'"),
        (EVENTS[:99], {"time": "when"}, "None of the first 99 rows is usable"),
        (EVENTS[99::-1], {}, "newest first"),
    ],
)
def test_a_first_run_that_could_find_nothing_is_refused(tmp_path, events, fields, message):
    append(tmp_path / "logs/a.jsonl", events)
    assert message in peerdrift("run", configure(tmp_path, fields=fields), status=2).stderr


def test_a_sink_inside_the_source_is_refused(tmp_path):
    config = configure(tmp_path, sinks=[{"type": "file", "path": "logs/alerts.jsonl"}])
    assert "which peerdrift writes" in peerdrift("run", config, status=2).stderr
