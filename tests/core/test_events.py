import pickle
from itertools import chain

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts, keys_of
from peerdrift.state.codec import decode, encode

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


@given(st.lists(CELLS, min_size=1, max_size=4))
def test_columns_keep_their_cells_when_joined_and_pickled(parts):
    joined = Texts.concat([Texts.from_cells(cells) for cells in parts])
    assert pickle.loads(pickle.dumps(joined)).cells() == list(chain(*parts))
    assert len(joined[:1].names) <= 2


@given(st.lists(CELLS, min_size=1, max_size=4), st.data())
def test_keys_stay_with_their_names_through_every_change(parts, data):
    columns = [Texts.from_cells(cells) for cells in parts]
    assert len(columns[0].keys) == len(columns[0].names)
    joined = pickle.loads(pickle.dumps(Texts.concat(columns)))
    some = joined.only(joined.values != "a")
    assert some.cells() == [[text for text in cell if text != "a"] for cell in chain(*parts)]
    for column in (joined, some, joined[data.draw(st.slices(len(joined)))]):
        assert column.known_keys is not None or not len(column.names)
        assert column.keys.tolist() == keys_of(column.names).tolist()


def test_more_names_than_a_byte_can_number_survive_pickling():
    cells = [[f"u{number}" for number in range(300)], ["u299"]]
    assert pickle.loads(pickle.dumps(Texts.from_cells(cells))).cells() == cells


FIELDS = Fields(
    time="t", entity=["user", "host"], attributes=["host", "app"], numbers=["n"], partition_by="org"
)


def named(*rows):
    columns = {name: Texts.from_cells([[f"{name}{row}"] for row in rows]) for name in FIELDS.texts}
    places = np.array(rows)
    return Events(
        FIELDS.roles,
        places,
        places,
        columns,
        places[:, None] / 2,
        Texts.repeated("a:", len(rows)),
        places + 2,
    )


def test_each_entity_field_has_a_view_without_itself_among_the_attributes():
    users, hosts = (named(0, 1).about(FIELDS.about(name)) for name in FIELDS.entities)
    assert (users.entities.cell(1), [c.cell(1) for c in users.attributes]) == (
        ["user1"],
        [["host1"], ["app1"]],
    )
    assert (hosts.entities.cell(1), [c.cell(1) for c in hosts.attributes]) == (["host1"], [["app1"]])
    assert hosts.texts("user").cell(0) == ["user0"]


def test_positions_and_names_survive_joining_slicing_pickling_and_storing():
    events = pickle.loads(pickle.dumps(Events.concat([named(0, 1), named(7)])[1:]))
    events = Events.from_state(decode(encode(events.state())))
    assert (events.roles, events.position(0), events.position(1)) == (FIELDS.roles, "a:3", "a:9")
    assert events.texts("org").cells() == [["org1"], ["org7"]]


def test_events_of_format_two_take_their_names_from_the_settings_or_from_newer_events():
    texts = [[np.arange(2), np.array([text], object)] for text in ("id", "ann", "h", "mail", "acme")]
    one = np.zeros(1, np.int64)
    old = Events.from_state({"time": one, "row": one, "texts": texts, "numbers": np.ones((1, 1))})
    old = Events.from_state(decode(encode(old.state())))
    for events in (old.about(FIELDS), Events.concat([old, named(5)]), Events.concat([named(5), old])[1:]):
        assert [events.texts(name).cell(0) for name in ("user", "app", "org")] == [
            ["ann"],
            ["mail"],
            ["acme"],
        ]
        assert (len(events.attributes), events.position(0)) == (2, "")


def test_one_entity_is_dumped_as_a_name_and_several_as_a_list():
    assert Fields(time="t", entity=["user"]) == Fields(time="t", entity="user")
    assert FIELDS.about("host").model_dump()["entity"] == "host"
    assert Fields(**FIELDS.model_dump()) == pickle.loads(pickle.dumps(FIELDS)) == FIELDS
    assert Fields(time="t", numbers=["a", "b"], counters=["c", "a"]).numbers == ("a", "b", "c")
