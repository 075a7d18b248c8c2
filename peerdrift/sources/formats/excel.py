"""Workbooks of Excel and LibreOffice."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

from peerdrift.errors import UsageError
from peerdrift.sources.formats.batch import Batch, Batches, Format, rows_at_once
from peerdrift.sources.formats.columns import Cells
from peerdrift.sources.formats.headers import SEARCHED_ROWS, find_header, refuse_too_wide
from peerdrift.sources.limits import LARGEST_WORKBOOK
from peerdrift.sources.values.plain import plain

WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}  # xlsx, xlsb, ods
OLD_EXCEL = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Sheet(Format):
    header: tuple[str, ...]

    def parse(self, rows: Sequence[list[Any]]) -> Cells:
        return Cells(self.header, rows)


def is_workbook(file: IO[bytes], start: bytes, source: str) -> bool:
    if not (start.startswith(b"PK") and zipfile.is_zipfile(file)):
        return start.startswith(OLD_EXCEL)
    with zipfile.ZipFile(file) as archive:
        if WORKBOOK_PARTS.isdisjoint(archive.namelist()):
            return False
        if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
            raise UsageError(
                f"{source} unzips to more than the limit of {LARGEST_WORKBOOK:,} bytes. Save it as CSV."
            )
    return True


def open_sheet(file: IO[bytes], source: str, name: str) -> tuple[Any, list[str]]:
    """The sheet of that name, or else the largest visible one, and the names of all that hold anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        if name and name not in book.sheet_names:
            raise UsageError(f"{source} has no sheet {name!r}. Its sheets are {book.sheet_names}.")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        wanted = [name] if name else visible or book.sheet_names
        sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in wanted]
    except CalamineError as error:
        raise UsageError(f"{source} cannot be read as a workbook ({error}). Save it as CSV.") from None
    return max(sheets, key=lambda sheet: sheet.height * sheet.width), [s.name for s in sheets if s.height]


def sheet_batches(sheet: Any, source: str) -> Batches:
    rows = sheet.iter_rows() if sheet.height else iter(())
    head = list(islice(rows, SEARCHED_ROWS))
    header, skip = find_header(head)
    refuse_too_wide(header, source)
    numbered = enumerate(chain(head[skip:], rows), skip + 1)
    filled = ((line, plain(row)) for line, row in numbered if any(str(cell).strip() for cell in row))
    while taken := list(islice(filled, rows_at_once(len(header)))):
        lines, cells = zip(*taken, strict=True)
        yield Batch(f"{source}:", lines, cells, Sheet(header)), lines[-1] / (sheet.end[0] + 1)
