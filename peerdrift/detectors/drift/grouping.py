"""Reclustering: the first shard refines the groups on a sample, and every entity joins the nearest."""

from dataclasses import replace

import numpy as np

from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift.clusters import Clusters, profile
from peerdrift.detectors.drift.matrices import Rows, blocks, by_value
from peerdrift.detectors.drift.outcome import Outcome
from peerdrift.detectors.drift.samples import joined
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.usage import Usage

SAMPLE, SAMPLE_PER_GROUP = 3000, 60  # the groups' shapes come from about this many entities, or of each


def recluster(usage: Usage, found: Outcome, destinations: Ints, next_id: int) -> Outcome:
    """Movers are put where they went, and forget most of where they were. New ids begin at `next_id`."""
    past, (groups, kept, merged, next_id) = usage.past, _after_moves(usage, found, next_id)
    history = usage.folded(past.history, usage.weights, kept)
    placed = (usage.is_present & (history.lengths > 0)).nonzero()[0]

    def refine(parts: list[State]) -> State:
        whole = joined(parts)
        return Clusters(whole, usage, next_id).refined() if len(whole["keys"]) else {}

    shapes = usage.shard.fit(refine, _sample(usage, found.before, placed, history, groups, kept))
    groups[usage.is_present] = NO_GROUP
    if shapes:
        merged |= dict(shapes["merged"])
        for ended, survivor in shapes["merged"]:
            groups[groups == ended] = survivor
        centroids = by_value(shapes["centroids"])
        for at in blocks(len(placed)):
            cosines = profile(history.take(placed[at]), shapes["rarity"], usage.dictionary).times(centroids)
            groups[placed[at]] = shapes["ids"][cosines.argmax(axis=1)]
    for row in found.flagged.tolist():
        home, destination = past.groups[row], destinations[row]
        for ended, survivor in merged.items():
            home, destination = (survivor if group == ended else group for group in (home, destination))
        groups[row] = destination if destination in shapes["ids"] and destination != home else NO_GROUP
    shifts = [shift.landed(groups, usage.shard) for shift in found.shifts]
    return replace(found, table=replace(past, history=history, groups=groups), shifts=shifts)


def _after_moves(usage: Usage, found: Outcome, next_id: int) -> tuple[Ints, Floats, dict[int, int], int]:
    """Each entity's group, the share of its history that it keeps, each merged id's heir, and the next id."""
    drifted, groups = found.scores >= found.limit, usage.past.groups.copy()
    has_moved = usage.past.missed_shift | drifted
    merged: dict[int, int] = {}
    for shift in found.shifts:
        followers = shift.followers[~drifted[shift.followers]]
        has_moved[followers] = True
        if shift.kind == "merged":
            groups[groups == shift.group] = merged[shift.group] = merged.get(shift.joined, shift.joined)
        elif shift.joined != NO_GROUP:
            groups[followers] = merged.get(shift.joined, shift.joined)
        elif shift.kind == "split":
            groups[followers], next_id = next_id, next_id + 1
    return groups, np.where(has_moved, usage.tuning.kept_by_mover, 1.0), merged, next_id


def _sample(
    usage: Usage, totals: GroupTotals, rows: Ints, history: Rows, groups: Ints, kept: Floats
) -> State:
    """Small groups are sampled more densely, so each entity stands for a number of others."""
    sizes, keys = np.append(totals.sizes, totals.ungrouped), usage.past.keys
    each = max(SAMPLE // max(int(np.count_nonzero(sizes)), 1), SAMPLE_PER_GROUP)
    stands_for = np.maximum(sizes / each, 1)[totals.places]
    rows = usage.drawn(rows, stands_for[rows], usage.now)
    first, held_out = usage.halves(rows)
    known = usage.folded(usage.past.history.take(rows), first, kept[rows])
    columns = {"keys": keys[rows], "groups": groups[rows], "stands_for": stands_for[rows]}
    return columns | {"history": history.take(rows), "known": known, "held_out": held_out}
