"""entity_scores.csv and record_scores.csv.

They have millions of cells. orjson spells a column of numbers several times faster than `csv` does.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from peerdrift.core.arrays import Floats
from peerdrift.core.spreadsheet import as_text
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.flows.job import Job, Scan
from peerdrift.state.history import History
from peerdrift.state.score_file import read_scores

LINES_AT_ONCE = 8192
DIGITS = 7  # of a score
PLAIN = re.compile(r'\w[^,"\r\n]*').fullmatch  # a text that needs neither quotes nor an apostrophe

Columns = list[Iterable[str]]


def write_score_tables(job: Job) -> None:
    populations = ["population"] if job.settings.fields.partition_by else []
    header = ["entity", "window_start", "score", "group", *populations, "field", "risk"]
    with History(job.history) as history:
        _write(job.folder / "entity_scores.csv", header, _entities(history, bool(populations)))
    _write(job.folder / "record_scores.csv", ["row", "score", "flagged"], _records(job))


def _entities(history: History, has_populations: bool) -> Iterator[Columns]:
    for start, population, field, block in history.entity_blocks():
        groups = block.figures["group"]
        yield [
            map(_text, block.names),
            repeat(start),
            _numbers(_rounded(block.figures["score"])),
            _numbers(np.where(groups == NO_GROUP, np.nan, groups)),
            *[repeat(_text(population))] * has_populations,
            repeat(_text(field)),
            _numbers(block.figures["risk"]),
        ]


def _records(job: Job) -> Iterator[Columns]:
    assert job.scores
    scores = read_scores(job.scores)
    order = np.argsort(scores["row"], kind="stable") if isinstance(job.task, Scan) else np.arange(len(scores))
    for start in range(0, len(order), LINES_AT_ONCE):
        part = scores.take(order[start : start + LINES_AT_ONCE])
        yield [_numbers(part["row"]), _numbers(_rounded(part["score"])), _numbers(part["flagged"].view("u1"))]


def _write(path: Path, header: list[str], parts: Iterable[Columns]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(header) + "\r\n")
        for columns in parts:
            file.write("\r\n".join(map(",".join, zip(*columns, strict=False))) + "\r\n")


def _text(text: str) -> str:
    if PLAIN(text):
        return text
    text = as_text(text)
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text


def _numbers(column: NDArray[Any]) -> list[str]:
    """
    >>> _numbers(np.array([0.1 + 0.2, np.nan, 3]))
    ['0.30000000000000004', '', '3']
    """
    text = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY).decode()[1:-1] + ","
    return (text.replace("null", "").replace(".0,", ",") if column.dtype == float else text).split(",")[:-1]


def _rounded(scores: Floats) -> Floats:
    """
    >>> _rounded(np.array([0, -1 / 3, 200 / 3, 1e9 / 3])).tolist()
    [0.0, -0.3333333, 66.66667, 333333333.0]
    """
    decimals = DIGITS - 1 - np.floor(np.log10(np.abs(scores).clip(1e-15, 10 ** (DIGITS - 1))))
    scales: Floats = 10**decimals
    return np.rint(scores * scales) / scales
