"""Copy the lines of standard input to a Kafka topic: python feed.py BROKERS TOPIC

Run again on the same lines, it sends only those that the topic has not had.
"""

import sys
from itertools import islice

from confluent_kafka import Consumer, Producer, TopicPartition
from tenacity import retry, stop_after_delay, wait_fixed

PARTITION = 0  # in one partition, an offset is a line number
PATIENCE = 30  # seconds
FLUSH_EVERY = 10_000  # lines; well inside the producer's queue


@retry(
    stop=stop_after_delay(PATIENCE), wait=wait_fixed(1), reraise=True
)  # a new topic has no leader at first
def lines_sent(producer, consumer, topic):
    producer.list_topics(topic, PATIENCE)  # a producer's asking creates it
    return consumer.get_watermark_offsets(TopicPartition(topic, PARTITION), PATIENCE)[1]


def stop_on_failure(error, _message):
    if error:
        sys.exit(f"Kafka did not take a line: {error.str()}. Run again to send the rest.")


def main(brokers, topic):
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "feeder"})
    lines = islice(sys.stdin.buffer, lines_sent(producer, consumer, topic), None)
    consumer.close()
    while batch := list(islice(lines, FLUSH_EVERY)):
        for line in batch:
            producer.produce(topic, line.rstrip(), partition=PARTITION, on_delivery=stop_on_failure)
        producer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
