"""Other streaming scorers, with their default settings. Each scores a record before it learns it."""

from collections.abc import Callable

import numpy as np

from peerdrift.core.arrays import Floats

FIRST_FIT, REFIT, WINDOW = 500, 1000, 2048  # records


def half_space_trees(numbers: Floats) -> Floats:
    from river import anomaly, preprocessing

    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for row in numbers.tolist():
        record = dict(enumerate(row))
        scores.append(model.score_one(record))
        model.learn_one(record)
    return np.array(scores)


def isolation_forest(numbers: Floats) -> Floats:
    from sklearn.ensemble import IsolationForest

    return _refitted(numbers, lambda past, new: -IsolationForest(random_state=0).fit(past).score_samples(new))


def pyod_lunar(numbers: Floats) -> Floats:
    """It needs `pip install 'pyod[torch]'`."""
    from pyod.models.lunar import LUNAR

    return _refitted(numbers, lambda past, new: LUNAR(random_state=0).fit(past).decision_function(new))


def _refitted(numbers: Floats, score: Callable[[Floats, Floats], Floats]) -> Floats:
    scores = np.zeros(len(numbers))
    for start in range(FIRST_FIT, len(numbers), REFIT):
        new = slice(start, start + REFIT)
        scores[new] = score(numbers[max(start - WINDOW, 0) : start], numbers[new])
    return scores


PEERS = {"half-space-trees": half_space_trees, "isolation-forest": isolation_forest, "pyod-lunar": pyod_lunar}
