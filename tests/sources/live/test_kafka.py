import os

import orjson
import pytest
from confluent_kafka import Producer

from peerdrift.config.fields import Fields
from peerdrift.config.source import KafkaSource
from peerdrift.core.windows import SECOND
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.live import check, read_stamps
from peerdrift.sources.live.kafka import buffers, watcher
from tests.kafka import PATIENCE
from tests.servers import wait_until
from tests.sources.live.reading import DECODER, START, row


def rows(first, end, **extra):
    return [row(number) | extra for number in range(first, end)]


def overflow(kafka, topic):
    """Write more than the built-in cluster keeps. The result is the earliest offset that is left."""
    kafka.require_built_in()
    for start in range(100, 170, 5):
        kafka.produce(topic, rows(start, start + 5, pad=os.urandom(50_000).hex()))
    return kafka.messages(topic)[0].offset()


def test_each_partition_of_each_topic_resumes_where_it_was(kafka, topic, consume):
    other = kafka.new_topic()
    kafka.produce(topic, rows(0, 120), partition=0)
    kafka.produce(topic, rows(120, 130), partition=3)
    kafka.produce(other, rows(130, 140), partition=1)
    first = consume(topics=[topic, other])
    assert len(first.source.partitions()) == 8
    assert first.source.lag() == 140
    wait_until(lambda: first.read(f"{topic}/0"))
    second = consume(first.stop(), topics=[topic, other])
    assert first.numbers + second.drain() == list(range(140))
    assert second.by_partition[f"{other}/1"] == list(range(130, 140))
    assert second.source.lag() == 0
    kafka.produce(other, rows(140, 141), partition=2)
    assert second.rows(141 - len(first.numbers))[-1] == 140


def test_without_follow_it_ends_where_the_topic_did(kafka, topic, consume):
    kafka.produce(topic, rows(0, 10))
    reader = consume(follow=False)
    kafka.produce(topic, rows(10, 20))
    assert reader.finish() == list(range(10))
    assert consume(reader.positions(), follow=False).finish() == list(range(10, 20))


def test_the_first_positions_say_where_the_run_began(kafka, topic, consume):
    kafka.produce(topic, rows(0, 10))
    start = consume(start="latest").stop()
    kafka.produce(topic, rows(10, 12))
    assert consume(start, start="latest").drain() == [10, 11]


def test_a_partition_that_is_added_later_is_read_from_its_start(kafka, topic, consume, monkeypatch):
    # The built-in cluster cannot add a partition, so one is hidden until the reader has started.
    discover, hidden = watcher.discover, {(topic, 3)}

    def discover_some(*arguments, **options):
        layout = discover(*arguments, **options)
        return layout._replace(led=[place for place in layout.led if place not in hidden])

    monkeypatch.setattr(watcher, "discover", discover_some)
    monkeypatch.setattr(watcher, "DISCOVERY_SECONDS", 0.05)
    kafka.produce(topic, rows(0, 5), partition=3)
    reader = consume(start="latest")
    before = reader.positions()
    assert len(reader.source.partitions()) == 3
    hidden.clear()
    assert reader.rows(5) == list(range(5))
    assert consume(before, start="latest").drain() == list(range(5))


def test_a_backlog_in_one_partition_is_bounded_and_starves_no_other(kafka, topic, consume, monkeypatch):
    monkeypatch.setattr(buffers, "SHARED_BYTES", 0)
    monkeypatch.setattr(buffers, "LEAST_BYTES", 300_000)
    kafka.produce(topic, rows(0, 20_000), partition=0)
    reader = consume()
    backlog = reader.source.rows._buffers.by_name[f"{topic}/0"]
    wait_until(lambda: reader.read(f"{topic}/1") or backlog.paused)
    kafka.produce(topic, rows(20_000, 20_001), partition=1)
    wait_until(lambda: reader.read(f"{topic}/1"))
    assert len(backlog.waiting) < 2000
    assert not reader.source.caught_up(f"{topic}/0")
    reader.drain()
    assert reader.by_partition[f"{topic}/0"] == list(range(20_000))


def test_transaction_markers_do_not_keep_a_partition_from_ending(kafka, topic, consume):
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": topic})
    producer.init_transactions(PATIENCE)
    producer.begin_transaction()
    producer.produce(topic, b'{"ts": %d, "n": 4}' % START, partition=0)
    producer.commit_transaction(PATIENCE)
    assert consume(follow=False).finish() == [4]


