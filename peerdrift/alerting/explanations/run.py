"""The words for what a run could not read."""

from collections.abc import Iterator
from typing import Any

from peerdrift.core.wording import counted

WORRYING_SHARE = 0.01  # of rows that are lost; above it, that comes before any finding


def warnings(run: dict[str, Any], folder: str = "") -> Iterator[str]:
    """`run` is the history's facts or a scan's summary. `folder` goes before a file's name.

    >>> print(*warnings({"bad_cells": {"bytes": 2}}))
    2 cells could not be read and counted as missing (bytes 2). See bad_cells.jsonl.
    """
    rows = run.get("rows", {})
    lost, read = rows.get("late", 0) + rows.get("rejected", 0), rows.get("read", 0)
    if lost > WORRYING_SHARE * read:
        causes = [
            f"The commonest reason, in {n:,}: {cause}. " for cause, n in run.get("reject_causes", {}).items()
        ]
        yield (
            f"{lost:,} of {read:,} rows ({lost / read:.1%}) were rejected or late. "
            f"{''.join(causes[:1])}See {folder}rejects.jsonl."
        )
    if cells := run.get("bad_cells"):
        by_field = ", ".join(f"{field} {count:,}" for field, count in cells.items())
        yield (
            f"{counted(sum(cells.values()), 'cell')} could not be read and counted as missing ({by_field}). "
            f"See {folder}bad_cells.jsonl."
        )
