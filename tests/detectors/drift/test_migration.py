import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.state.migrations.drift import tree_to_events, upgrade_drift
from tests.detectors.drift.streams import read, records_of


def piece(keys, entities, values):
    """A piece of a tree as format 2 stored it, with one entity and one value in each record."""
    rows = np.arange(len(keys))
    layers = [[np.array(list(names), object), rows, rows] for names in (entities, values)]
    return {"keys": np.array(keys), "times": rows, "numbers": np.empty((len(keys), 0)), "layers": layers}


def test_a_record_in_two_stored_pieces_is_one_again():
    pieces = piece([-7, 0], "ab", "xy"), piece([-7, 1], "cd", "xz")
    fields = Fields(time="t", entity="e", attributes=("a",))
    _, usage = read(fields, [Events.from_state(tree_to_events(each)) for each in pieces])
    assert records_of(usage) == {"a": [{"x"}], "b": [{"y"}], "c": [{"x"}], "d": [{"z"}]}
    assert usage.tree.owners.targets.tolist() == [0, 1, 0, 3]


def test_a_stored_table_is_sorted_by_name_and_keeps_each_history():
    history = [np.array([1, 0.5, 2], np.float16), np.array([3, 4, 2], np.uint16), np.array([0, 2, 2, 3]), 5]
    roster = {"names": np.array(["c", "a", "b"], object), "groups": np.array([7, 8, 9]), "history": history}
    own = dict.fromkeys(["dictionary", "now", "next_group", "extents", "rule"]) | {"roster": roster}
    table = upgrade_drift({"scopes": [{"drift": own}]})["scopes"][0]["drift"]["table"]
    assert (table["names"].tolist(), table["groups"].tolist()) == (["a", "b", "c"], [8, 9, 7])
    assert [each.tolist() for each in table["history"]] == [[0, 0, 1, 3], [2, 3, 4], [512, 256, 128]]
