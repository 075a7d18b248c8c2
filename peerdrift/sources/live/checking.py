"""A trial of a source, which changes nothing."""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from peerdrift.config.source import FileSource, KafkaSource, SourceSettings
from peerdrift.core.rejects import Reject
from peerdrift.core.windows import to_iso
from peerdrift.core.wording import counted
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.advice import first_line_of
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.expressions.derived import Expressions
from peerdrift.sources.formats.tables import Table
from peerdrift.sources.live.sampling import STALLED_SECONDS, open_trial, sample, unread
from peerdrift.sources.source import Chunk

SAMPLE_ROWS = 2000  # enough to show that the fields fit the data
TELLING_ROWS = 30  # fewer may be a stray start, and do not keep a run from beginning
LIKENESS = 0.7  # of a name to the one that it may be a slip for


@dataclass(frozen=True)
class Trial:
    size: str
    chunks: list[Chunk]
    names: set[str]  # of all the fields that its rows have
    unanswered: list[str]  # partitions that have rows, if none gave any in time
    is_stuck: bool  # files have bytes that make no row

    @property
    def rejects(self) -> list[Reject]:
        return [reject for chunk in self.chunks for reject in chunk.rejects]


def check(settings: SourceSettings, decoder: Decoder) -> str:
    """What the source holds, in a sentence. It raises if the source cannot be read, or does not fit."""
    if not isinstance(settings, KafkaSource | FileSource):
        return "standard input, which is not read before the run"
    trial = _try(settings, decoder)
    if trial.unanswered:
        raise PeerdriftError(
            f"{trial.unanswered[0]} gave no row in {STALLED_SECONDS:.0f} s. See the warnings."
        )
    if not trial.chunks:
        header = f", or none under a header that names {decoder.fields.time}" if trial.is_stuck else ""
        return f"{trial.size}; there is no row to try yet{header}"
    _refuse_misfit(trial, decoder)
    rejects, tried = trial.rejects, sum(map(len, trial.chunks))
    times = [stamp for chunk in trial.chunks for stamp in chunk.kept.time.tolist()]
    found = f"{trial.size}; {len(times)} of {counted(tried, 'row')} tried can be used"
    if skipped := tried - len(times) - len(rejects):
        found += f", with {skipped} skipped"
    if not times:
        return found
    example = f"; {rejects[0].position} cannot: {rejects[0].reason}" if rejects else ""
    for cell in [cell for chunk in trial.chunks for cell in chunk.bad_cells][:1]:
        example += f"; {cell.position} has a bad cell: {cell.reason}"
    empty = "".join(f"; none has {name}" for name in decoder.empty_fields(c.events for c in trial.chunks))
    return f"{found}, the earliest from {to_iso(min(times))}{example}{empty}"


def refuse_misfit(settings: SourceSettings, decoder: Decoder) -> None:
    """Before a first run: it would start without complaint, and find nothing."""
    if isinstance(settings, FileSource) or (
        isinstance(settings, KafkaSource) and settings.start == "earliest"
    ):
        trial = _try(settings, decoder)
        if sum(map(len, trial.chunks)) >= TELLING_ROWS:
            _refuse_misfit(trial, decoder)


def _refuse_misfit(trial: Trial, decoder: Decoder) -> None:
    batches = [chunk.events for chunk in trial.chunks]
    for name, key in decoder.expressions.inputs.items():
        if name not in trial.names and (nearest := get_close_matches(name, trial.names, 1, LIKENESS)):
            raise UsageError(f"{key}: no row tried has the field {name!r}. Did you mean {nearest[0]!r}?")
    if not any(batches) and (rejects := trial.rejects):
        raise UsageError(
            f"None of the first {counted(len(rejects), 'row')} is usable. At {rejects[0].position}: "
            f"{rejects[0].reason}. Check [fields] against the data."
            + first_line_of("the source", rejects[0].raw)
        )
    others = sorted(trial.names.difference(decoder.fields.named, decoder.expressions.inputs))
    bad_cells = {cell.field: cell for chunk in trial.chunks for cell in chunk.bad_cells}
    for name in decoder.empty_fields(batches):
        if cell := bad_cells.get(name):
            raise UsageError(f"No value of {name} can be read. At {cell.position}: {cell.reason}.")
        if name not in trial.names and (nearest := get_close_matches(name, others, 1, LIKENESS)):
            raise UsageError(f"No row tried has the field {name!r}. Did you mean {nearest[0]!r}?")
    steps = np.concatenate([np.diff(events.time) for events in batches])
    back, forward = int((steps < 0).sum()), int((steps > 0).sum())
    if back >= max(TELLING_ROWS, 10 * forward):
        raise UsageError("The rows come newest first, so nearly all would be late. Sort them, or use `scan`.")


def _try(settings: KafkaSource | FileSource, decoder: Decoder) -> Trial:
    nouns = ("partition", "message") if isinstance(settings, KafkaSource) else ("file", "byte")
    with open_trial(settings, decoder) as source:
        size = f"{counted(len(source.partitions()), nouns[0])} with {counted(source.lag(), nouns[1])}"
        tried = [rows for _, rows in sample(source, SAMPLE_ROWS)]
        unanswered = [] if tried else unread(source)
        is_stuck = isinstance(settings, FileSource) and not tried and source.lag() > 0
    chunks = [decoder.decode(rows.batch, rows.numbers) for rows in tried]
    names = {name for rows in tried for name in _names_in(rows.batch.table(), decoder.expressions)}
    return Trial(size, chunks, names, unanswered, is_stuck)


def _names_in(table: Table, expressions: Expressions) -> list[str]:
    inputs = (name for name in expressions.inputs if any(v is not None for v in table.column(name).values))
    return [*expressions.derive(table).names(), *inputs]
