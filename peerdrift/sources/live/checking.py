"""A trial of a source, which changes nothing."""

import time
from contextlib import closing

from peerdrift.config.source import FileSource, KafkaSource, SourceSettings
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.decoding import Decoder
from peerdrift.sources.live.files.follower import FileFollower
from peerdrift.sources.live.kafka.reader import KafkaReader
from peerdrift.sources.live.rows import refuse_wide_encoding
from peerdrift.sources.source import Chunk, Source
from peerdrift.windows import to_iso

SAMPLE_ROWS, SAMPLED_PARTITIONS = 100, 10  # enough to show that the fields fit the data
SAMPLE_SECONDS = 5.0
POLL_SECONDS = 0.01


def check(settings: SourceSettings, decoder: Decoder) -> str:
    """What the source holds, in a sentence. It raises if the source cannot be read or no row is usable."""
    source: Source
    if isinstance(settings, KafkaSource):
        finite = settings.model_copy(update={"follow": False})
        source, nouns = KafkaReader(finite, decoder, None, True, None), ("partition", "message")
    else:
        refuse_wide_encoding(decoder.fields.encoding)
        if not isinstance(settings, FileSource):
            return "standard input, which is not read before the run"
        source, nouns = FileFollower(settings, decoder, None, None, False), ("file", "byte")
    with closing(source):
        size = f"{_count(len(source.partitions()), nouns[0])} with {_count(source.lag(), nouns[1])}"
        chunks = _sample(source)
    if not chunks:
        return f"{size}; there is no row to try yet"
    rejects = [reject for chunk in chunks for reject in chunk.rejects]
    times = [stamp for chunk in chunks for stamp in chunk.events.time.tolist()]
    if not times:
        raise UsageError(
            f"None of the first {_count(len(rejects), 'row')} is usable. "
            f"At {rejects[0].position}: {rejects[0].reason}. Check [fields] against the data."
        )
    found = f"{size}; {len(times)} of {_count(len(times) + len(rejects), 'row')} tried can be used"
    example = f"; {rejects[0].position} cannot: {rejects[0].reason}" if rejects else ""
    return f"{found}, the earliest from {to_iso(min(times))}{example}"


def _sample(source: Source) -> list[Chunk]:
    deadline = time.monotonic() + SAMPLE_SECONDS
    waiting = list(source.partitions())
    chunks: list[Chunk] = []
    while waiting and time.monotonic() < deadline:
        for name in list(waiting):
            if (chunk := source.read(name, SAMPLE_ROWS)) is not None:
                chunks.append(chunk)
            if len(chunks) == SAMPLED_PARTITIONS:
                return chunks
            if chunk is not None or source.caught_up(name):
                waiting.remove(name)
        time.sleep(POLL_SECONDS)
    if waiting and not chunks:
        raise PeerdriftError(f"{waiting[0]} gave no row in {SAMPLE_SECONDS:.0f} s. See the warnings above.")
    return chunks


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
