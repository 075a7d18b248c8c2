"""From the `[source]` settings to a source."""

from pathlib import Path

from peerdrift.config.source import FileSource, KafkaSource, SourceSettings
from peerdrift.core.events import State
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.encoding import refuse_wide_encoding
from peerdrift.sources.live.files.follower import FileFollower
from peerdrift.sources.live.kafka.reader import KafkaReader
from peerdrift.sources.live.stdin import StdinReader
from peerdrift.sources.source import Source


def open_source(
    settings: SourceSettings,
    decoder: Decoder,
    positions: State | None,
    state_dir: Path,
    *,
    replaying: bool = False,
    since: int | None = None,
) -> Source:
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
    if isinstance(settings, KafkaSource):
        return KafkaReader(settings, decoder, positions, replaying, since)
    refuse_wide_encoding(decoder.fields.encoding)
    if isinstance(settings, FileSource):
        ignores_past_runs = replaying and positions is None and since is not None
        return FileFollower(settings, decoder, positions, None if ignores_past_runs else state_dir, replaying)
    return StdinReader(settings, decoder, positions, state_dir, replaying)
