"""The paper's rule: cluster each window by cosine, and flag whoever does not go where its cluster goes."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array

from peerdrift.config.settings import Settings
from peerdrift.core.arrays import Bools, Ints, State
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.detectors.drift import outcome as why
from peerdrift.detectors.drift.itemsets import ALPHA, ItemSets, link_matrix, scale_rows, unit_rows
from peerdrift.detectors.drift.matrices import blocks
from peerdrift.detectors.drift.outcome import Outcome
from peerdrift.detectors.drift.totals import GroupTotals
from peerdrift.detectors.drift.usage import Usage

MOST_LINKED = 2000  # linkage is quadratic; other entities join the cluster that is nearest on average
SAME = 1e-9  # a cosine distance that is only rounding


@dataclass(frozen=True, slots=True)
class PaperRule:
    settings: Settings
    can_look: ClassVar[bool] = False

    def close(self, usage: Usage, next_id: int, *, is_cut_short: bool) -> tuple[Outcome, Self]:
        """Judge a whole window. One shard has all entities."""
        reasons, is_judged = why.first_reasons(usage, is_cut_short=is_cut_short)
        past = usage.past
        clusters = cluster(*_matrices(usage), ALPHA, self.settings.entities.merge_factor)
        reasons[is_judged & (clusters < 0)] = why.NO_VALUES
        is_judged &= clusters >= 0
        flagged = is_judged & strays(past.groups, clusters)
        groups = np.where(clusters < 0, past.groups, carry_ids(past.groups, clusters, next_id))
        reasons[is_judged & (groups != past.groups)] = why.WITH_PEERS
        reasons[flagged] = why.FLAGGED
        table = replace(past, history=usage.folded(past.history, usage.weights), groups=groups)
        before, scores = GroupTotals.of(usage, past, is_judged), np.where(is_judged, flagged, np.nan)
        found = Outcome(table, before, reasons, scores, flagged.astype(float), flagged.nonzero()[0])
        return replace(found, limit=1, may_alert=True), self

    def look(self, usage: Usage) -> None:
        """It compares whole windows only."""

    def state(self) -> State:
        return {}

    def restored(self, state: State) -> Self:
        return self


def cluster(owners: csr_array, holdings: csr_array, alpha: float, merge_factor: float) -> Ints:
    """Each entity's cluster, or NO_GROUP if it holds no value.

    Formula (3), reconstructed: two clusters are one while their average cosine distance is at most
    `merge_factor` (its λ) times the mean distance from an entity to its nearest unlike neighbour.
    """
    clusters = np.full(owners.shape[0], NO_GROUP)
    rows = np.flatnonzero(owners @ np.diff(holdings.indptr))
    if len(rows) < 2:
        clusters[rows] = 0
        return clusters
    item_sets = ItemSets(holdings, len(rows))
    linked = np.sort(np.random.default_rng(0).choice(rows, min(MOST_LINKED, len(rows)), replace=False))
    profiles = unit_rows(item_sets.weights(owners[linked], alpha))
    distances = np.maximum(1 - (profiles @ profiles.T).toarray(), 0)
    nearest = np.where(distances > SAME, distances, 1).min(axis=1)
    tree = linkage(distances[np.triu_indices(len(linked), 1)], "average")
    # Where nobody has a near neighbour, the limit would join entities that have nothing in common.
    clusters[linked] = fcluster(tree, min(merge_factor * nearest.mean(), 1 - SAME), "distance") - 1

    members = link_matrix(clusters[linked], np.arange(len(linked)), (clusters.max() + 1, len(linked)))
    means = (scale_rows(members, members.sum(axis=1)) @ profiles).T.tocsr()
    others = np.setdiff1d(rows, linked)
    for block in map(others.__getitem__, blocks(len(others))):
        clusters[block] = (item_sets.weights(owners[block], alpha) @ means).toarray().argmax(axis=1)
    return clusters


def strays(before: Ints, after: Ints) -> Bools:
    """Who is not where most of its former cluster went.

    >>> strays(np.array([0, 0, 0, 1, 1]), np.array([5, 5, 7, 7, 7])).tolist()
    [False, False, True, False, False]
    """
    rows, routes, route_of, traffic = _routes(before, after)
    busiest = np.zeros(before.max(initial=0) + 1, np.int64)
    np.maximum.at(busiest, routes[:, 0], traffic)
    strayed = np.zeros(len(before), bool)
    strayed[rows] = traffic[route_of] < busiest[before[rows]]
    return strayed


def carry_ids(before: Ints, after: Ints, next_id: int) -> Ints:
    """Give each cluster the id of the former one that it shares most members with, or else a new id.

    >>> carry_ids(np.array([4, 4, 4, 9]), np.array([1, 1, 0, 2]), next_id=10).tolist()
    [4, 4, 10, 9]
    """
    _, routes, _, traffic = _routes(before, after)
    ids = np.full(after.max(initial=0) + 1, NO_GROUP)
    taken = set()
    for former, later in routes[np.argsort(-traffic, kind="stable")].tolist():
        if former not in taken and ids[later] == NO_GROUP:
            ids[later] = former
            taken.add(former)
    new = np.flatnonzero(ids == NO_GROUP)
    ids[new] = next_id + np.arange(len(new))
    return np.where(after >= 0, ids[after], NO_GROUP)


def _matrices(usage: Usage) -> tuple[csr_array, csr_array]:
    """Entity by record, and record by shared value."""
    entities, records = usage.tree.owners.follow(np.arange(len(usage.records)))
    owned, records = np.unique(records, return_inverse=True)
    holders, codes = usage.tree.holdings.follow(owned)
    columns, shape = usage.column_of[codes], (len(owned), len(usage.dictionary))
    is_shared = ~usage.dictionary.is_pool[columns]
    owners = link_matrix(entities, records, (len(usage.records), len(owned)))
    return owners, link_matrix(holders[is_shared], columns[is_shared], shape)


def _routes(before: Ints, after: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Who has both clusters; the distinct pairs; each one's pair; and how many have each pair."""
    rows = np.flatnonzero((before >= 0) & (after >= 0))
    pairs = np.column_stack([before[rows], after[rows]])
    routes, route_of, traffic = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    return rows, routes, route_of.ravel(), traffic
