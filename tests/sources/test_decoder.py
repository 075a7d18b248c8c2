import csv
import io
import json
from datetime import date, datetime
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import orjson
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerdrift.config.fields import MISSING, Fields
from peerdrift.core.windows import EARLIEST, LATEST, to_iso
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import Decoder, to_events
from peerdrift.sources.formats.batch import Batch
from peerdrift.sources.formats.csv import Delimited
from peerdrift.sources.formats.json_lines import JsonLines
from peerdrift.sources.formats.tables import Unreadable
from peerdrift.sources.values import column
from tests.sources.samples import listed

TS = "2024-01-02T03:04:05Z"


def decode(row, **options):
    fields = Fields(**{"time": "ts", "entity": "user", "numbers": ("n",), **options})
    return Decoder(fields).objects([row])


def as_batch(texts, format=JsonLines()):  # noqa: B008
    return Batch("at ", range(len(texts)), texts, format)


@pytest.mark.parametrize(
    "written",
    [
        *(
            TS,
            "2024-01-02 03:04:05",
            "2024-01-02T08:34:05+05:30",
            "2024-01-01 22:04:05-05",
            "20240102T030405Z",
        ),
        *(1704164645, 1704164645000, 1704164645000000, 1704164645000000999, "1704164645.0", 1704164645.0),
        *(
            "2024/1/2 3:04:05",
            "2 Jan 2024 03:04:05",
            "January 2nd, 2024 at 3:04:05 AM",
            "2024年1月2日 03:04:05",
        ),
        *("Tue, 02 Jan 2024 03:04:05 GMT", "Tue Jan  2 03:04:05 UTC 2024", "[02/Jan/2024:04:04:05 +0100]"),
        *("2024-01-02 03:04:05 +0000 UTC", "Tue Jan 02 2024 04:04:05 GMT+0100 (Central European Time)"),
        *(
            "2024-01-02 03:04:05.000000 PM +12:00",
            "2024-01-02T04:04:05+01:00[Europe/Paris]",
            f" {TS.lower()} ",
        ),
        *(datetime.fromisoformat(TS), pd.Timestamp(TS), np.datetime64(TS[:-1], "ns"), np.int64(1704164645)),
    ],
    ids=repr,
)
def test_times_that_cannot_be_misread_need_no_format(written):
    assert to_iso(decode({"ts": written}).events.time[0]) == TS


@pytest.mark.parametrize(
    "written",
    [
        *(
            "01/02/2024",
            "25/01/2024",
            "24-01-02",
            20240102,
            202401020304,
            45000.5,
            0,
            "Jan 24",
            "03:04",
        ),
        *("2024-01-02 03:04:05 CST", "2024-01-02 10.30", "2024-01-02+01:00", "1.70407E+12", "2024-02-30"),
        *(True, [TS], pd.NaT, "NA"),
    ],
    ids=repr,
)
def test_times_that_could_be_misread_are_rejected(written):
    assert decode({"ts": written}).rejects[0].cause.startswith("ts ")


@pytest.mark.parametrize(
    ("written", "time_format", "meant"),
    [
        ("01/02/2024 12:30 AM", "day-first", "2024-02-01T00:30:00Z"),
        ("01/02/2024 12:30 PM", "month-first", "2024-01-02T12:30:00Z"),
        ("24-01-02", "year-first", "2024-01-02T00:00:00Z"),
        (90, "s", "1970-01-01T00:01:30Z"),
        ("-1500", "ms", "1969-12-31T23:59:58.500000Z"),
        (45000.5, "excel", "2023-03-15T12:00:00Z"),
        (2024010203, "%Y%m%d%H", "2024-01-02T03:00:00Z"),
        ("2024-01-02", "%Y-%d-%m", "2024-02-01T00:00:00Z"),
        (date(2024, 1, 2), "", "2024-01-02T00:00:00Z"),
    ],
)
def test_a_time_format_settles_the_reading(written, time_format, meant):
    assert to_iso(decode({"ts": written}, time_format=time_format).events.time[0]) == meant


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024-01-15 12:00:00", "2024-01-15T17:00:00Z"),
        ("2024-07-15 12:00:00", "2024-07-15T16:00:00Z"),
        ("2024-11-03 01:30:00", "2024-11-03T05:30:00Z"),
        ("2024-11-03 01:30:00 EST", "2024-11-03T06:30:00Z"),
        (TS, TS),
        (1704164645, TS),
    ],
)
def test_the_zone_applies_to_bare_times_only_and_follows_daylight_saving(written, meant):
    assert to_iso(decode({"ts": written}, timezone="America/New_York").events.time[0]) == meant


