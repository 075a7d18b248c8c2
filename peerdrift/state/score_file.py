"""Every record's score, in a scratch file that becomes record_scores.csv."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from peerdrift.core.arrays import Ints

SCORE = np.dtype([("row", np.int64), ("score", np.float64), ("flagged", np.bool_)])


def pack_scores(rows: Ints, scores: ArrayLike, flagged: ArrayLike) -> bytes:
    packed = np.empty(len(rows), SCORE)
    packed["row"], packed["score"], packed["flagged"] = rows, scores, flagged
    return packed.tobytes()


def read_scores(path: Path) -> NDArray[Any]:
    """In the order of the stream."""
    return np.fromfile(path, SCORE) if path.exists() else np.empty(0, SCORE)