def test_only_acknowledged_offsets_of_a_live_run_are_committed(kafka, topic, consume):
    kafka.produce(topic, rows(0, 7))
    reader = consume(group=topic)
    reader.drain()
    reader.source.acknowledge(reader.positions())
    kafka.produce(topic, rows(7, 9))
    reader.rows(9)
    wait_until(lambda: kafka.committed(topic, topic) == 7)
    replay = consume(group=topic, replaying=True)
    replay.drain()
    replay.source.acknowledge(replay.positions())
    replay.stop()
    last = reader.positions()
    assert kafka.committed(topic, topic) == 7
    reader.source.acknowledge(last)
    reader.stop()
    assert kafka.committed(topic, topic) == 9


def test_offsets_that_expired_while_stopped_are_counted(kafka, topic, consume, caplog):
    kafka.produce(topic, rows(0, 3))
    reader = consume()
    reader.drain()
    positions = reader.stop()
    earliest = overflow(kafka, topic)
    loss = f"{earliest - 3} messages of {topic}/0 expired before they were read: offsets 3 to {earliest - 1}"
    with pytest.raises(PeerdriftError, match=f'{loss}.*if_gone = "skip"'):
        consume(positions)
    with pytest.raises(UsageError, match=loss):
        consume(positions, replaying=True)
    with pytest.raises(UsageError, match=f"Offsets 0 to {earliest - 1} of {topic}/0 have expired"):
        consume(replaying=True, since=START * SECOND)
    assert consume(positions, if_gone="skip").drain() == list(range(97 + earliest, 170))
    assert loss in caplog.text


@pytest.mark.parametrize("if_gone", ["stop", "skip"])
def test_offsets_that_expire_under_a_running_reader_are_counted(kafka, topic, consume, caplog, if_gone):
    reader = consume(if_gone=if_gone, options={"queued.min.messages": 1})
    kafka.produce(topic, rows(0, 3))
    overflow(kafka, topic)
    overflow(kafka, topic)
    if if_gone == "stop":
        with pytest.raises(PeerdriftError, match="expired before they were read"):
            reader.keep_trying(10)
    else:
        reader.until(lambda: reader.events and reader.events[-1].row[-1] == 142)
        assert f"{143 - len(reader.numbers)} messages of {topic}/0 expired" in caplog.text


def test_a_recreated_topic_is_noticed(topic, consume):
    with pytest.raises(PeerdriftError, match="read up to offset 9 and now ends at 0"):
        consume({"type": "kafka", "offsets": {topic: {"0": 9}}})


def recreate(kafka, topic, partitions):
    kafka.control("topic_delete", topic)
    kafka.control("topic_create", topic, partitions, 1)
    kafka.producer = Producer({"bootstrap.servers": kafka.address, "log_level": 0})


@pytest.mark.parametrize("follow", [True, False])
def test_a_recreated_topic_that_has_outgrown_the_old_one_is_noticed(kafka, topic, consume, caplog, follow):
    kafka.produce(topic, rows(0, 3))
    reader = consume()
    reader.drain()
    positions = reader.stop()
    recreate(kafka, topic, 4)
    kafka.produce(topic, rows(10, 20))
    with pytest.raises(PeerdriftError, match="read up to offset 3 and now holds other messages"):
        consume(positions, follow=follow).drain()
    assert consume(positions, follow=follow, if_gone="skip").drain() == list(range(10, 20))
    assert "recreated" in caplog.text


def test_a_running_reader_goes_on_in_a_recreated_topic_with_fewer_partitions(
    kafka, topic, consume, caplog, monkeypatch
):
    monkeypatch.setattr(watcher, "DISCOVERY_SECONDS", 0.05)
    kafka.produce(topic, rows(0, 5))
    reader = consume(if_gone="skip", options={"topic.metadata.refresh.interval.ms": 200})
    reader.drain()
    recreate(kafka, topic, 1)
    kafka.produce(topic, rows(5, 7))
    reader.rows(7)
    assert reader.until(lambda: reader.source.rows._watcher.ends[topic, 0] == 2).drain() == list(range(7))
    assert "recreated" in caplog.text


@pytest.mark.parametrize("follow", [True, False])
@pytest.mark.parametrize(("cut", "added"), [(295, 0), (295, 2), (295, 40), (200, 0), (200, 400)])
def test_a_truncated_partition_resumes_at_the_cut(kafka, topic, consume, caplog, cut, added, follow):
    kafka.produce(topic, rows(0, 300))
    reader = consume()
    reader.drain()
    positions = reader.stop()
    recreate(kafka, topic, 1)
    kafka.produce(topic, rows(0, cut) + rows(1000, 1000 + added))
    with pytest.raises(PeerdriftError, match="cut back"):
        consume(positions, follow=follow).drain()
    numbers = consume(positions, follow=follow, if_gone="skip").drain()
    repeated = len(numbers) - added
    assert numbers == [*range(cut - repeated, cut), *range(1000, 1000 + added)]
    assert repeated == 0 if cut == 295 else repeated < cut
    assert caplog.text.count("cut back") == 1


