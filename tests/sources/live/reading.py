"""What the tests of live sources share. Each row carries a number, by which a test tells what was read."""

import time
from collections import defaultdict

import orjson

from peerdrift.config.fields import Fields
from peerdrift.sources.decoder import Decoder
from peerdrift.state import codec
from tests.servers import wait_until

START = 1_700_000_000
DECODER = Decoder(Fields(time="ts", entity="user", numbers=("n",)))


def row(number):
    return {"ts": START + number, "user": f"u{number % 7}", "n": number}


def lines(first, end):
    return b"".join(orjson.dumps(row(number)) + b"\n" for number in range(first, end))


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


class Reader:
    """Reads a source as the sequencer does, and keeps all that it got."""

    def __init__(self, source, limit=50):
        self.source, self.limit = source, limit
        self.by_partition = defaultdict(list)
        self.rejects, self.events = [], []

    @property
    def numbers(self):
        return sorted(number for numbers in self.by_partition.values() for number in numbers)

    def read(self, partition):
        chunk = self.source.read(partition, self.limit)
        if chunk is not None:
            assert 0 < len(chunk) <= self.limit
            self.by_partition[partition] += chunk.events.numbers[:, 0].astype(int).tolist()
            self.rejects += chunk.rejects
            self.events.append(chunk.events)
        return chunk

    def turn(self):
        """Whether any partition gave a row."""
        return sum(self.read(name) is not None for name in self.source.partitions()) > 0

    def until(self, condition, seconds=20):
        def reached():
            while self.turn():
                pass
            return condition()

        wait_until(reached, seconds)
        return self

    def rows(self, count):
        return self.until(lambda: len(self.numbers) + len(self.rejects) >= count).numbers

    def drain(self):
        return self.until(lambda: all(map(self.source.caught_up, self.source.partitions()))).numbers

    def finish(self):
        self.until(lambda: all(map(self.source.ended, self.source.partitions()))).source.close()
        return self.numbers

    def keep_trying(self, seconds):
        deadline = time.monotonic() + seconds
        return self.until(lambda: time.monotonic() > deadline).numbers

    def positions(self):
        return codec.decode(codec.encode(self.source.positions()))

    def stop(self):
        positions = self.positions()
        self.source.close()
        return positions
