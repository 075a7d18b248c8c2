from contextlib import closing

import pytest

from peerdrift.config.sinks import RedisSink
from peerdrift.errors import PeerdriftError
from peerdrift.sinks.check import check
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.redis_client import connect
from tests.servers import free_port, wait_until
from tests.sinks.helpers import Pipeline, alerts

STREAM = "peerdrift:alerts"


@pytest.fixture
def sink(redis_server):
    return RedisSink(url=redis_server.url)


@pytest.fixture
def client(redis_server):
    with connect(redis_server.url) as client:
        yield client


def held(client):
    return {id.decode(): fields[b"alert"] for id, fields in client.xrange(STREAM)}


def entries(series, alerts):
    return {f"{series}-{position}": alert.to_json() for position, alert in enumerate(alerts, start=1)}


def forget_deliveries(pipeline):
    """As if each crash had come just before the cursor moved."""
    with closing(AlertLog(pipeline.history)) as log:
        log.replace_cursors({key: cursor._replace(position=0) for key, cursor in log.cursors().items()})


def test_what_is_sent_again_after_a_crash_is_there_once(pipeline, sink, client):
    pipeline.run(sink, new=alerts(3))
    forget_deliveries(pipeline)
    pipeline.run(sink, new=alerts(5))
    assert held(client) == entries(0, alerts(5))


def test_a_fresh_state_folder_loses_nothing_in_an_old_stream(pipeline, sink, client, tmp_path):
    Pipeline(tmp_path / "old.db").run(sink, new=alerts(5))
    pipeline.run(sink, new=alerts(10, 13))
    forget_deliveries(pipeline)
    pipeline.run(sink)
    assert held(client) == entries(0, alerts(5)) | entries(1, alerts(10, 13))


def test_entries_of_other_writers_are_passed_even_when_deleted(pipeline, sink, client):
    client.xdel(STREAM, client.xadd(STREAM, {"other": 1}, "900-5"))
    pipeline.run(sink, new=alerts(2))
    assert held(client) == entries(901, alerts(2))


def test_max_length_trims_the_stream(pipeline, redis_server, client):
    pipeline.run(RedisSink(url=redis_server.url, max_length=10), new=alerts(400))
    assert 10 <= client.xlen(STREAM) < 120


def test_an_outage_loses_nothing(pipeline, sink, redis_server, client, caplog):
    redis_server.stop()
    pipeline.log(alerts(3))
    with pipeline.running(sink):
        wait_until(lambda: "refused" in caplog.text)
        redis_server.start()
    assert held(client) == entries(0, alerts(3))


def test_check_writes_nothing_and_yet_names_a_server_that_would_refuse_alerts(sink, client):
    check(sink)
    assert client.keys() == []
    client.replicaof("127.0.0.1", free_port())
    with pytest.raises(PeerdriftError, match="read only"):
        check(sink)


def test_check_names_a_wrong_key_or_password_and_hides_the_password(sink, redis_server, client):
    assert "0 entries" in check(sink)
    client.set(STREAM, "text")
    with pytest.raises(PeerdriftError, match="wrong kind"):
        check(sink)
    client.config_set("requirepass", "right")
    with pytest.raises(PeerdriftError, match="password") as refusal:
        check(RedisSink(url=redis_server.url.replace("//", "//:hunter2@")))
    assert "hunter2" not in str(refusal.value)
