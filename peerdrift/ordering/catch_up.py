"""After a crash and in a replay: reading up to the rows at which a journalled decision took effect."""

import logging
import time

from peerdrift.errors import UsageError
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.sources.source import Chunk, Source
from peerdrift.state.journal import Decision

PATIENCE_SECONDS = 15  # for journalled rows that the source says it does not have

log = logging.getLogger(__name__)


class CatchUp:
    def __init__(self, source: Source, sequencer: Sequencer, *, insists: bool) -> None:
        self._source, self._sequencer, self._insists = source, sequencer, insists
        self._missing_since = 0.0

    def lacking(self, decision: Decision) -> dict[str, int]:
        """The rows that are still to be read before it, by partition."""
        partitions = self._sequencer.partitions
        lacking = {name: count - partitions[name].rows for name, count in decision.counts.items()}
        return {name: rows for name, rows in lacking.items() if rows > 0}

    def read(self, lacking: dict[str, int], limit: int) -> tuple[str, Chunk] | None:
        name = min(lacking, key=self._sequencer.progress)
        chunk = self._source.read(name, limit, lacking[name])
        if chunk or not (self._source.ended(name) or self._source.caught_up(name)):
            self._missing_since = 0
            return (name, chunk) if chunk else None
        self._missing_since = self._missing_since or time.monotonic()
        if self._source.ended(name) or time.monotonic() >= self._missing_since + PATIENCE_SECONDS:
            rows = lacking[name]
            loss = f"the last {rows:,} rows that the live run read from {name} are gone from the source"
            if self._insists:
                raise UsageError(f"{loss}. Restore them, or replay a range that ends earlier.")
            log.warning("%s; going on without them", loss)
            self._sequencer.partitions[name].rows += rows
        return None