def test_reading_resumes_when_only_what_was_read_has_expired(kafka, topic, consume):
    kafka.produce(topic, rows(0, 3))
    reader = consume()
    reader.drain()
    kafka.produce(topic, rows(3, 5))
    kafka.control("partition_delete_records", topic, 0, 3)
    assert consume(reader.stop()).drain() == [3, 4]


def test_in_an_outage_nothing_is_caught_up_and_afterwards_nothing_is_lost(
    kafka, topic, consume, caplog, monkeypatch
):
    kafka.produce(topic, rows(0, 5))
    reader = consume()
    reader.drain()
    monkeypatch.setattr(watcher, "ANSWER_SECONDS", 0.5)
    kafka.pause()
    try:
        reader.until(lambda: not any(map(reader.source.caught_up, reader.source.partitions())))
        reader.until(lambda: f"Cannot reach Kafka at {kafka.address}" in caplog.text)
    finally:
        kafka.resume()
    kafka.produce(topic, rows(5, 10))
    reader.rows(10)
    assert reader.drain() == list(range(10))


def test_a_replay_skips_to_its_time_whatever_a_few_stamps_say(kafka, topic, consume):
    wrong = {number: {"ts": START + (-1) ** number * 10**8} for number in range(0, 20_000, 25)}
    kafka.produce(topic, [row(number) | wrong.get(number, {}) for number in range(20_000)])
    numbers = consume(replaying=True, since=(START + 14_000) * SECOND).finish()
    assert 13_000 <= numbers[0] <= 14_000
    assert numbers == list(range(numbers[0], 20_000))


def test_fields_reach_the_key_the_headers_and_the_timestamp(kafka, topic, consume):
    fields = Fields(time="$timestamp", attributes=("$headers.ce.type", "$key"), numbers=("n",))
    message = {"headers": {"ce.type": "login", "empty": None}, "timestamp": START * 1000 + 5}
    kafka.produce(topic, [{"n": 1}], key=b"ann", **message)
    reader = consume(decoder=Decoder(fields))
    events = wait_until(lambda: reader.read(f"{topic}/0")).events
    assert events.time.tolist() == [START * SECOND + 5000]
    assert [column.cells() for column in events.attributes] == [[["login"]], [["ann"]]]
    kafka.produce(topic, [row(2)], key=b'{"id": 42}', partition=1)
    reader = consume(decoder=Decoder(Fields(time="ts", entity="$key.id", numbers=("n",))))
    assert wait_until(lambda: reader.read(f"{topic}/1")).events.entities.cells() == [["42"]]


def test_an_unreadable_message_is_rejected_at_its_offset(kafka, topic, consume):
    kafka.produce(topic, [b"\xff{", None, b"\0\0\0\0\1\2", b"[1]", b'\0\0\0\0\1{"ts": %d, "n": 4}' % START])
    reader = consume()
    assert reader.drain() == [4]
    assert [reject.position for reject in reader.rejects] == [f"{topic}/0@{offset}" for offset in (0, 2, 3)]
    assert "source.schema_registry" in reader.rejects[1].reason


def test_check_reads_a_few_rows_and_commits_nothing(kafka, topic):
    kafka.produce(topic, rows(0, 3))
    found = check(KafkaSource(brokers=kafka.address, topics=topic, group=topic), DECODER)
    assert found.startswith("4 partitions with 3 messages; 3 of 3 rows tried can be used")
    assert kafka.committed(topic, topic) < 0


def test_a_topic_whose_first_messages_have_expired_can_be_checked(kafka, topic):
    kafka.produce(topic, rows(0, 5))
    kafka.control("partition_delete_records", topic, 0, 3)
    [stamps] = read_stamps(KafkaSource(brokers=kafka.address, topics=topic), DECODER)
    assert (stamps // SECOND - START).tolist() == [3, 4]


def test_a_message_may_span_lines_and_is_never_two_rows(kafka, topic, consume):
    two = orjson.dumps(row(2)) + b"\n" + orjson.dumps(row(3))
    kafka.produce(
        topic, [orjson.dumps(row(0), option=orjson.OPT_INDENT_2), orjson.dumps(row(1)) + b"\r\n", two]
    )
    reader = consume()
    assert (reader.drain(), [reject.position for reject in reader.rejects]) == ([0, 1], [f"{topic}/0@2"])
