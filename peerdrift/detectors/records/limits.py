"""Each cohort's units, and how far from its members a record must lie to be flagged."""

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.records.cohorts import EVERYBODY, Cohorts
from peerdrift.detectors.records.parameters import RecordParameters
from peerdrift.detectors.records.scaling import Scaling

# How many members are measured. More would cost time and move the limits little.
FOR_EVERYBODY, FOR_A_COHORT, FOR_A_UNIT = 512, 48, 256
# An eighth and a half of all pairs of Gaussian values lie within these many deviations of each other.
PAIR_SHARES, PAIR_GAPS = np.array([[0.125, 0.5], [0.2225, 0.954]])


def make_cohorts(points: Matrix, members: list[Ints], parameters: RecordParameters) -> Cohorts:
    """Everybody's unit is 1. Each further cohort's is its own spread."""
    units = [
        np.ones(points.shape[1]),
        *(_spread(points[rows[:FOR_A_UNIT]], parameters) for rows in members[1:]),
    ]
    weights = (1 / np.array(units)).astype(np.float32)
    return Cohorts(np.nan_to_num(points), members, weights, parameters.neighbours)


def fit_limits(
    points: Matrix, cohorts: Cohorts, families: Ints, owners: Ints, parameters: RecordParameters
) -> tuple[Floats, Floats]:
    """For each cohort, the distance that has size 0, and the margin from there to size 1.

    Some members are measured against those with other `owners`. The cohorts of one family pool their tails.
    """
    chosen = [
        cohorts.members(each)[: FOR_A_COHORT if each else FOR_EVERYBODY] for each in range(len(families))
    ]
    counts, rows = [len(part) for part in chosen], np.concatenate(chosen)
    measured = np.repeat(np.arange(len(chosen)), counts)
    found, _ = cohorts.search(points[rows], measured[:, None], np.zeros(len(chosen)), owners, owners[rows])
    distances = found[:, 0]
    parts = np.split(distances, np.cumsum(counts)[:-1])
    ordinary = np.array([np.sort(part)[int(parameters.ordinary_share * len(part))] for part in parts])
    margins = np.where(families == EVERYBODY, parameters.overall_margin, parameters.margin)
    margins *= 1 + parameters.small_cohort / np.sqrt(cohorts.sizes)
    sizes = (distances - ordinary[measured]) / margins[measured]
    for family in np.unique(families):
        own = np.sort(sizes[families[measured] == family])
        # In a small set, the last hundredth would be the outliers themselves.
        tail = own[-1 - max(int(parameters.tail_share * len(own)), parameters.neighbours)]
        margins[families == family] *= max(1, parameters.tail_room * tail)
    return ordinary, margins


def is_shared(numbers: Floats, owners: Ints, parameters: RecordParameters) -> Bools:
    """Which records are within twice the margin when they are compared with those of other owners alone."""
    points = Scaling(numbers, parameters).units(numbers)
    rows = np.random.default_rng(0).permutation(len(owners))
    cohorts, everybody = make_cohorts(points, [rows], parameters), np.full(len(rows), EVERYBODY)
    # Entities may all differ from each other, but what only a few of them do must not widen the margin.
    ordinary, _ = fit_limits(points, cohorts, everybody[:1], owners, parameters)
    _, margin = fit_limits(points, cohorts, everybody[:1], rows, parameters)
    distances, _ = cohorts.search(points, everybody[:, None], ordinary + 2 * margin, owners, owners)
    return np.asarray(distances[:, 0] == 0)


def _spread(points: Matrix, parameters: RecordParameters) -> Floats:
    """From the gaps between close pairs, so that two kinds of record in a cohort do not make it look wide."""
    gaps = np.sort(np.abs(np.vstack([points[lag:] - points[:-lag] for lag in (1, 2, 3)])).T, axis=1)
    places = np.outer(np.count_nonzero(~np.isnan(gaps), axis=1), PAIR_SHARES).astype(int)
    close, whole = (np.take_along_axis(gaps, places, axis=1) / PAIR_GAPS).T
    spread = np.maximum(np.maximum(close, parameters.lumpiness * whole), parameters.finest_spread)
    # A column that is mostly one value has steps and no spread: it keeps everybody's unit.
    return np.where(close > 0, spread, 1)
