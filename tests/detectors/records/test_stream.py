"""The scorer with River's names."""

import pickle
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from peerdrift.config.fields import Fields
from peerdrift.core.evidence import to_record
from peerdrift.detectors import StreamScorer
from peerdrift.detectors.records.single import RecordReader
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import to_events
from tests.detectors.records.streams import Run, eventful_stream, gaussian, run


def records(count):
    return [{"user": f"u{row % 20}", "x0": x0, "x1": x1} for row, (x0, x1) in enumerate(gaussian(count, 2))]


def test_it_scores_as_the_pipeline_does():
    scorer, scores = StreamScorer(entity="user"), []
    for record in records(1200):
        scores.append(scorer.score_one(record))
        scorer.learn_one(record)
    expected = run(gaussian(1200, 2), [f"u{row % 20}" for row in range(1200)]).scores
    assert scores == [0] * 255 + expected[255:].tolist()


@pytest.mark.parametrize("sensitivity", [0.5, 2])
def test_records_that_wait_to_be_learned_change_no_score(sensitivity):
    """The stream has peers, lists, gaps, a habit, a burst and a lasting change."""
    fields, events = eventful_stream(6000)
    expected = Run(fields, {"records": {"sensitivity": sensitivity}}).feed(events).scores
    scorer, scores = StreamScorer(fields.numbers, fields.attributes, "user", sensitivity=sensitivity), []
    for row in range(len(events)):
        scores.append(scorer.score_one(record := to_record(events, row)))
        scorer.learn_one(record) if row % 500 else scorer.learn_many([record])
    assert scores[255:] == expected[255:].tolist()


VALUES = [
    *(
        None,
        "",
        "NA",
        "-",
        " 7 ",
        "1,5",
        "1_0",
        "3 MB",
        "nan",
        "inf",
        "True",
        "42.0",
        "['a', 'b']",
        "é",
        b"7",
    ),
    *(True, 42, 42.0, 10**400, 2.0**60, np.nan, -np.inf, np.float32(1.5), np.int64(3), np.str_("a"), pd.NA),
    *(Decimal("2.50"), timedelta(minutes=1), np.timedelta64(5, "s"), date(2024, 1, 31), {"b": 2}, '{"b": 3}'),
    *([], [1], ["a", "a", 1], ("a", "b"), {"a"}, np.array([1, 2]), np.array([3])),
]


@pytest.mark.parametrize("role", ["numbers", "attributes"])
@pytest.mark.parametrize("name", ["a", "a.b"])
def test_one_record_is_read_as_the_decoder_reads_it(role, name):
    fields = Fields(time="", **{role: [name]})

    def outcome(read, record):
        try:
            return to_record(read(record), 0)
        except UsageError as error:
            return str(error)

    reader = RecordReader(fields)
    for record in ({key: value} for value in VALUES for key in ("a", "a.b")):
        alone = outcome(lambda record: reader.events([reader.read(record)]), record)
        assert alone == outcome(lambda record: to_events(fields, [record]), record), record


def test_scoring_learns_nothing_and_takes_a_data_frame():
    rows, scorer = records(1200), StreamScorer(["x0", "x1"], entity="user")
    rows[1100]["x0"] = None
    scorer.learn_many(pd.DataFrame(rows[:1000]))
    first = scorer.score_many(rows[1000:])
    assert first.tolist() == scorer.score_many(pd.DataFrame(rows[1000:])).tolist()
    assert first.tolist() == [scorer.score_one(row) for row in rows[1000:]]
    assert scorer.score_many([]).shape == (0,)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: StreamScorer(detector="forest"), "detector"),
        (lambda: StreamScorer(sensitivity=0), "sensitivity"),
        (lambda: StreamScorer("bytes"), "numbers"),
        (lambda: StreamScorer(["bytes"]).learn_one({"bytes": "many"}), "bytes is not a number: 'many'"),
        (lambda: StreamScorer(["bytes"]).learn_one({"bytes": float("inf")}), "bytes is infinite"),
        (lambda: StreamScorer().learn_one({}), "no named fields"),
    ],
)
def test_bad_input_is_refused_with_its_cause(action, cause):
    with pytest.raises(UsageError, match=cause):
        action()


def test_a_bad_first_record_does_not_stop_the_learning():
    scorer = StreamScorer(["x0", "x1"])
    with pytest.raises(UsageError):
        scorer.learn_one({"x0": "many"})
    for record in records(300):
        scorer.learn_one(record)
    assert scorer.score_one({"x0": 50, "x1": 0}) > 8


def test_a_pickled_scorer_goes_on_as_the_original_does():
    scorer, coming = StreamScorer(entity="user"), records(700)
    for record in coming[:400]:
        scorer.learn_one(record)
    copy = pickle.loads(pickle.dumps(scorer))
    for record in coming[400:]:
        assert copy.score_one(record) == scorer.score_one(record)
        copy.learn_one(record)
        scorer.learn_one(record)


def test_a_misspelt_column_of_a_frame_is_named():
    with pytest.raises(UsageError, match=r"no column 'amout'.*'amount'"):
        StreamScorer(numbers=["amout"]).learn_many(pd.DataFrame({"amount": [1, 2]}))
