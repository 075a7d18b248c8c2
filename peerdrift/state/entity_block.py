"""What a window's verdict says of some hundred entities, as one row of the history.

A row for each entity would take four times the room, and most of the time of writing.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from backports import zstd
from numpy.typing import NDArray

from peerdrift.core.arrays import Floats
from peerdrift.core.texts import Texts

FIGURES = np.dtype(
    [("records", "<u4"), ("score", "<f8"), ("risk", "<f8"), ("former", "<i4"), ("group", "<i4")]
)
QUICK = 1  # zstd's level


class StoredBlock(NamedTuple):
    """Its entities are sorted by name. It has three parts, since most questions need only some."""

    first_entity: str
    last_entity: str
    names: bytes
    figures: bytes
    words: bytes  # the reasons and the commonest values

    @classmethod
    def of(cls, names: list[str], figures: Sequence[Any], reasons: list[str], values: Texts) -> Self:
        """`figures` has a column for each of the FIGURES."""
        table = np.empty(len(names), FIGURES)
        for name, column in zip(FIGURES.names or (), figures, strict=True):
            table[name] = column
        used, codes = np.unique(values.codes, return_inverse=True)
        words = [reasons, values.offsets, values.names[used].tolist(), codes]
        return cls(names[0], names[-1], _pack(names), table.tobytes(), _pack(words))


class EntityBlock:
    def __init__(self, names: bytes, figures: bytes, words: bytes) -> None:
        self.names: list[str] = _unpack(names)
        self.figures: NDArray[Any] = np.frombuffer(figures, FIGURES)
        self._words = words

    def cells(self, start: str, rows: list[int]) -> Iterator[tuple[Any, ...]]:
        """Each row's window `start`, records, score, risk, former group, group, reason and values."""
        figures, (reasons, offsets, values, codes) = self.figures[rows], _unpack(self._words)
        return zip(
            [start] * len(rows),
            figures["records"].tolist(),
            with_nulls(figures["score"].round(3)),
            with_nulls(figures["risk"].round(1)),
            figures["former"].tolist(),
            figures["group"].tolist(),
            [reasons[row] for row in rows],
            [[values[code] for code in codes[offsets[row] : offsets[row + 1]]] for row in rows],
            strict=True,
        )


def with_nulls(numbers: Floats) -> list[float | None]:
    """
    >>> with_nulls(np.array([1.5, np.nan]))
    [1.5, None]
    """
    return list(np.where(np.isfinite(numbers), numbers, np.array(None)).tolist())


def _pack(value: object) -> bytes:
    return zstd.compress(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY), level=QUICK)


def _unpack(packed: bytes) -> Any:
    return orjson.loads(zstd.decompress(packed))
