"""Finding the header of a table that may have a title above it, or no header at all."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from peerdrift.errors import UsageError
from peerdrift.sources.limits import MOST_FIELDS

SEARCHED_ROWS = 200  # instruments write some dozens of lines above their table
HAS_TIME = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d:\d\d|^\d{9}|\d [A-Z][a-z]{2} \d")


def find_header(rows: Sequence[Sequence[Any]], source: str) -> tuple[tuple[str, ...], int]:
    """The names of the columns, and how many rows come before the data.

    The header is the fullest row above the first that is about as full as most and holds a time.

    >>> find_header([["Logins"], ["", "ts", "ms", "ms"], ["0", "2024-01-31", "5", "6"]], "f")
    (('column1', 'ts', 'ms', 'ms_2'), 2)
    """
    cells = [["" if cell is None else str(cell).strip() for cell in row] for row in rows]
    if max(map(len, cells), default=0) > MOST_FIELDS:
        raise UsageError(f"{source} has more columns than the limit of {MOST_FIELDS:,}. Export fewer.")
    filled = [sum(map(bool, row)) for row in cells]
    if not any(filled):
        return (), len(rows)
    usual = max(Counter(filter(None, filled)).items(), key=lambda item: item[0] * item[1])[0]
    timed = [any(map(HAS_TIME.search, row)) for row in cells]
    above = list(takewhile(lambda i: not (timed[i] and filled[i] >= usual), range(len(cells))))
    place = max((i for i in above if not timed[i]), key=filled.__getitem__, default=None)
    if place is None or 2 * filled[place] <= usual:
        first = next(i for i, count in enumerate(filled) if 2 * count > usual)
        return _distinct([""] * len(cells[first])), first
    names = cells[place]
    names[0] = names[0].removeprefix("#").strip()
    # An unnamed last column is a trailing separator, unless the rows below fill it.
    while not names[-1] and not any(any(row[len(names) - 1 :]) for row in cells[place + 1 : place + 4]):
        names.pop()
        if not names:
            break
    return _distinct(names), place + 1


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    chosen: dict[str, None] = {}
    for place, written in enumerate(names, 1):
        name = base = " ".join(written.encode(errors="replace").decode().split()) or f"column{place}"
        copy = 1
        while name in chosen:
            copy += 1
            name = f"{base}_{copy}"
        chosen[name] = None
    return tuple(chosen)
