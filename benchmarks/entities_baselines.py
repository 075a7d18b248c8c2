"""Three other ways to find drifters. The first two follow how the TRBOutlier paper describes its rivals."""

import warnings
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, hstack, vstack
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.core.windows import Window
from peerdrift.detectors.drift import ranges
from peerdrift.detectors.drift.itemsets import link_matrix
from peerdrift.detectors.drift.parameters import DriftParameters

warnings.simplefilter("ignore", ConvergenceWarning)

CLUSTERS, DECAY = 12, 0.8
Judgement = tuple[np.ndarray, np.ndarray]  # scores and flags of one window's entities
Counts = list[csr_array]  # for each field: every entity of the stream by value


def windows_of(windows: dict[Window, Events]) -> list[tuple[np.ndarray, np.ndarray, Counts]]:
    """For each window: the rows of its entities, everybody's number of records, and their counts."""
    first, events = next(iter(windows.values())), Events.concat(list(windows.values()))
    owners, fields = _matrix(events.entities), list(map(_matrix, events.attributes))
    for early, numbers in zip(first.numbers.T, events.numbers.T, strict=True):
        edges, known = (
            ranges.refine(np.empty(0), early, DriftParameters()),
            np.flatnonzero(~np.isnan(numbers)),
        )
        fields.append(
            link_matrix(*np.int32([known, edges.searchsorted(numbers[known])]), (len(events), len(edges) + 1))
        )
    found = []
    for start, end in pairwise(np.cumsum([0, *map(len, windows.values())])):
        own = owners[start:end].T.tocsr()
        records = own.sum(axis=1)
        found.append((np.flatnonzero(records), records, [own @ field[start:end] for field in fields]))
    return found


def _matrix(column: Texts) -> csr_array:
    """Record by name, with the names sorted."""
    names, codes = np.unique(column.values, return_inverse=True)
    return link_matrix(column.owners.astype(np.int32), codes.astype(np.int32), (len(column), len(names)))


def tfidf(counts: Counts) -> csr_array:
    active = np.count_nonzero(counts[0].sum(axis=1))
    weighed = [field * np.log1p(active / np.maximum((field > 0).sum(axis=0), 1)) for field in counts]
    return normalize(hstack([normalize(field) for field in weighed], "csr"))


def outstanding(scores: np.ndarray) -> Judgement:
    """Flag three deviations above the mean, or the top half percent if that is more."""
    known = scores[~np.isnan(scores)]
    if not len(known):
        return scores, np.zeros(len(scores), bool)
    return scores, scores >= min(known.mean() + 3 * known.std(), np.quantile(known, 0.995))


def ebc_like(_: Fields, events: dict[Window, Events]) -> Iterator[Judgement]:
    """Each attribute is clustered alone. The score adds up how rare the entity's changes of cluster are."""
    before = None
    for rows, records, counts in windows_of(events):
        labels = np.full((len(counts), len(records)), -1)
        for field, matrix in enumerate(counts):
            labels[field, rows] = KMeans(CLUSTERS, n_init=1, random_state=0).fit_predict(
                tfidf([matrix])[rows]
            )
        scores = np.full(len(records), np.nan)
        if before is not None:
            both = rows[before[0, rows] >= 0]
            scores[both] = 0
            for old, new in zip(before[:, both], labels[:, both], strict=True):
                route = old * CLUSTERS + new
                scores[both] -= np.log(np.bincount(route)[route] / np.bincount(old)[old])
        before = labels
        yield outstanding(scores[rows])


def cdoutlier_like(_: Fields, events: dict[Window, Events]) -> Iterator[Judgement]:
    """Memberships by matrix factorisation. The score is the distance from common patterns of change."""
    windows = windows_of(events)
    yield outstanding(np.full(len(windows[0][0]), np.nan))
    for (earlier, _records, before), (rows, records, now) in pairwise(windows):
        both = np.intersect1d(earlier, rows)
        profiles = vstack([tfidf(before)[both], tfidf(now)[both]], "csr")
        profiles = profiles[:, np.unique(profiles.indices)]
        factors = NMF(min(CLUSTERS, *profiles.shape), init="nndsvda", max_iter=60, random_state=0)
        shares = normalize(
            factors.fit_transform(profiles) * np.linalg.norm(factors.components_, axis=1), "l1"
        )
        changes = np.hstack(np.split(shares, 2))
        patterns = KMeans(min(2 * CLUSTERS, len(both) // 4), n_init=1, random_state=0).fit(changes)
        scores = np.full(len(records), np.nan)
        scores[both] = patterns.transform(changes).min(axis=1)
        yield outstanding(scores[rows])


def own_history(_: Fields, events: dict[Window, Events]) -> Iterator[Judgement]:
    """Cosine distance from the entity's decayed past, in deviations among entities with as many records."""
    history, total = None, 0
    for rows, records, counts in windows_of(events):
        damped, scores = [field.log1p() for field in counts], np.full(len(records), np.nan)
        if history is not None:
            distances = 1 - np.asarray(tfidf(damped).multiply(tfidf(history)).sum(axis=1)).ravel()
            bands = np.digitize(np.minimum(records, total), [1, 2, 4, 8, 16])
            for band in np.unique(bands[bands > 0]):
                own = distances[bands == band]
                scores[bands == band] = (own - own.mean()) / (own.std() + 0.05)
            damped = [DECAY * past + now for past, now in zip(history, damped, strict=True)]
        history, total = damped, total + records
        yield outstanding(scores[rows])