@pytest.mark.parametrize(
    ("written", "decimal", "meant"),
    [
        *(("1.234", "", 1.234), ("1,5", "", 1.5), ("1,234,567", "", 1234567), ("1,234", "", None)),
        *(
            ("1,234", ".", 1234),
            ("1,5", ".", None),
            ("12,34,567.5", ".", 1234567.5),
            ("1'234.5", ".", 1234.5),
        ),
        *(("1.234", ",", 1234), (1.234, ",", 1.234), ("1.5", ",", None), ("1,5E+03", ",", 1500)),
        *(("\u22125", "", -5), ("5-", "", -5), ("45 %", "", 45), ("TRUE", "", 1), (Decimal("2.5"), "", 2.5)),
        *(("1-2", "", None), ("1 2", "", None), ([1], "", None), (10**400, "", None)),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_number_is_read_by_the_decimal_mark_or_is_a_bad_cell(written, decimal, meant):
    chunk = decode({"ts": TS, "n": written}, decimal=decimal)
    assert (listed(chunk.events)[0][-1], len(chunk.bad_cells)) == ([meant], meant is None)


@pytest.mark.parametrize(
    "spellings",
    [(42, "42", 42.0, "42.0", " 42 ", [42, "42"], "[42]"), ("é", "e\u0301"), (True, "TRUE", "true")],
)
def test_spellings_of_one_id_are_one_entity(spellings):
    entities = {tuple(decode({"ts": TS, "user": each}).events.entities.cell(0)) for each in spellings}
    assert [len(cell) for cell in entities] == [1]


def test_the_spellings_of_a_missing_value_can_be_changed():
    row = {"ts": TS, "user": "NA", "n": -999}
    assert listed(decode(row).events)[0][3:] == ([], [-999])
    assert listed(decode(row, missing=("-999",)).events)[0][3:] == (["NA"], [None])


def test_a_row_with_nothing_but_a_time_is_used():
    chunk = decode({"ts": TS, "id": [1, 2], "n": "?"}, record_id="id")
    assert listed(chunk.events)[0][2:] == ([], [], [None])
    assert [(cell.position, cell.field) for cell in chunk.bad_cells] == [
        ("record 0", "id"),
        ("record 0", "n"),
    ]
    assert not decode({"n": "?"}).bad_cells


def test_records_of_python_are_read_as_those_of_a_source():
    fields = Fields(time="ts", entity="who.id", attributes=("a",), numbers=("n",))
    records = [{"ts": 0, "who": {"id": "42.0"}, "a": np.array([" x ", "NA"]), "n": "1,5"}, {"ts": 0}]
    assert listed(to_events(fields, records)) == [
        (0, 0, [], ["42"], ["x"], [1.5]),
        (0, 1, [], [], [], [None]),
    ]
    assert len(to_events(fields, [])) == 0
    with pytest.raises(UsageError, match="n is not a number: 'many'"):
        to_events(fields, [{"n": "many"}])


def test_positions_and_raw_text_follow_the_rows_past_rejects():
    lines = ["?" if index % 7 == 0 else json.dumps({"ts": TS, "i": index}) for index in range(600)]
    chunk = Decoder(Fields(time="ts")).decode(as_batch(lines), 1000)
    assert [reject.position for reject in chunk.rejects] == [f"at {index}" for index in range(0, 600, 7)]
    assert (chunk.events.row[-1], chunk.origin(513)) == (1599, ("at 599", lines[599]))
    assert chunk.events.position(513) == "at 599"
    assert decode(Unreadable("no schema: 7")).rejects[0].reason == "no schema: 7"
    assert len(Decoder(Fields(time="ts")).decode(as_batch([]), 0)) == 0


NEAR_MISSES = st.sampled_from(
    [
        *MISSING,
        "",
        " ",
        "a",
        " a",
        "a\n",
        "a;b",
        "1.0",
        "1,5",
        "1,234",
        "inf",
        "True",
        "[",
        "['a']",
        "[[1]]",
        "\ud800",
    ]
)
TIME_KINDS = (
    st.datetimes().map(datetime.isoformat),
    st.datetimes().map("{}Z".format),
    st.integers(10**9, 2 * 10**9),
    st.integers(10**12, 2 * 10**12).map(str),
    st.integers(10**18, 2 * 10**18),
    st.text("0123456789-/:. TZ+PM", max_size=25),
)
TIMES = st.one_of(TIME_KINDS)
SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=5), NEAR_MISSES, TIMES
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("b"), inner)
)
# Columns of one kind take the fast paths, and mixed ones the slow.
KINDS = st.sampled_from([VALUES, SCALARS, NEAR_MISSES, st.integers(), st.floats(), st.lists(NEAR_MISSES)])
OPTIONS = st.fixed_dictionaries(
    {
        "decimal": st.sampled_from(["", ".", ","]),
        "lists": st.sampled_from([(), ("user",)]),
        "timezone": st.sampled_from(["UTC", "Asia/Tehran"]),
        "time_format": st.sampled_from(["", "", "", "day-first", "s", "excel", "%Y"]),
    }
)


