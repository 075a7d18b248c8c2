"""What many peers do at once is one event, and none of them is to blame for it."""

from typing import NamedTuple

import numpy as np

from peerdrift.core.arrays import Bools, Ints
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.activity.calibration import Calibration
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.kernels import Array, row_kernel
from peerdrift.detectors.shards import Shard, by_key


class Crowding(NamedTuple):
    """A cohort is a group's number among those that all shards have in the window."""

    cohorts: Ints  # of each entity
    factors: Array  # for each cohort and signal, how many times a crowd of it, or of all, passes chance
    is_quiet: Bools  # for each cohort, whether too few have come yet to show what they do today


def crowding(
    shard: Shard, now: Array, surprise: Array, calibration: Calibration, chance: float, parameters: Parameters
) -> Crowding:
    """Shards exchange counts, and then the high surprises only where these show a crowd."""
    groups, cohorts = np.unique(now["group"], return_inverse=True)
    signals = surprise.shape[1]
    counts, least = np.zeros((len(groups), 2, signals + 1), np.int32), calibration.surprise_at(chance)
    _count(counts, surprise, least, cohorts, now)
    [total] = shard.sum(by_key(groups, counts))
    cohorts, counts = total["keys"].searchsorted(groups)[cohorts], total["sums"]
    is_quiet = counts[:, 1, -1] < np.minimum(counts[:, 0, -1] / 2, parameters.fewest_peers + 1)

    counts = np.concatenate([counts, counts.sum(axis=0, keepdims=True)])[..., :-1]  # everybody comes last
    needed = np.maximum(np.ceil(parameters.crowd * counts[:, 0]).astype(int), parameters.fewest_peers)
    is_crowd = counts[:, 1] >= needed
    is_crowd[:-1][total["keys"] == NO_GROUP] = False
    levels = np.zeros(is_crowd.shape, np.float32)  # the lowest surprise in each crowd
    if len(crowded := is_crowd.any(axis=0).nonzero()[0]):
        rows, columns = (surprise[:, crowded] > least[crowded]).nonzero()
        columns = crowded[columns]
        is_wanted = is_crowd[cohorts[rows], columns] | is_crowd[-1, columns]
        rows, columns = rows[is_wanted], columns[is_wanted]
        owners, columns, highs = shard.join(cohorts[rows], columns, surprise[rows, columns])
        crowds = np.append(owners * signals + columns, (len(levels) - 1) * signals + columns)
        order = np.lexsort((-np.tile(highs, 2), crowds))
        lowest = crowds[order].searchsorted(np.flatnonzero(is_crowd)) + needed[is_crowd] - 1
        levels[is_crowd] = highs[order[lowest] % len(highs)]
        levels = calibration.scores(np.maximum(levels, levels[-1]))
    return Crowding(cohorts, np.maximum(levels[:-1] / chance, 1), is_quiet)


@row_kernel
def _count(counts: Array, surprise: Array, least: Array, cohorts: Ints, now: Array) -> None:
    """For each cohort, how many are judged and high on each signal, and last how many are known and here."""
    for row in range(len(surprise)):
        judged, high = counts[cohorts[row], 0], counts[cohorts[row], 1]
        for at in range(len(least)):
            judged[at] += surprise[row, at] >= 0
            high[at] += surprise[row, at] > least[at]
        judged[-1] += 1
        high[-1] += now[row].count > 0
