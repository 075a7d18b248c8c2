"""Evidence of any shape is explained, whichever detector gave it."""

import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from peerdrift.alerting.explanations.evidence import Names, evidence_blocks

KEYS = st.sampled_from(["signals", "record", "values", "left", "joined", "entities", "count", "id", "events"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats(-9, 9) | st.sampled_from(["", "text"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


def test_unknown_evidence_is_laid_out_as_it_comes_even_under_a_known_key():
    evidence = {"values": [{"user_id": 7, "times_seen": 2}], "signals": "none", "peers": {"at_most": 3}}
    table, facts = evidence_blocks(evidence, Names(["user_id"]))
    assert (table.title, table.columns, table.rows) == ("Values", ["user_id", "Times seen"], [[7, 2]])
    assert facts.rows == [["Signals", "none"], ["Peers: at most", 3]]


def test_a_silence_is_shown_in_hours():
    signal = {
        "signal": "silence",
        "field": None,
        "value": None,
        "observed": 90_000,
        "usual": 1800,
        "peers": None,
    }
    [[signal, observed, usual, peers]] = evidence_blocks({"signals": [signal]}, Names())[0].rows
    assert signal.startswith("Silence: hours") and (observed["text"], usual["text"]) == ("25", "0.5")
    assert peers is None


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, VALUES))
def test_any_evidence_gives_even_tables_and_is_left_as_it_was(evidence):
    before = orjson.dumps(evidence)
    for block in evidence_blocks(evidence, Names()):
        assert all(len(row) == (len(block.columns) or 2) for row in block.rows)
    assert orjson.dumps(evidence) == before
