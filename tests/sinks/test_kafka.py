import pytest
from confluent_kafka import KafkaError

from peerdrift.config.sinks import KafkaSink
from peerdrift.core.alerts import AlertType
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sinks import kafka
from peerdrift.sinks.check import check
from tests.kafka import KafkaCluster
from tests.servers import free_port, wait_until
from tests.sinks.helpers import alert, alerts


@pytest.fixture(scope="module")
def cluster():
    with KafkaCluster() as cluster:
        yield cluster


@pytest.fixture
def sink(cluster):
    return KafkaSink(brokers=cluster.address, topic=cluster.new_topic())


def test_each_alert_is_a_message_keyed_by_its_entity(pipeline, cluster, sink):
    odd, silent = alert(1), alert(2, AlertType.SOURCE_SILENT, entity=None)
    pipeline.run(sink, new=[odd, silent])
    pipeline.run(sink)
    messages = sorted((message.key() or b"", message.value()) for message in cluster.messages(sink.topic))
    assert messages == [(b"", silent.to_json()), (b"u1", odd.to_json())]


def test_the_cursor_waits_for_the_brokers_word_through_an_outage(
    pipeline, cluster, sink, caplog, monkeypatch
):
    monkeypatch.setattr(kafka, "TIMEOUT_SECONDS", 1)
    with pipeline.running(sink) as delivery:
        cluster.pause()
        try:
            pipeline.log(alerts(20))
            delivery.wake()
            wait_until(lambda: "will try again" in caplog.text)
            assert delivery.backlog() == {"kafka": 20}
        finally:
            cluster.resume()
    assert {message.value() for message in cluster.messages(sink.topic)} == {a.to_json() for a in alerts(20)}


def test_check_sends_nothing_and_names_the_cause(cluster, sink, monkeypatch):
    assert "4 partitions" in check(sink)
    assert cluster.messages(sink.topic) == []
    monkeypatch.setattr(kafka, "TIMEOUT_SECONDS", 1)
    with pytest.raises(PeerdriftError, match="refused"):
        check(KafkaSink(brokers=f"127.0.0.1:{free_port()}", topic="alerts"))


def test_a_wrong_option_is_a_failure_at_once(pipeline, cluster):
    failure = pipeline.run(
        KafkaSink(brokers=cluster.address, topic="t", options={"sasl.pasword": "hunter2"})
    ).failure
    assert isinstance(failure, UsageError)
    assert "sasl.pasword" in str(failure) and "hunter2" not in str(failure)


def test_an_alert_that_is_too_large_holds_up_no_other(pipeline, cluster, sink, caplog):
    large = alert(1, summary="x" * 1_100_000)
    pipeline.log([alert(0), large, alert(2)])
    pipeline.run(sink)
    assert {message.key() for message in cluster.messages(sink.topic)} == {b"u0", b"u2"}
    assert f"sets alert {large.id} aside" in caplog.text


def test_a_missing_topic_is_named(pipeline, cluster, sink, caplog, monkeypatch):
    monkeypatch.setitem(kafka.DEFAULTS, "topic.metadata.propagation.max.ms", 100)
    cluster.control("topic_set_error", sink.topic, KafkaError.UNKNOWN_TOPIC_OR_PART)
    pipeline.log(alerts(1))
    with pipeline.running(sink, drain=0):
        wait_until(lambda: "will try again" in caplog.text)
    assert "Unknown topic" in caplog.text
