import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from peerdrift.detectors.estimators import neighbours
from peerdrift.detectors.estimators.neighbours import NOBODY, Neighbours


def naive_search(reference, rows, k, skip):
    squares = ((rows[:, None] - reference[None]) ** 2).sum(axis=2)
    for row, own in enumerate(skip):
        if own != NOBODY:
            squares[row, own] = np.inf
    indices = np.argsort(squares, axis=1, kind="stable")[:, :k]
    return np.sqrt(np.take_along_axis(squares, indices, axis=1)), indices


@given(
    count=st.integers(2, 400),
    width=st.integers(1, 11),
    levels=st.sampled_from([1, 3, 200]),
    precision=st.sampled_from([np.float32, np.float64]),
    data=st.data(),
)
def test_the_kernel_equals_a_full_sort_ties_included(count, width, levels, precision, data):
    """Small whole numbers make every sum exact, and few levels make many ties."""
    random = np.random.default_rng(count)
    reference, rows = (random.integers(levels, size=(n, width)).astype(precision) for n in (count, 20))
    k, skip = data.draw(st.integers(1, count - 1)), random.integers(NOBODY, count, len(rows))
    found = Neighbours(reference).search(rows, k, skip)
    distances, indices = naive_search(reference, rows, k, skip)
    assert np.array_equal(found.indices, indices)
    assert np.array_equal(found.distances, distances)


@pytest.mark.parametrize("count", [1, 32, 33, 64, 257])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_all_reference_rows_can_be_neighbours_also_infinite_ones(count, precision):
    reference = np.random.default_rng(count).choice([-np.inf, 0, 1, np.inf], (count, 5)).astype(precision)
    found = Neighbours(reference).search(reference, count)
    assert np.isfinite(found.distances).all()
    assert (np.diff(found.distances) >= 0).all()
    assert (np.sort(found.indices) == np.arange(count)).all()


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["plain", "ties", "far apart", "tiny", "huge", "wild"])
@pytest.mark.parametrize("width", [1, neighbours.NARROW, neighbours.WIDE])
def test_a_large_search_equals_small_ones_to_the_last_bit(kind, precision, width):
    """Only the large one picks candidates by a product, whose rounding these tables strain."""
    random, count = np.random.default_rng(0), neighbours.MANY_ROWS
    plain = random.normal(size=(neighbours.MANY_REFERENCE_ROWS, width))
    reference = {
        "plain": plain,
        "ties": plain > 1.5,
        "far apart": plain + random.choice([0, 30, 3000, 1e6], (len(plain), 1)),
        "tiny": plain * 1e-22,
        "huge": plain * 1e30,
        "wild": plain * 10.0 ** random.integers(-25, 25, (len(plain), 1)),
    }[kind].astype(precision)
    search, rows, skip = Neighbours(reference), reference[:count], np.arange(count)
    skip[::3] = NOBODY
    halves = [search.search(rows[part], 7, skip[part]) for part in (slice(100), slice(100, None))]
    for whole, *parts in zip(search.search(rows, 7, skip), *halves, strict=True):
        assert np.array_equal(whole, np.vstack(parts))
    assert np.array_equal(search.search(rows, 7).indices[:100], search.search(rows[:100], 7).indices)


@pytest.mark.parametrize("levels", [3, 30, 10**6])
def test_the_tree_finds_the_distances_of_a_full_sort(levels):
    reference = np.random.default_rng(0).integers(levels, size=(neighbours.MANY_REFERENCE_ROWS, 3)) * 1.0
    search, rows, skip = Neighbours(reference), reference[:50], np.arange(50)
    found = search.search(rows, 7, skip)
    assert np.array_equal(found.distances, naive_search(reference, rows, 7, skip)[0])
    assert np.allclose(found.distances, np.linalg.norm(rows[:, None] - reference[found.indices], axis=2))
    assert (found.indices != skip[:, None]).all()
    assert search.distances(rows[:0], 1).shape == (0, 1)


def test_a_row_is_not_its_own_neighbour_but_its_twin_is():
    found = Neighbours(np.array([[0.0], [0.0], [3.0]])).among_themselves(1)
    assert found.indices.ravel().tolist() == [1, 0, 0]
    assert found.distances.ravel().tolist() == [0, 0, 3]


@pytest.mark.parametrize(
    ("width", "k", "skip", "cause"),
    [(2, 4, None, "4 neighbours"), (2, 3, [0], "3 neighbours"), (2, 1, [3], "skip"), (5, 1, None, "columns")],
)
def test_what_would_read_out_of_bounds_is_refused(width, k, skip, cause):
    with pytest.raises(ValueError, match=cause):
        Neighbours(np.zeros((3, 2))).search(np.zeros((1, width)), k, skip)
