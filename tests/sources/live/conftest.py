import os

import pytest

from peerdrift.config.source import FileSource, KafkaSource, StdinSource
from peerdrift.sources.live import open_source, stdin
from peerdrift.sources.live.files import disk_file
from peerdrift.sources.live.files import reader as file_reader
from tests.kafka import KafkaCluster
from tests.sources.live.reading import DECODER, Reader


def source_of(kind, state_dir, positions, decoder=DECODER, **keys):
    options = {name: keys.pop(name) for name in ("replaying", "since", "pool") if name in keys}
    return open_source(kind(**keys), decoder, positions, state_dir, **options)


@pytest.fixture
def logs(tmp_path, monkeypatch):
    """A folder of logs, which is listed at every read."""
    monkeypatch.setattr(file_reader, "LISTING_SECONDS", 0)
    monkeypatch.setattr(file_reader, "LISTING_SHARE", float("inf"))
    monkeypatch.setattr(file_reader, "ROTATION_SECONDS", 0.05)
    monkeypatch.setattr(disk_file, "PAUSE_SECONDS", 0.05)
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def follow(logs):
    opened = []

    def start(pattern="app.log", positions=None, **keys):
        opened.append(source_of(FileSource, logs.parent / "state", positions, path=logs / pattern, **keys))
        return Reader(opened[-1])

    yield start
    for source in opened:
        source.close()


@pytest.fixture
def pipe(tmp_path, monkeypatch):
    """Starts a run whose standard input is a new pipe, and gives its reader and the pipe's other end."""
    ends = []

    def start(positions=None, **keys):
        inward, outward = os.pipe()
        ends.extend([os.fdopen(inward, "rb"), os.fdopen(outward, "wb", buffering=0)])
        monkeypatch.setattr(stdin, "STDIN", inward)
        return Reader(source_of(StdinSource, tmp_path, positions, **keys)), ends[-1]

    yield start
    for end in ends:
        end.close()


@pytest.fixture(scope="module")
def kafka():
    with KafkaCluster() as cluster:
        yield cluster


@pytest.fixture
def topic(kafka):
    return kafka.new_topic()


@pytest.fixture
def consume(kafka, topic, tmp_path):
    opened = []

    def start(positions=None, **keys):
        keys = {"brokers": kafka.address, "topics": topic} | keys
        opened.append(source_of(KafkaSource, tmp_path, positions, **keys))
        return Reader(opened[-1])

    yield start
    for source in opened:
        source.close()