@settings(max_examples=400)
@given(st.data(), OPTIONS)
def test_any_row_becomes_an_event_or_a_reject_whatever_its_batch(data, options):
    columns = {"ts": TIMES | st.just(TS) | VALUES, **{name: data.draw(KINDS) for name in ("user", "a", "n")}}
    columns["ts"] = data.draw(st.sampled_from([columns["ts"], st.just(TS), *TIME_KINDS]))
    rows = data.draw(st.lists(st.fixed_dictionaries(columns), min_size=1, max_size=4))
    lines = [json.dumps(row) for row in rows]
    decoder = Decoder(Fields(time="ts", entity="user", attributes=("a.b",), numbers=("n",), **options))
    with patch.object(column, "FEW", 0):
        whole = decoder.decode(as_batch(lines), 0)
    # This row keeps each column off its fast paths.
    mixed = '{"ts": {}, "user": {}, "a": {"b": {}}, "n": {}}'
    singles = [
        decoder.decode(Batch("at ", [i, -1], [line, mixed], JsonLines()), i) for i, line in enumerate(lines)
    ]
    assert listed(whole.events) == [event for single in singles for event in listed(single.events)]
    assert whole.rejects == [reject for single in singles for reject in single.rejects[:-1]]
    assert whole.bad_cells == [cell for single in singles for cell in single.bad_cells]
    assert len(whole.events) + len(whole.rejects) == len(whole) == len(rows)
    assert not np.isinf(whole.events.numbers).any()
    assert all(EARLIEST <= stamp <= LATEST for stamp in whole.events.time)
    assert orjson.dumps([whole.rejects, whole.bad_cells, listed(whole.events)])


PLAIN = st.one_of(st.none(), st.booleans(), st.integers(-(2**53), 2**53), st.floats(-1e15, 1e15), st.text())


@settings(max_examples=200)
@given(st.lists(st.tuples(TIMES, PLAIN | st.lists(PLAIN), PLAIN), min_size=1, max_size=4))
def test_csv_and_json_copies_give_equal_events(rows):
    header = ("ts", "user", "n")
    texts = []
    for row in rows:
        text = io.StringIO()
        csv.writer(text).writerow(json.dumps(cell) if isinstance(cell, list) else cell for cell in row)
        texts.append(text.getvalue().removesuffix("\r\n"))
    lines = [orjson.dumps(dict(zip(header, row, strict=True))).decode() for row in rows]
    decoder, numbers = Decoder(Fields(time="ts", entity="user", numbers=("n",))), np.arange(len(rows))
    from_csv = decoder.decode(as_batch(texts, Delimited(",", header, 1)), numbers)
    assert listed(from_csv.events) == listed(decoder.decode(as_batch(lines), numbers).events)


@settings(max_examples=200)
@given(st.lists(st.text('a,"\0 ', max_size=8), max_size=12))
def test_csv_rows_account_for_every_line(lines):
    layout = Delimited(",", ("a", "b"), 0)
    starts, texts, done = layout.frame(lines, 0, False, lambda span: True)
    assert ("".join(texts).count("a"), done) == ("".join(lines).count("a"), len(lines))
    assert [text.split("\n")[0] for text in texts] == [lines[start] for start in starts]
    assert layout.parse(texts).column("b").values == [
        layout.parse([text]).column("b").values[0] for text in texts
    ]
