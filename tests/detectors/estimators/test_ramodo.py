import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from peerdrift.detectors.estimators import LOF, RAMODO, REPEN, Sp
from peerdrift.detectors.estimators.triplets import Triplets, likely_outliers, loss_gradients
from tests.detectors.estimators.slopes import slopes


def wide(seed, shift):
    """200 columns of noise. The first 20 rows are off in 5 of them."""
    rows = np.random.default_rng(seed).normal(size=(500, 200))
    rows[:20, :5] += shift
    return rows, np.arange(500) < 20


def auc(detector, rows, labels):
    return roc_auc_score(labels, detector.decision_function(rows))


def test_sp_is_the_mean_distance_to_each_subsamples_nearest_row():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    detector = Sp(n_estimators=4, max_samples=5).fit(rows)
    subsamples = [detector.members_.reference[first::4] for first in range(4)]
    assert all(len(np.unique(subsample, axis=0)) == 5 for subsample in subsamples)
    naive = [np.mean([np.linalg.norm(s - row, axis=1).min() for s in subsamples]) for row in rows]
    assert detector.decision_scores_ == pytest.approx(naive)


def test_cantellis_threshold_is_alpha_deviations_above_the_mean():
    scores = np.array([0, 0, 0, 0, 0, 0, 4, 12])  # the mean is 2, and the deviation 4
    assert scores[likely_outliers(scores, alpha=0.5)].tolist() == [4, 12]
    assert scores[likely_outliers(scores, alpha=0.6)].tolist() == [12]


def test_triplets_are_drawn_with_the_papers_chances():
    drawn = Triplets(np.array([1.0, 3, 20, 30]), alpha=0).draw(20_000, 1, np.random.default_rng(0))
    inliers, outliers, queries = (np.bincount(column, minlength=4) / len(drawn) for column in drawn.T)
    assert inliers == pytest.approx([0.5, 0.5, 0, 0], abs=0.01)
    assert outliers == pytest.approx([0, 0, 0.4, 0.6], abs=0.01)
    assert queries == pytest.approx([0.75, 0.25, 0, 0], abs=0.01)


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
@pytest.mark.parametrize("query_size", [1, 3])
def test_the_gradients_are_those_of_the_papers_loss(layout, query_size):
    random, margin = np.random.default_rng(0), 1.5
    pool, weights, bias = random.normal(size=(30, 6)), random.normal(size=(6, 4)), random.normal(size=4)
    drawn = random.integers(25, size=(40, 2 + query_size))  # rows repeat, and some are left out

    def losses():
        found = []
        for inlier, outlier, *queries in np.maximum(pool @ weights + bias, 0)[drawn]:
            near, far = (min(np.sum((row - query) ** 2) for query in queries) for row in (inlier, outlier))
            found.append(max(0, margin + near - far))
        return np.array(found)

    assert 10 < np.count_nonzero(losses()) < 35
    found = loss_gradients([weights, bias], layout(pool), drawn, margin)
    for gradient, array in zip(found, (weights, bias), strict=True):
        assert gradient == pytest.approx(slopes(lambda: losses().mean(), array), abs=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_training_beats_the_random_projection_that_it_starts_from(layout):
    training, test = layout(wide(0, 4)[0]), wide(1, 4)
    trained, untrained = (REPEN(focus=False, steps=steps).fit(training) for steps in (100, 1))
    assert auc(trained, *test) > 0.95 > auc(untrained, *test)


def test_focus_finds_the_few_columns_that_matter_among_thousands():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(2000, 2000)), np.arange(2000) % 40 == 0
    rows[labels, :10] += random.choice([-4, 4], (labels.sum(), 10))
    focused, published = (REPEN(focus=focus, steps=20).fit(rows[:1000]) for focus in (True, False))
    assert auc(focused, rows[1000:], labels[1000:]) > 0.98 > 0.8 > auc(published, rows[1000:], labels[1000:])


def test_focus_changes_nothing_when_no_column_stands_out():
    rows, _ = wide(0, 0)
    assert np.array_equal(*(REPEN(focus=focus, steps=5).fit(rows).weights_ for focus in (True, False)))


def test_a_wide_row_is_transformed_alike_in_any_batch():
    rows, _ = wide(0, 4)
    repen = REPEN(steps=1).fit(rows[:, :197])
    whole = repen.transform(rows[:50, :197])
    assert np.array_equal(whole, np.vstack([repen.transform(row[None, :197]) for row in rows[:50]]))


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_labelled_outliers_reveal_a_kind_too_faint_to_find_alone(layout):
    training, known, test = layout(wide(0, 0)[0]), layout(wide(2, 2)[0][:20]), wide(1, 2)
    assert auc(REPEN().fit(training, outliers=known), *test) > auc(REPEN().fit(training), *test) + 0.15


def test_the_framework_scores_with_its_own_detector_in_the_learned_space():
    rows, _ = wide(0, 4)
    ramodo = RAMODO(LOF(), steps=5).fit(rows)
    assert np.array_equal(ramodo.decision_scores_, LOF().fit(ramodo.transform(rows)).decision_scores_)
    assert np.array_equal(RAMODO(Sp(), steps=5).fit(rows).weights_, REPEN(steps=5).fit(rows).weights_)


def test_the_representation_has_column_names_in_a_pipeline():
    pipeline = make_pipeline(REPEN(2, steps=1)).set_output(transform="pandas")
    assert list(pipeline.fit_transform(wide(0, 3)[0]).columns) == ["repen0", "repen1"]
