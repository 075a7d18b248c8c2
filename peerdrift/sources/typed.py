"""Inputs whose values have types: Parquet, workbooks and data frames. Each row is passed on as JSON."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, time, timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from peerdrift.errors import UsageError
from peerdrift.sources.batches import Batch
from peerdrift.sources.headers import SEARCHED_ROWS, find_header, refuse_too_wide
from peerdrift.sources.limits import LARGEST_WORKBOOK
from peerdrift.sources.tables import Cells, parse_json_lines

ROWS = 1000  # in a batch
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}  # xlsx, xlsb, ods
SELF_CONTAINED: dict[str, Any] = {  # no downloads, and no files in the working folder
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
OLD_EXCEL = b"\xd0\xcf\x11\xe0"

Progress = Iterator[tuple[Batch, float]]  # each batch, with the share of its input that has been read


def _jsonable(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return value.hex() if isinstance(value, bytes) else str(value)


# Unlike orjson, it tells infinity from a missing value and writes integers of any size.
_to_json = json.JSONEncoder(ensure_ascii=False, skipkeys=True, default=_jsonable).encode


def parquet_batches(path: Path, source: str) -> Progress:
    import duckdb

    try:
        with path.open("rb") as file, duckdb.connect(config=SELF_CONTAINED) as connection:
            table = f"read_parquet('/dev/fd/{file.fileno()}')"  # DuckDB takes a name for a glob, in UTF-8
            connection.execute("SET TimeZone = 'UTC'; SET threads = 1; SET enable_progress_bar = false")
            [(total,)] = connection.execute(f"SELECT count(*) FROM {table}").fetchall()
            connection.execute(f"SELECT to_json(struct_pack(*COLUMNS(*))) FROM {table}")
            done = 0
            while rows := connection.fetchmany(ROWS):
                batch = Batch(source, range(done + 1, done + 1 + len(rows)), [text for (text,) in rows])
                done += len(rows)
                yield batch, done / total
    except duckdb.Error as error:
        raise UsageError(f"{source} cannot be read as Parquet ({error}). Export it again.") from None


def is_workbook(path: Path, source: str) -> bool:
    with path.open("rb") as file:
        start = file.read(4)
    if not (start.startswith(b"PK") and zipfile.is_zipfile(path)):
        return start == OLD_EXCEL
    with zipfile.ZipFile(path) as archive:
        if WORKBOOK_PARTS.isdisjoint(archive.namelist()):
            return False
        if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
            raise UsageError(
                f"{source} unzips to more than the limit of {LARGEST_WORKBOOK:,} bytes. Save it as CSV."
            )
    return True


def open_sheet(path: Path, source: str, name: str) -> tuple[Any, list[str]]:
    """The sheet of that name, or else the largest visible one, and the names of all that hold anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if name and name not in book.sheet_names:
            raise UsageError(f"{source} has no sheet {name!r}. Its sheets are {book.sheet_names}.")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        wanted = [name] if name else visible or book.sheet_names
        sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in wanted]
    except CalamineError as error:
        raise UsageError(f"{source} cannot be read as a workbook ({error}). Save it as CSV.") from None
    return max(sheets, key=lambda sheet: sheet.height * sheet.width), [s.name for s in sheets if s.height]


def sheet_batches(sheet: Any, source: str) -> Progress:
    rows = sheet.iter_rows() if sheet.height else iter(())
    head = list(islice(rows, SEARCHED_ROWS))
    header, skip = find_header(head)
    refuse_too_wide(header, source)
    numbered = enumerate(chain(head[skip:], rows), skip + 1)
    filled = ((line, _to_json(row)) for line, row in numbered if any(str(cell).strip() for cell in row))
    while taken := list(islice(filled, ROWS)):
        lines, texts = zip(*taken, strict=True)
        yield Batch(source, lines, texts, partial(_parse_cells, header)), lines[-1] / (sheet.end[0] + 1)


def _parse_cells(header: Sequence[str], texts: Sequence[str]) -> Cells:
    return Cells(header, parse_json_lines(texts))


def frame_batches(frame: Any, source: str) -> Progress:
    is_polars = hasattr(frame, "to_dicts")
    if not is_polars and (any(frame.index.names) or frame.index.dtype.kind == "M"):
        frame = frame.reset_index(allow_duplicates=True)
    for start in range(0, len(frame), ROWS):
        rows = frame.slice(start, ROWS).to_dicts() if is_polars else _dicts(frame.iloc[start : start + ROWS])
        batch = Batch(source, range(start + 1, start + 1 + len(rows)), list(map(_to_json, rows)))
        yield batch, (start + len(rows)) / len(frame)


def _dicts(frame: Any) -> list[dict[str, Any]]:
    names = list(map(str, frame.columns))
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [dict(zip(names, row, strict=True)) for row in rows]
