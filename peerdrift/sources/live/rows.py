"""What Kafka, files and standard input have in common: they give rows that are not yet decoded."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from peerdrift.core.arrays import Ints, State
from peerdrift.sources.formats.batch import Batch
from peerdrift.sources.source import Partitioned


class RawRows(NamedTuple):
    batch: Batch
    numbers: int | Ints  # of each row in its partition, or of the first
    start: Any  # where the partition stood before them, in its source's own terms
    size: int  # by how much they lowered the lag


class RowSource(Partitioned, Protocol):
    def read(self, partition: str, limit: int) -> RawRows | None:
        """Up to `limit` further rows, or None if there is none at hand. It does not wait."""

    def positions(self, unused: Mapping[str, Any]) -> State:
        """Where to resume. The partitions in `unused` resume at that earlier `start`."""
