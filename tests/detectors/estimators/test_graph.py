"""Written as message passing, the classic detectors give scikit-learn's results."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster, neighbors

from peerdrift.detectors.estimators import DBSCAN, KNN, LOF

SEEDS, NEIGHBOURS = st.integers(0, 999), st.integers(1, 30)


def blobs(seed):
    random = np.random.default_rng(seed)
    rows = random.permutation(np.vstack([random.normal(3 * i, 0.3 + i / 2, (60, 3)) for i in range(3)]))
    return rows[:150], rows[150:]


@given(SEEDS, NEIGHBOURS, st.sampled_from([("largest", np.max), ("mean", np.mean)]))
def test_knn_equals_scikit_learn(seed, k, way):
    (training, new), (method, aggregate) = blobs(seed), way
    ours, theirs = (
        KNN(k, method=method).fit(training),
        neighbors.NearestNeighbors(n_neighbors=k).fit(training),
    )
    assert ours.decision_scores_ == pytest.approx(aggregate(theirs.kneighbors()[0], axis=1))
    assert ours.decision_function(new) == pytest.approx(aggregate(theirs.kneighbors(new)[0], axis=1))


@given(SEEDS, NEIGHBOURS)
def test_lof_equals_scikit_learn(seed, k):
    training, new = blobs(seed)
    ours, theirs = LOF(k).fit(training), neighbors.LocalOutlierFactor(k, novelty=True).fit(training)
    assert ours.decision_scores_ == pytest.approx(-theirs.negative_outlier_factor_)
    assert ours.decision_function(new) == pytest.approx(-theirs.score_samples(new))


@given(SEEDS, st.integers(2, 15), st.floats(0.2, 2))
def test_dbscan_flags_what_scikit_learn_calls_noise(seed, min_samples, eps):
    training, _ = blobs(seed)
    noise = cluster.DBSCAN(eps, min_samples=min_samples).fit_predict(training) == -1
    assert np.array_equal(DBSCAN(eps, min_samples=min_samples).fit_predict(training), noise)


def test_dbscan_with_too_few_rows_for_a_cluster_is_refused():
    with pytest.raises(ValueError, match="min_samples"):
        DBSCAN(1.0, min_samples=5).fit([[0], [0.1], [0.2]])
