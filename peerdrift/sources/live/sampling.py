"""Reading a live source from its start, for a trial that changes nothing."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from peerdrift.config.source import FileSource, KafkaSource, SourceSettings
from peerdrift.core.arrays import Ints
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.live.files.reader import FileReader
from peerdrift.sources.live.kafka.reader import KafkaReader
from peerdrift.sources.live.rows import RawRows, RowSource

READ_ROWS = 8192
STALLED_SECONDS = 5.0
POLL_SECONDS = 0.01


def open_trial(settings: KafkaSource | FileSource, decoder: Decoder) -> closing[RowSource]:
    if isinstance(settings, FileSource):
        return closing(FileReader(settings, decoder.fields, None, None, False))
    return closing(KafkaReader(settings.model_copy(update={"follow": False}), decoder, None, True, None))


def unread(source: RowSource) -> list[str]:
    return [name for name in source.partitions() if not source.caught_up(name)]


def sample(source: RowSource, most: float) -> Iterator[tuple[str, RawRows]]:
    """Up to `most` rows, from each partition in turn."""
    heard = time.monotonic()
    while most and time.monotonic() < heard + STALLED_SECONDS and (names := unread(source)):
        before = heard
        for name in names:
            if most and (rows := source.read(name, int(min(most, READ_ROWS)))):
                yield name, rows
                most, heard = most - len(rows.batch), time.monotonic()
        time.sleep(POLL_SECONDS if heard == before else 0)


def read_stamps(settings: SourceSettings, decoder: Decoder, most: float = np.inf) -> list[Ints]:
    """Those of each partition, as they come."""
    found: defaultdict[str, list[Ints]] = defaultdict(list)
    if isinstance(settings, KafkaSource | FileSource):
        with open_trial(settings, decoder) as source:
            for name, rows in sample(source, most):
                found[name].append(decoder.decode(rows.batch, rows.numbers).events.time)
    return list(map(np.concatenate, found.values()))
