"""Finding the few columns that matter among thousands.

A layer with more inputs than examples can set any rows apart by their noise, and then ranks new rows at
chance. Weighting the columns first makes the real difference the easiest one to learn.
"""

import numpy as np

from peerdrift.core.arrays import Ints
from peerdrift.detectors.estimators.matrices import Matrix, Rows

SKEW_MARGIN = 2  # squares are skewed, and odd rows chosen for them: pure noise reaches up to 1.85


def column_gains(rows: Rows, odd: Ints) -> Matrix:
    """Factors that give the telling columns half of all variance, and keep the total as it is.

    A column is telling if the mean square of the `odd` rows exceeds that of all rows by twice what chance
    reaches in some column, sqrt(2 ln columns) standard errors. With no such column, all factors are 1.
    """
    squares = rows.astype(np.float64) ** 2
    usual = squares.mean(axis=0)
    error = np.sqrt(np.maximum((squares**2).mean(axis=0) - usual**2, 0) / len(odd))
    chance = np.sqrt(2 * np.log(len(usual))) * error
    telling = squares[odd].mean(axis=0) - usual > SKEW_MARGIN * chance
    inside, outside = usual[telling].sum(), usual[~telling].sum()
    if not 0 < inside < outside:
        return np.ones(len(usual), np.float32)
    return np.asarray(np.sqrt((inside + outside) / 2 / np.where(telling, inside, outside)), np.float32)
