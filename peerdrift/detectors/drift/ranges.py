"""A number counts as the range that it falls in, so that numbers and attributes share one model."""

from itertools import pairwise

import numpy as np

from peerdrift.core.arrays import Bools, Floats
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.drift.tree import Links
from peerdrift.detectors.kernels import Array, kernel

# Eighths, and a thin range at each end so that "far out" is a value of its own.
CUTS = np.array([0.02, *np.arange(1, 8) / 8, 0.98])
MOST_EDGES = 40  # a number that keeps moving, such as a counter, starts afresh here


def refine(edges: Floats, numbers: Floats, tuning: DriftParameters) -> Floats:
    """Cut a crowded range into finer ones. The others stay as they are.

    >>> refine(np.empty(0), np.arange(800.0), DriftParameters()).tolist()
    [15.0, 99.0, 200.0, 300.0, 400.0, 500.0, 600.0, 700.0, 780.0]
    """
    numbers = np.sort(numbers[~np.isnan(numbers)])
    if len(numbers) < (tuning.fewest_to_cut if len(edges) else 1):
        return edges
    ranges = edges.searchsorted(numbers)
    crowd = numbers[ranges == np.bincount(ranges).argmax()]
    # Most of a crowd may be one number, such as 0, and no cut can spread that.
    if len(crowd) < tuning.crowded * len(numbers) or (
        len(edges) and np.ptp(_quantiles(crowd)[[2, -3]] / 2) == 0
    ):
        return edges
    finer = np.union1d(edges, _rounded(_quantiles(crowd)))
    return finer if len(finer) <= MOST_EDGES else _rounded(_quantiles(numbers))


def names(edges: Floats) -> list[str]:
    """From low to high. Before its first cut, a number has no range.

    >>> names(np.array([1.0, 2.5]))
    ['up to 1', '1 to 2.5', 'over 2.5']
    """
    texts = [f"{edge:.15g}" for edge in edges.tolist()]
    inner = [f"{low} to {high}" for low, high in pairwise(texts)]
    return [f"up to {texts[0]}", *inner, f"over {texts[-1]}"] if texts else []


def linked(holdings: Links, numbers: Floats, edges: tuple[Floats, ...], codes: list[Array]) -> Links:
    """Link each record to its numbers' ranges as well. `codes` has those of each number's `names`."""
    width = max(map(len, edges))
    all_edges, all_codes = np.full((len(edges), width), np.inf), np.full((len(edges), width + 1), -1)
    for number, (own_edges, own_codes) in enumerate(zip(edges, codes, strict=True)):
        all_edges[number, : len(own_edges)], all_codes[number, : len(own_codes)] = own_edges, own_codes
    both = Links(np.zeros_like(holdings.starts), np.empty(len(holdings.targets) + numbers.size, np.uint32))
    _link_ranges(holdings, numbers, all_edges, all_codes, both)
    return Links(both.starts, both.targets[: both.starts[-1]])


def holds(name: str, numbers: Floats) -> Bools:
    """Which numbers are in the range of that name.

    >>> holds("1 to 2.5", np.array([1, 2.5, 3])).tolist()
    [False, True, False]
    """
    low, _, high = name.replace("up", "-inf").removeprefix("over ").partition(" to ")
    return (numbers > float(low)) & (numbers <= float(high or "inf"))


def _quantiles(ordered: Floats) -> Floats:
    return np.asarray(ordered[(CUTS * (len(ordered) - 1)).astype(int)])


def _rounded(edges: Floats) -> Floats:
    """The distinct edges, with as few digits as keep them apart: people read them in alerts."""
    distinct = set(edges.tolist())
    for digits in range(2, 16):
        rounded = {float(f"{edge:.{digits}g}") for edge in distinct}
        if len(rounded) == len(distinct):
            break
    return np.array([edge + 0.0 for edge in sorted(rounded)])  # adding 0 turns -0 into 0


@kernel
def _link_ranges(holdings: Links, numbers: Floats, edges: Floats, codes: Array, both: Links) -> None:
    end = 0
    for record in range(len(numbers)):
        for entry in range(holdings.starts[record], holdings.starts[record + 1]):
            both.targets[end] = holdings.targets[entry]
            end += 1
        for field in range(len(edges)):
            number, below = numbers[record, field], 0
            for edge in range(edges.shape[1]):
                below += number > edges[field, edge]
            if codes[field, 0] >= 0 and not np.isnan(number):
                both.targets[end] = codes[field, below]
                end += 1
        both.starts[record + 1] = end
