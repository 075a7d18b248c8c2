"""Why a record is odd: which of its fields are to blame, and beside which records."""

from typing import NamedTuple

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Floats, Ints
from peerdrift.core.findings import Causes
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.records.cohorts import EVERYBODY, Members
from peerdrift.detectors.records.hashed import HashedRecords
from peerdrift.detectors.records.scaling import LARGEST
from peerdrift.detectors.records.scorer import PAIR, NeighbourScorer

MOST_BLAMED = 5  # columns
WHOLE_SEARCH = -1.0  # no member is this near


class Blame(NamedTuple):
    cohort: int
    nearest: Members  # reference rows
    gaps: Floats  # from those rows, for each number: signed, and in the cohort's units
    columns: list[int]  # the odd numbers, oddest first
    alone: int  # so many of them would each be flagged alone, or else 1
    pair: list[int]  # the codes of two values that do not go together, or none


def blame(scorer: NeighbourScorer, records: HashedRecords, oddest: Ints) -> list[Blame]:
    """`oddest` has the cohort in which each record was found odd."""
    (points, _, compared, _), cohorts = scorer.read(records), np.where(oddest == PAIR, EVERYBODY, oddest)
    whole = np.full(len(scorer.margins), WHOLE_SEARCH)
    nearest = scorer.cohorts.search(points, cohorts[:, None], whole)[1][:, 0]
    weights = scorer.cohorts.weights[cohorts, None]
    gaps = _typical(np.nan_to_num((points[:, None] - scorer.cohorts.points[nearest]) * weights))
    order = np.argsort(-np.abs(gaps), axis=1, kind="stable")[:, :MOST_BLAMED]
    ordered = np.abs(np.take_along_axis(gaps, order, axis=1))
    # The oddest column chose those records, so the other columns get a search of their own.
    limits = scorer.ordinary + scorer.margins
    np.put_along_axis(points, order[:, :1], np.nan, axis=1)
    has_more = scorer.cohorts.search(points, cohorts[:, None], limits)[0][:, 0] > 0
    alone = np.count_nonzero(ordered > limits[cohorts, None], axis=1) * has_more
    blamed = np.maximum(alone, np.count_nonzero(ordered > ordered[:, :1] / 2, axis=1))
    return [
        Blame(cohort, nearest[row], gaps[row], [], 1, scorer.categories.worst_pair(compared[row]))
        if oddest[row] == PAIR
        else Blame(cohort, nearest[row], gaps[row], order[row, : blamed[row]].tolist(), alone[row] or 1, [])
        for row, cohort in enumerate(cohorts.tolist())
    ]


def _typical(offsets: Matrix) -> Floats:
    """Each record's median offset from its neighbours, since one or two of them may be as odd as it is.

    Where that is 0 in every column, the nearest neighbour that is no exact copy of the record is taken.
    """
    medians = np.sort(offsets, axis=1)[:, offsets.shape[1] // 2].astype(np.float64)
    unlike = offsets[np.arange(len(offsets)), offsets.any(axis=2).argmax(axis=1)]
    return np.where(medians.any(axis=1, keepdims=True), medians, unlike)


def pair_of(fields: Fields, scorer: NeighbourScorer, found: Blame) -> dict[str, str]:
    named = (scorer.categories.common[code] for code in found.pair)
    return {fields.attributes[field]: value for field, value in named}


def causes_of(fields: Fields, scorer: NeighbourScorer, numbers: Floats, found: Blame) -> Causes:
    """In words and sizes that outlast a generation. A size is the distance from the usual value."""
    if found.pair:
        named = (f"{name}={value}" for name, value in pair_of(fields, scorer, found).items())
        return {" with ".join(sorted(named)): 1.0}
    causes = {}
    for column in found.columns:
        distance = abs(float(numbers[column]) - (scorer.usual(found.cohort, column)[1] or 0))
        side = "high" if found.gaps[column] > 0 else "low"
        causes[f"{fields.numbers[column]} {side}"] = min(distance, LARGEST) or 1.0
    return causes
