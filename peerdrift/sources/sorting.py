"""Sorting more events than the memory holds."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.errors import PeerdriftError
from peerdrift.sources.formats.batch import rows_at_once
from peerdrift.sources.values.arrow import ArrowColumn

# Past its memory limit DuckDB sorts on disk, but it fails without room for so many rows.
LEAST_MEMORY, HELD_ROWS = 150_000_000, 16_384
VALUE_BYTES = 16  # that it takes for a value, besides its text
SETTINGS: dict[str, Any] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


def sorted_by_time(batches: Callable[[], Iterator[Events]], folder: Path) -> Iterator[Events]:
    """Ties stay in the order of their rows. There is at least one batch, and all have the same columns."""
    first, width = next(batches()), max(map(_row_bytes, batches()))
    stream = pa.RecordBatchReader.from_batches(_to_arrow(first).schema, map(_to_arrow, batches()))
    limits = {"memory_limit": f"{LEAST_MEMORY + HELD_ROWS * width}B", "temp_directory": str(folder / "sort")}
    rows = rows_at_once(width // VALUE_BYTES)
    try:
        with duckdb.connect(config=SETTINGS | limits) as connection:
            connection.execute("SET enable_progress_bar = false")
            for batch in connection.from_arrow(stream).order('"time", "row"').to_arrow_reader(rows):
                yield _from_arrow(batch, first)
    except (duckdb.Error, pa.ArrowException) as error:
        raise PeerdriftError(f"Cannot sort the rows in {folder}: {error}. Make room there.") from None


def _row_bytes(events: Events) -> int:
    size = events.numbers.nbytes
    for texts in events.columns.values():
        size += int((np.fromiter(map(len, texts.names), np.int64) + VALUE_BYTES)[texts.codes].sum())
    return size // max(len(events), 1)


def _to_arrow(events: Events) -> Any:
    """The numbers of a row travel as one value, since there may be thousands."""
    rows = np.column_stack([events.time, events.row, events.line, events.numbers.view(np.int64)])
    packed = pa.Array.from_buffers(pa.binary(rows.shape[1] * 8), len(rows), [None, pa.py_buffer(rows)])
    texts = [
        pa.LargeListArray.from_arrays(
            texts.offsets, pa.array(texts.names, pa.large_string()).take(texts.codes)
        )
        for texts in (events.source, *events.columns.values())
    ]
    names = ["time", "row", "packed", *(f"text{place}" for place in range(len(texts)))]
    return pa.record_batch([events.time, events.row, packed, *texts], names)


def _from_arrow(batch: Any, like: Events) -> Events:
    width = 3 + len(like.roles.numbers)
    packed = batch["packed"].cast(pa.binary(width * 8))
    rows = np.frombuffer(packed.buffers()[1], np.int64, len(batch) * width).reshape(-1, width)
    time, row, line = rows[:, :3].T.copy()
    source, *texts = map(_texts, batch.columns[3:])
    columns = dict(zip(like.columns, texts, strict=True))
    return Events(like.roles, time, row, columns, rows[:, 3:].copy().view(np.float64), source, line)


def _texts(array: Any) -> Texts:
    lists = ArrowColumn(array).lists()
    assert lists
    names, codes = lists[1].coded()
    return Texts.from_codes(lists[0], np.fromiter(names, object, len(names)), codes)
