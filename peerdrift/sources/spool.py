"""Finished inputs, decoded once into a folder, and read back from there as a source.

The files live only as long as one scan and are read by the same program, so they hold pickles.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.core.rejects import BadCell, Reject
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.decoder import decoder_of
from peerdrift.sources.formats.batch import Batch
from peerdrift.sources.source import Chunk, Source, no_origin
from peerdrift.sources.spool_source import SpoolSource

if TYPE_CHECKING:
    from peerdrift.sources.inputs import Inputs

SORTED_IN_MEMORY = 150_000_000  # bytes; DuckDB would take as many, and several times as long
VALUE_BYTES = 16  # that a cell or a value of text takes in memory, beyond what it takes in a file


class Decoded(NamedTuple):
    """What became of one batch."""

    path: Path
    span: tuple[int, ...]  # its first and last time, if it has events
    is_sorted: bool
    size: int  # about how many bytes it takes in memory
    causes: Counter[str]  # of its rejects
    skipped: int
    examples: dict[str, Reject | BadCell]  # a reject for each cause, and a bad cell for each field
    empty: set[str]  # the fields that have no value


Share = Callable[[Iterator[Callable[[], Decoded]]], Iterable[Decoded]]  # does tasks anywhere, in their order


@dataclass(frozen=True)
class Spool:
    rows: int
    paths: list[Path]
    duration: int  # about as long as from its first event to its last
    unused: tuple[str, ...] = ()  # attributes that are left out in reading

    def open(self) -> Source:
        return SpoolSource(self.chunks(), self.rows)

    def chunks(self) -> Iterator[Chunk]:
        for chunk in map(_load, self.paths):
            yield replace(chunk, events=chunk.events.without(self.unused))

    def events(self) -> Iterator[Events]:
        return (chunk.kept for chunk in self.chunks())

    def varying(self, names: Sequence[str]) -> list[str]:
        """Those of these columns that have more than one value."""
        seen: dict[str, set[str]] = {name: set() for name in names}
        for events in self.events() if names else ():
            for name, values in seen.items():
                if len(values) < 2:
                    column = events.texts(name)
                    values.update(column.names[np.unique(column.codes)])
        return [name for name in names if len(seen[name]) > 1]


def spool(
    inputs: "Inputs",
    fields: Fields,
    folder: Path,
    *,
    sort: bool,
    share: Share = lambda tasks: map(call, tasks),
    progress: Callable[[float], None] = lambda done: None,
) -> Spool:
    """With `sort`, events come by time, ties in file order. None can be late, so their text is not kept."""
    rows = 0

    def tasks() -> Iterator[Callable[[], Decoded]]:
        nonlocal rows
        for batch, done in inputs.batches(fields):
            yield partial(_decode, batch, rows, fields, folder / f"rows-{rows}", sort)
            rows += len(batch)
            progress(done)

    try:
        folder.mkdir(parents=True, exist_ok=True)
        parts = list(share(tasks()))
        _refuse_unusable(inputs, rows, parts)
        paths, edges = [part.path for part in parts], [time for part in parts for time in part.span]
        if sort and not (all(part.is_sorted for part in parts) and all(a <= b for a, b in pairwise(edges))):
            chunks, paths = _sorted(parts, folder), []
            for chunk in chunks:
                paths.append(_store(chunk, folder / f"sorted-{len(paths)}"))
                progress(1.0)
        progress(1.0)
        return Spool(rows, paths, max(edges, default=0) - min(edges, default=0))
    except OSError as error:
        raise PeerdriftError(f"Cannot write to {folder}: {error.strerror}. Make room there.") from None


def _decode(batch: Batch, first: int, fields: Fields, path: Path, sort: bool) -> Decoded:
    decoder = decoder_of(fields)
    chunk = decoder.decode(batch, first)
    if sort:
        chunk = replace(chunk, events=chunk.kept, usable=chunk.usable & ~chunk.skipped, origin=no_origin)
    times, rejects, columns = chunk.events.time, chunk.rejects, chunk.events.columns.values()
    examples: dict[str, Reject | BadCell] = {cell.field: cell for cell in reversed(chunk.bad_cells)}
    examples |= {reject.cause: reject for reject in reversed(rejects)}
    return Decoded(
        _store(chunk, path),
        (*times[:1].tolist(), *times[-1:].tolist()),
        bool((times[1:] >= times[:-1]).all()),
        path.stat().st_size + VALUE_BYTES * sum(len(column) + len(column.codes) for column in columns),
        Counter(reject.cause for reject in rejects),
        int(chunk.skipped.sum()),
        {key: replace(example, raw="") for key, example in examples.items()},
        set(decoder.empty_fields([chunk.kept])),
    )


def _refuse_unusable(inputs: "Inputs", rows: int, parts: list[Decoded]) -> None:
    name = inputs.name
    if not rows:
        raise UsageError(f"{name} has no data rows. Check that the export finished.")
    causes = sum((part.causes for part in parts), Counter())
    examples = {key: example for part in reversed(parts) for key, example in part.examples.items()}
    rows -= sum(part.skipped for part in parts)
    if 2 * causes.total() > rows:
        [(cause, count)] = causes.most_common(1)
        example = examples[cause]
        raise UsageError(
            f"{causes.total():,} of the {rows:,} rows of {name} cannot be used. The commonest cause, in "
            f"{count:,} of them, is as at {example.position}: {example.reason}. Check the file and options."
            + inputs.shown
        )
    for field in sorted(set(examples).intersection(*(part.empty for part in parts))):
        example = examples[field]
        raise UsageError(f"No value of {field} can be read. At {example.position}: {example.reason}.")


def _sorted(parts: list[Decoded], folder: Path) -> Iterator[Chunk]:
    """What could not be read comes first."""
    paths = [part.path for part in parts]

    def batches() -> Iterator[Events]:
        return (chunk.events for chunk in map(_load, paths))

    for chunk in (_load(part.path) for part in parts if part.examples or part.skipped):
        others = ~chunk.usable
        yield replace(
            chunk, events=chunk.events[:0], usable=chunk.usable[others], skipped=chunk.skipped[others]
        )
    if sum(part.size for part in parts) <= SORTED_IN_MEMORY:
        events = Events.concat(list(batches()))
        pieces = np.array_split(np.argsort(events.time, kind="stable"), len(parts))
        ordered: Iterator[Events] = (events[rows] for rows in pieces)
    else:
        from peerdrift.sources.sorting import sorted_by_time

        ordered = sorted_by_time(batches, folder)
    for each in ordered:
        yield Chunk(each, [], np.ones(len(each), bool), np.zeros(len(each), bool), no_origin)
    for path in paths:
        path.unlink()


def _store(chunk: Chunk, path: Path) -> Path:
    path.write_bytes(pickle.dumps(chunk, pickle.HIGHEST_PROTOCOL))
    return path


def _load(path: Path) -> Chunk:
    chunk: Chunk = pickle.loads(path.read_bytes())
    return chunk
