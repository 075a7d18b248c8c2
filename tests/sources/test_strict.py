"""Arrow's strict readers and typed columns give what reading row by row gives."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerdrift.config.fields import Fields
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.formats import batch as batching
from peerdrift.sources.formats.batch import Batch
from peerdrift.sources.formats.csv import Delimited
from peerdrift.sources.formats.json_lines import JsonLines
from peerdrift.sources.formats.parquet import from_arrow
from peerdrift.sources.formats.tables import Objects
from peerdrift.sources.values.times import TimeReader
from tests.sources.samples import ROWS, as_csv, as_json_lines, listed

TS = "2024-01-02T03:04:05Z"
FIELDS = Fields(time="ts", entity="user", attributes=("a.b",), numbers=("n",))
OPTIONS = st.sampled_from([{}, {"decimal": ","}, {"timezone": "Asia/Tokyo"}, {"lists": ("user",)}])
TIMES = st.from_regex(
    r"2024-0[12]-[023][019]([T ][012][04](:[06]0(:[056][09](\.[0-9]{1,7})?)?)?)?(Z|[+-]01(:?30)?)?",
    fullmatch=True,
) | st.sampled_from([TS, "1704164645", "0x65937D25", "", "0000-01-01"])
EPOCHS = st.floats(10**9, 2 * 10**9) | st.floats(10**12, 2 * 10**12) | st.integers(10**18, 2 * 10**18)
TEXTS = st.sampled_from(["a", " a", "é", "NA", "", "42.0", "a;b", "[1]", "True", "\ud83d", "\udc00", "\0"])
NUMBERS = st.sampled_from(
    ["1", "-1.5e3", "+2", "1,5", "1_0", "0x1", "inf", "NaN", "NA", "", " 1", ".5", "1d"]
)
KINDS = st.sampled_from(
    [TEXTS, NUMBERS, st.integers(-(2**65), 2**65), st.floats(), st.booleans(), st.lists(TEXTS | st.none())]
)


def outcome(fields, batch, strict_rows=1):
    with patch.object(batching, "STRICT_ROWS", strict_rows):
        chunk = Decoder(fields).decode(batch, 0)
    causes = [(each.position, each.reason.partition(":")[0]) for each in (*chunk.rejects, *chunk.bad_cells)]
    return listed(chunk.events), causes


def assert_alike(fields, rows, format):
    batch = Batch("", range(len(rows)), rows, format)
    assert outcome(fields, batch) == outcome(fields, batch, strict_rows=1000)


def test_regular_blocks_are_read_strictly():
    fields = Fields(time="ts", entity="user", attributes=("city", "tags", "a.b"), numbers=("bytes",))
    for rows, format in (
        (as_json_lines(ROWS).splitlines(), JsonLines()),
        (as_csv(ROWS, tags=";".join).splitlines()[1:], Delimited(",", tuple(ROWS[0]))),
    ):
        assert len(format.parse_strictly(rows, fields)) == len(ROWS)
        assert_alike(fields, rows, format)


@settings(max_examples=250)
@given(st.data(), OPTIONS)
def test_json_lines(data, options):
    user, inner, number = (data.draw(KINDS) | st.none() for _ in range(3))
    optional = {"user": user, "a": st.fixed_dictionaries({"b": inner}), "a.b": inner, "n": number}
    time = data.draw(st.sampled_from([TIMES, st.just(TS), st.integers(10**9, 10**10), EPOCHS]))
    rows = data.draw(st.lists(st.fixed_dictionaries({"ts": time}, optional=optional), min_size=1, max_size=3))
    assert_alike(FIELDS.changed(**options), list(map(json.dumps, rows)), JsonLines())


@given(st.lists(EPOCHS, min_size=1, max_size=3), st.booleans())
def test_a_column_of_epochs_gives_the_times_of_its_values(epochs, as_text):
    values, reader = list(map(str, epochs)) if as_text else epochs, TimeReader(FIELDS)
    table = Objects([{"ts": value} for value in values])
    assert reader.column(table, {}).tolist() == list(map(reader.read, values))
    assert_alike(FIELDS, [f"{value},1,a" for value in values], Delimited(",", ("TS", "n", "user")))


@pytest.mark.parametrize(
    "odd", [['{"a":[{}', "{}]}{}"], ["{}{}", '{"n":', "1}"], ['{"n":1,"n":2}'], ["{} x"]]
)
def test_json_whose_rows_are_not_its_lines(odd):
    assert_alike(FIELDS, [json.dumps({"ts": TS}), *odd, json.dumps({"ts": TS})], JsonLines())


@settings(max_examples=250)
@given(
    st.lists(
        st.tuples(TIMES | st.just(TS), NUMBERS, TEXTS | st.text('a," ', max_size=5)), min_size=1, max_size=3
    ),
    OPTIONS,
)
def test_csv(rows, options):
    assert_alike(FIELDS.changed(**options), list(map(",".join, rows)), Delimited(",", ("TS", "n", "user")))


@pytest.mark.parametrize(
    ("values", "kind", "user", "number"),
    [
        ([Decimal("0.10"), None], pa.decimal128(30, 2), ["0.1"], 0.1),
        ([Decimal(10**25 + 1), None], pa.decimal128(30, 2), [str(10**25 + 1)], 1e25),
        ([timedelta(minutes=1), None], pa.duration("ms"), ["60"], 60),
        ([True, None], pa.bool_(), ["true"], 1),
        ([2**64 - 1, None], pa.uint64(), [str(2**64 - 1)], 2.0**64),
        (["7", None], pa.dictionary(pa.int8(), pa.string()), ["7"], 7),
        (["7", None], pa.string_view(), ["7"], 7),
        ([b"\xab", None], pa.binary(), ["ab"], None),
        ([date(2024, 1, 2), None], pa.date32(), ["2024-01-02"], None),
        ([[1, 2, 1], None], pa.list_(pa.int8()), ["1", "2"], None),
        ([None, None], pa.null(), [], None),
        ([2**62, None], pa.timestamp("s"), [], None),
    ],
    ids=str,
)
def test_typed_columns(values, kind, user, number):
    stamps = pa.array([datetime(2024, 1, 2, tzinfo=UTC)] * 2, pa.timestamp("ns", "Asia/Tokyo"))
    nested = pa.array([[("b", "x")], None], pa.map_(pa.string(), pa.string()))
    table = pa.table({"ts": stamps, "user": pa.array(values, kind), "n": pa.array(values, kind), "a": nested})
    events, _ = outcome(FIELDS, Batch("", range(2), from_arrow(table)))
    time = 1704153600 * 10**6
    assert events == [(time, 0, [], user, ["x"], [number]), (time, 1, [], [], [], [None])]
