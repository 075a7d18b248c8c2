"""Reclustering: the first shard refines the groups on a sample, and every entity joins the nearest."""

import numpy as np

from peerdrift.core.events import Floats, Ints, State
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift.clusters import Clusters, profile
from peerdrift.detectors.drift.entity_table import EntityTable, folded
from peerdrift.detectors.drift.matrices import Rows, blocks, by_value
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.drift.sharing import joined, lots
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.usage import Usage

SAMPLE, SAMPLE_PER_GROUP = 3000, 60  # the groups' shapes come from about this many entities, or of each


def regroup(
    usage: Usage,
    past: EntityTable,
    totals: GroupTotals,
    groups: Ints,
    kept: Floats,
    next_id: int,
    now: int,
    tuning: DriftParameters,
) -> tuple[Rows, Ints, Ints, dict[int, int]]:
    """Start from `groups`. Each history keeps its share `kept`, and new ids begin at `next_id`.

    It gives the new histories, each entity's group, all ids, and the id that goes on for each merged one.
    """
    dictionary = usage.dictionary
    history = folded(past.history, usage.weights, len(dictionary), tuning, kept)
    placed = (usage.is_present & (history.lengths > 0)).nonzero()[0]
    # Small groups are sampled more densely, so each entity stands for a number of others.
    sizes = np.append(totals.sizes, totals.ungrouped)
    each = max(SAMPLE // max(int(np.count_nonzero(sizes)), 1), SAMPLE_PER_GROUP)
    stands_for = np.maximum(sizes / each, 1)[totals.places]
    rows = placed[lots(past.keys[placed], now) * stands_for[placed] <= 1]
    rows = rows[past.keys[rows].argsort()]
    first, held_out = usage.halves(rows)
    sample = {
        "keys": past.keys[rows],
        "groups": groups[rows],
        "stands_for": stands_for[rows],
        "history": history.take(rows),
        "known": folded(past.history.take(rows), first, len(dictionary), tuning, kept[rows]),
        "held_out": held_out,
    }

    def refine(parts: list[State]) -> State:
        whole = joined(parts)
        return Clusters(whole, dictionary, next_id, tuning).refined(now) if len(whole["keys"]) else {}

    shapes, groups = usage.shard.fit(refine, sample), np.where(usage.is_present, NO_GROUP, groups)
    if not shapes:
        return history, groups, np.empty(0, np.int64), {}
    merged, centroids = dict(shapes["merged"]), by_value(shapes["centroids"])
    for ended, survivor in merged.items():
        groups[groups == ended] = survivor
    for block in blocks(placed):
        cosines = profile(history.take(block), shapes["rarity"], dictionary).times(centroids)
        groups[block] = shapes["ids"][cosines.argmax(axis=1)]
    return history, groups, shapes["ids"], merged
