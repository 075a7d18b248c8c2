"""Parquet, and the other rows that come in Arrow's columns: data frames, and what its strict readers give."""

from contextlib import suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from peerdrift.errors import UsageError
from peerdrift.sources.formats.batch import Batch, Batches, rows_at_once
from peerdrift.sources.formats.columns import Columns
from peerdrift.sources.formats.headers import refuse_too_wide
from peerdrift.sources.values.arrow import ArrowColumn
from peerdrift.sources.values.column import Column
from peerdrift.sources.values.plain import plain_values


def from_arrow(table: Any) -> Columns:
    """A struct's members become columns with dotted names."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    arrays: dict[str, Any] = {}
    for name, array in zip(table.column_names, table.columns, strict=True):
        arrays[name] = pc.coalesce(arrays[name], array) if name in arrays else array
    return Columns(list(arrays), list(map(ArrowColumn, arrays.values())), len(table))


def parquet_batches(file: IO[bytes], source: str) -> Batches:
    from pyarrow.parquet import ParquetFile

    try:
        parquet, done = ParquetFile(file, pre_buffer=False, coerce_int96_timestamp_unit="us"), 0
        refuse_too_wide(parquet.schema.names, source)
        for part in parquet.iter_batches(rows_at_once(len(parquet.schema)), use_threads=False):
            columns, done = from_arrow(pa.table(part)), done + len(part)
            lines = range(done - len(part) + 1, done + 1)
            yield Batch(f"{source}:", lines, columns), done / parquet.metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"{source} cannot be read as Parquet ({error}). Export it again.") from None


def frame_batches(frame: Any, source: str) -> Batches:
    """Of a pandas or a Polars frame."""
    is_pandas = hasattr(frame, "iloc")
    if is_pandas and (any(frame.index.names) or frame.index.dtype.kind == "M"):
        frame = frame.reset_index(allow_duplicates=True)
    refuse_too_wide(frame.columns, source)
    rows = rows_at_once(len(frame.columns))
    for start in range(0, len(frame), rows):
        part = (frame.iloc if is_pandas else frame)[start : start + rows]
        named = {str(name): series for name, series in (part if is_pandas else part.to_dict()).items()}
        columns = Columns(list(named), [_series(series, is_pandas) for series in named.values()], len(part))
        lines = range(start + 1, start + len(part) + 1)
        yield Batch(f"{source}:", lines, columns), lines[-1] / len(frame)


def _series(series: Any, is_pandas: bool) -> Column:
    """Arrow would force a column of objects into one type, and knows a period only by its number."""
    if not str(series.dtype).lower().startswith(("object", "period", "interval")):
        with suppress(pa.ArrowException, TypeError):
            return ArrowColumn(pa.array(series) if is_pandas else series.to_arrow())
    objects = series.astype(object).where(series.notna(), None) if is_pandas else series
    return Column(plain_values(objects.to_list()))
