import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from peerdrift.detectors.estimators import LUNAR, aggregator
from peerdrift.detectors.estimators.negatives import make_negatives
from peerdrift.detectors.estimators.network import descend
from tests.detectors.estimators.slopes import slopes

ROWS = np.random.default_rng(0).normal(size=(400, 6))


def test_uniform_negatives_fill_the_box_around_the_rows():
    negatives = make_negatives(np.array([[10.0], [20.0]]), 2000, "uniform", 0.1, (-0.1, 1.1), seeded())
    assert (negatives.min(), negatives.max()) == pytest.approx((9, 21), abs=0.05)


def test_subspace_negatives_move_three_columns_in_ten_by_epsilon():
    noise = make_negatives(np.zeros((5, 50)), 2000, "subspace", 0.1, (-0.1, 1.1), seeded())
    assert (noise != 0).mean() == pytest.approx(0.3, abs=0.01)
    assert noise[noise != 0].std() == pytest.approx(0.1, abs=0.005)


def test_mixed_negatives_are_half_of_each_kind_and_never_a_normal_row():
    negatives = make_negatives(np.zeros((5, 1)), 200, "mixed", 0.1, (5, 6), seeded())
    assert (negatives >= 5).sum() == 100
    assert negatives.all()


def seeded():
    return np.random.default_rng(0)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("hidden", [[], [8], [8, 5]])
def test_the_scores_and_the_gradients_are_those_of_a_plain_network(hidden, squared):
    network = aggregator.new_network([6, *hidden, 1], False, seeded())
    messages, labels = ROWS.astype(np.float32), (ROWS[:, 0] > 0).astype(np.float32)
    exact = [array.astype(np.float64) for array in network]

    def odds():
        values = messages
        for first in range(0, len(exact), 2):
            values = (np.tanh(values) if first else values) @ exact[first] + exact[first + 1]
        return values[:, 0]

    def loss():
        errors = np.abs(expit(odds()) - labels)
        return np.sum(errors**2 if squared else -np.log(1 - errors))

    assert aggregator.log_odds(network, messages) == pytest.approx(odds(), abs=1e-6)
    found = aggregator.gradients(network, messages, labels, squared=squared)
    for gradient, array in zip(found, exact, strict=True):
        assert gradient == pytest.approx(slopes(loss, array), abs=1e-4)


def test_descent_is_adam_as_published_with_the_decay_added_to_the_gradient():
    found, expected, mean, square = np.ones(1, np.float32), 1.0, 0.0, 0.0
    for step in descend([found], lambda: [2 * (found - 3)], 30, 0.1, 0.5):
        gradient = 2 * (expected - 3) + 0.5 * expected
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        expected -= 0.1 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    assert found == pytest.approx([expected], rel=1e-5)


def test_farther_is_always_odder():
    far = np.geomspace(5, 1e12, 50)[:, None] * np.ones(6)
    assert (np.diff(LUNAR().fit(ROWS).decision_function(far)) > 0).all()


def test_training_sets_negatives_apart_from_real_rows():
    detector = LUNAR().fit(ROWS)
    negatives = make_negatives(ROWS, 200, "uniform", 0.1, (-0.1, 1.1), seeded())
    assert np.median(detector.decision_scores_) < 0 < 2 < np.median(detector.decision_function(negatives))


@pytest.mark.parametrize("scaling", ["standard", "minmax"])
def test_a_columns_unit_does_not_matter(scaling):
    scores = [
        LUNAR(scaling=scaling).fit(ROWS * unit).decision_scores_ for unit in (1, [1e6, 1, 1, 1, 1, 1e-3])
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)


def test_a_warm_start_goes_on_from_the_last_network():
    warm = LUNAR(warm_start=True).fit(ROWS)
    before = warm.decision_scores_
    assert warm.set_params(steps=1).fit(ROWS).decision_scores_ == pytest.approx(before, abs=0.3)
    assert LUNAR(steps=1).fit(ROWS).decision_scores_ != pytest.approx(before, abs=0.3)


def test_labelled_outliers_teach_it_a_kind_that_distance_alone_misses():
    """Replays of a few rows lie nearer to their first neighbour than real rows do."""
    new = np.vstack([np.random.default_rng(1).normal(size=(100, 6)), ROWS[:100]])
    plain, taught = (
        LUNAR(monotone=False, negatives="uniform").fit(ROWS, outliers=known)
        for known in (None, ROWS[100:150])
    )
    labels = np.arange(200) >= 100
    assert roc_auc_score(labels, plain.decision_function(new)) < 0.6
    assert roc_auc_score(labels, taught.decision_function(new)) > 0.9


def test_held_out_rows_are_scored_but_are_nobodys_neighbours():
    detector = LUNAR(validation_share=0.25, steps=5).fit(ROWS)
    assert len(detector.neighbours_) == 300
    assert (detector.decision_scores_ == detector.decision_function(ROWS)).sum() == 100
