"""Gradients by finite differences, against which those that are written out are checked."""

import numpy as np

STEP = 1e-6


def slopes(loss, array):
    """How `loss()` changes with each entry of a float64 array that it reads."""
    found = np.empty_like(array)
    for place, value in np.ndenumerate(array):
        array[place] = value + STEP
        above = loss()
        array[place] = value - STEP
        found[place] = (above - loss()) / (2 * STEP)
        array[place] = value
    return found
