"""The inputs of a live run: Kafka, files that grow and rotate, and standard input."""

from peerdrift.sources.live.checking import check, refuse_misfit
from peerdrift.sources.live.opening import open_source
from peerdrift.sources.live.sampling import read_stamps

__all__ = ["check", "open_source", "read_stamps", "refuse_misfit"]
