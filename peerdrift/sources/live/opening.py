"""From the `[source]` settings to a source."""

from concurrent.futures import Executor
from pathlib import Path

from peerdrift.config.source import FileSource, KafkaSource, SourceSettings
from peerdrift.core.arrays import State
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.live.files.reader import FileReader
from peerdrift.sources.live.kafka.reader import KafkaReader
from peerdrift.sources.live.read_ahead import ReadAhead
from peerdrift.sources.live.rows import RowSource
from peerdrift.sources.live.stdin import StdinReader


def open_source(
    settings: SourceSettings,
    decoder: Decoder,
    positions: State | None,
    state_dir: Path,
    *,
    replaying: bool = False,
    since: int | None = None,
    pool: Executor | None = None,
) -> ReadAhead:
    """Resume at `positions`, or begin where the first run does.

    A replay may run beside the live run: it changes nothing, and ends where the input now ends. With `since`
    and no positions it takes whatever is still kept, and may skip events before that stamp.
    """
    if positions and positions["type"] != settings.type:
        raise UsageError(
            f"source.type is {settings.type!r}, and the state in {state_dir} is from a {positions['type']!r} "
            "source. Change it back, or use an empty state folder."
        )
    if replaying:
        settings = settings.model_copy(update={"follow": False})
    rows: RowSource
    if isinstance(settings, KafkaSource):
        rows = KafkaReader(settings, decoder, positions, replaying, since)
    elif isinstance(settings, FileSource):
        ledger_dir = None if replaying and positions is None and since is not None else state_dir
        rows = FileReader(settings, decoder.fields, positions, ledger_dir, replaying)
    else:
        rows = StdinReader(settings, decoder.fields, positions, state_dir, replaying)
    return ReadAhead(rows, decoder, pool)
