"""Clusters that are slow, partly down or strict. Each test has its own, since it changes the whole of it."""

import tomllib
from itertools import pairwise
from string import ascii_lowercase
from threading import Event
from types import SimpleNamespace

import pytest
from confluent_kafka import Consumer, KafkaError
from hypothesis import given
from hypothesis import strategies as st

from peerdrift.errors import PeerdriftError
from peerdrift.sources.live.kafka import client, landmarks, watcher
from peerdrift.sources.live.kafka import reader as reader_module
from tests.kafka import KafkaCluster
from tests.sources.live.reading import row

BROKER, NO_BROKER = 1, -1
FETCH, METADATA, FIND_COORDINATOR = 1, 3, 10  # the protocol's numbers for these requests


@pytest.fixture
def kafka():
    with KafkaCluster() as cluster:
        cluster.require_built_in()
        yield cluster


def rows(*numbers):
    return [row(number) for number in range(*numbers)]


def test_messages_behind_an_open_transaction_are_lag_and_not_idleness(
    kafka, topic, consume, caplog, monkeypatch
):
    # The built-in cluster hides no transaction. So a second one plays what `read_uncommitted` would see.
    def connect(options):
        sees_all = options.get("isolation.level") == "read_uncommitted"
        return Consumer(options | {"bootstrap.servers": (whole if sees_all else kafka).address})

    monkeypatch.setattr(client, "Consumer", connect)
    monkeypatch.setattr(reader_module, "STALL_SECONDS", 0.1)
    with KafkaCluster() as whole:
        kafka.produce(topic, rows(3))
        whole.produce(topic, rows(10))
        assert consume(follow=False).finish() == [0, 1, 2]
        reader, latest = consume(), consume(start="latest")
        reader.rows(3)
        reader.until(lambda: f"{topic}/0 from offset 3 on, probably for an open transaction" in caplog.text)
        reader.until(lambda: reader.source.caught_up(f"{topic}/1"))
        assert not reader.source.caught_up(f"{topic}/0")
        assert reader.source.lag() == 7
        kafka.produce(topic, rows(3, 10))
        assert reader.drain() == list(range(10))
        assert latest.drain() == list(range(3, 10))
        reader.stop(), latest.stop()


def test_many_topics_take_one_request_and_a_slow_one_leaves_a_quiet_partition_idle(
    kafka, consume, monkeypatch
):
    asked, held_up = [], Event()

    class Slow(Consumer):
        """Like the real one, it takes one call at a time."""

        is_busy = False

        def list_topics(self, topic=None, timeout=-1):
            asked.append(topic)
            if len(asked) > 2:  # the start takes one request from each of two clients
                self.is_busy = True
                held_up.wait()
            return super().list_topics(topic, timeout)

        def offsets_for_times(self, *question):
            if self.is_busy:
                held_up.wait()
            return super().offsets_for_times(*question)

    monkeypatch.setattr(client, "Consumer", Slow)
    monkeypatch.setattr(watcher, "DISCOVERY_SECONDS", 0.01)
    topics = [kafka.new_topic() for _ in range(20)]
    reader = consume(topics=topics)
    try:
        reader.until(lambda: len(asked) > 2)
        kafka.produce(topics[7], rows(5))
        reader.until(lambda: reader.source.rows._watcher.ends[topics[7], 0] == 5)
        assert reader.drain() == list(range(5))
        assert asked == [None] * 3
    finally:
        held_up.set()


def test_topics_whose_list_the_client_cannot_parse_are_asked_for_by_name(kafka, consume):
    kafka.control("set_apiversion", METADATA, 0, 4)
    for topic in ascii_lowercase:
        kafka.control("topic_create", topic, 1, 1)
    kafka.produce("q", rows(3))
    assert consume(topics=list(ascii_lowercase)).drain() == [0, 1, 2]


def test_a_partition_without_a_leader_is_named_and_the_others_go_on(
    kafka, topic, consume, caplog, monkeypatch
):
    monkeypatch.setattr(watcher, "START_SECONDS", 0)
    monkeypatch.setattr(watcher, "ANSWER_SECONDS", 1)
    kafka.control(
        "set_apiversion", FETCH, 0, 11
    )  # in later ones, the built-in cluster crashes with no leader
    reader = consume()
    kafka.control("partition_set_leader", topic, 2, NO_BROKER)
    with pytest.raises(PeerdriftError, match=f"no leader for {topic}/2\\."):
        consume()
    reader.until(lambda: f"no leader for {topic}/2." in caplog.text)
    kafka.produce(topic, rows(3))
    reader.until(lambda: reader.numbers == [0, 1, 2] and reader.source.caught_up(f"{topic}/0"))
    assert not reader.source.caught_up(f"{topic}/2")
    assert "Cannot reach" not in caplog.text
    kafka.control("partition_set_leader", topic, 2, BROKER)
    reader.drain()


def test_a_group_without_its_permission_costs_only_the_commits(kafka, topic, consume, caplog):
    kafka.produce(topic, rows(3))
    denials = [KafkaError.GROUP_AUTHORIZATION_FAILED] * 1000
    kafka.control("push_request_errors_array", FIND_COORDINATOR, len(denials), denials)
    reader = consume(group="watchers")
    assert reader.drain() == [0, 1, 2]
    reader.until(lambda: caplog.messages)
    [warning] = caplog.messages
    assert warning.startswith("Cannot commit offsets for the group 'watchers'")
    assert warning.endswith("reading goes on. Grant Read on the group.")


def test_the_least_client_that_is_allowed_can_log_in_to_kafka_4(pytestconfig):
    needs = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]["dependencies"]
    [least] = (need.partition(">=")[2] for need in needs if need.startswith("confluent-kafka"))
    assert tuple(map(int, least.split("."))) >= (2, 6, 1)


@given(st.lists(st.sampled_from([1, 2, 7, 40, 500]), min_size=1, max_size=60))
def test_landmarks_are_few_and_complete_near_the_end_and_thin_out_evenly(sizes):
    kept, end = {}, 0
    for size in sizes:
        read = [SimpleNamespace(offset=at.__int__, value=bytes) for at in range(end, end + size)]
        end += size
        kept = landmarks.advanced(kept, read)
    ages = [end - 1 - offset for offset in kept]
    assert ages[: landmarks.EXACT] == list(range(min(landmarks.EXACT, end)))
    assert len(ages) <= landmarks.EXACT + end.bit_length()
    assert all(newer < older <= 8 * (newer + 1) for newer, older in pairwise(ages))
    assert landmarks.from_stored(landmarks.to_stored(kept)) == kept
