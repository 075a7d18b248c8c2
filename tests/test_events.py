import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from peerdrift.events import Texts

CELLS = st.integers(0, 1).flatmap(
    lambda least: st.lists(
        st.lists(st.sampled_from("abc"), min_size=least, max_size=2, unique=True), max_size=8
    )
)


@given(CELLS, st.data())
def test_a_column_is_indexed_like_a_list_of_its_cells(cells, data):
    column, part = Texts.from_cells(cells), data.draw(st.slices(len(cells)))
    places = np.array(data.draw(st.permutations(range(len(cells))))[:3], int)
    for rows in (part, slice(part.start, part.stop)):
        assert column[rows].cells() == cells[rows]
    assert column[places].cells() == [cells[place] for place in places]
    assert list(column.firsts()) == [cell[0] if cell else "" for cell in cells]
