import bz2
import csv
import gzip
import io
import lzma

import pytest
from backports import zstd
from hypothesis import given, settings
from hypothesis import strategies as st

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.formats.json_lines import JsonLines
from peerdrift.sources.line_reader import LineCursor, LineReader
from tests.sources.live.reading import DECODER, START, append, lines
from tests.sources.samples import listed, read
from tests.sources.test_formats import BODY, CSV, SAVED_AS

HEADER = b"ts,user,n\n"


def read_all(data, is_csv, limit=1000, steps=(), decoder=DECODER):
    """Each row's outcome, where the bytes arrive in steps and the reader is restarted at each."""
    outcomes, cursor = [], LineCursor()
    for size in [*sorted(steps), None]:
        reader, arrived = (
            LineReader(None if is_csv else JsonLines(), decoder.fields, 1024, cursor),
            data[:size],
        )

        def fetch(offset, size, arrived=arrived):
            return arrived[offset : offset + size]

        while batch := reader.read(fetch, limit, "f", len(data) if size is None else None):
            chunk = decoder.decode(batch, reader.cursor.row - len(batch))
            assert len(chunk) <= limit
            rejects = iter((reject.position, reject.cause) for reject in chunk.rejects)
            places = (chunk.origin(index)[0] for index in range(len(chunk.events)))
            events = zip(places, chunk.events.row.tolist(), chunk.events.entities.cells(), strict=True)
            outcomes += [next(events if usable else rejects) for usable in chunk.usable]
        cursor = reader.cursor
    assert cursor.offset == len(data)
    return outcomes


def test_blank_lines_count_as_lines_and_not_as_rows():
    data = b"\xef\xbb\xbf" + lines(0, 1) + b"\r\n\nnot json\n" + lines(1, 2).rstrip()
    assert read_all(data, False) == [("f:1", 0, ["u0"]), ("f:4", "not valid JSON"), ("f:5", 2, ["u1"])]


@pytest.mark.parametrize("length", [1025, 5000, 100_000])
def test_a_long_line_is_one_reject(length):
    data = lines(0, 1) + b"x" * length + b"\n" + lines(1, 2)
    assert read_all(data, False) == [("f:1", 0, ["u0"]), ("f:2", "row too long"), ("f:3", 2, ["u1"])]


def test_a_stray_quote_costs_one_row():
    rows = [b'%d,"ann,0\n' % START, *[b"%d,bob,1\n" % START] * 200]
    outcomes = read_all(HEADER + b"".join(rows), True)
    assert outcomes == [
        ("f:2", "a quote is not closed"),
        *[(f"f:{row + 2}", row, ["bob"]) for row in range(1, 201)],
    ]


def test_csv_takes_its_separator_from_the_header_and_its_encoding_from_the_settings():
    decoder = Decoder(Fields(time="ts", entity="user", encoding="cp1252"))
    data = f"ts;user\r\n{START};José, jr\r\n".encode("cp1252")
    assert read_all(data, True, decoder=decoder) == [("f:2", 0, ["José, jr"])]
    assert read_all(data, True) == [("f:2", 0, [])]


@given(st.lists(st.text('a,"\n', max_size=8)), st.lists(st.integers(0, 400)), st.integers(1, 5))
def test_csv_gives_back_what_the_csv_module_wrote(fillings, steps, limit):
    users = [f"<{filling}>" for filling in fillings]
    text = io.StringIO()
    csv.writer(text).writerows([START, user, 0] for user in users)
    outcomes = read_all(HEADER + text.getvalue().encode(), True, limit, steps)
    assert [entities for _, _, entities in outcomes] == [[user] for user in users]


PIECES = [
    lines(3, 4),
    b"%d,ann,1\n" % START,
    b"\n",
    b"\r",
    b'"',
    b',"',
    b"x" * 500,
    b"y" * 1024,
    b"\xff",
    b"\r\n",
    b"\0" * 600,
    HEADER,
]
TOPS = [HEADER, b"Logins, March\n\n" + HEADER, b""]


@settings(max_examples=300)
@given(
    st.sampled_from(TOPS),
    st.lists(st.sampled_from(PIECES), max_size=25),
    st.lists(st.integers(0, 4000)),
    st.integers(1, 4),
    st.booleans(),
)
def test_rows_do_not_depend_on_how_bytes_arrive(top, pieces, steps, limit, is_csv):
    data = top + b"".join(pieces)
    assert read_all(data, is_csv, limit, steps) == read_all(data, is_csv)


def test_a_header_with_a_spoiled_name_is_still_the_header():
    assert read_all(b"ts,user,gr\xf6\xdfe\n%d,ann,1\n" % START, True) == [("f:2", 0, ["ann"])]


WAYS = ("title", "padded title", "title with a comma", "sep line", "two header rows", "header spelling")
WAYS += ("empty rows", "trailing separators", "pandas index", "crlf", "utf-8-sig", "tabs", "joined files")
WAYS += ("cr", "joined files with boms")
FILES = {way: SAVED_AS[way] for way in WAYS} | {
    "no header": BODY,
    "a title that names the time": f"ts,2024-04-01\n{CSV}",
    "a header as a comment": f"#{CSV}",
    "line ends in cells": CSV.replace("Washington, ", "Washington,\n").replace("\n", "\r\n"),
    "zeros": "\0" * 9 + CSV.replace("\n2024-03-1", "\n" + "\0" * 200 + "2024-03-1"),
    "stray quotes": CSV.replace("Zürich", '"Zürich', 2),
}


@pytest.mark.parametrize("way", FILES)
def test_a_run_reads_a_csv_file_as_a_scan_does(tmp_path, logs, follow, way):
    scanned = read(tmp_path, FILES[way], entity="column2" if way == "no header" else "user")
    data = (tmp_path / "events").read_bytes()
    reader = follow("a.csv", decoder=Decoder(scanned.fields))
    for start in range(0, len(data), 97):
        append(logs / "a.csv", data[start : start + 97])
        reader.drain()
    reader.source = follow("a.csv", reader.stop(), decoder=Decoder(scanned.fields), follow=False).source
    reader.finish()
    assert listed(Events.concat(reader.events)) == scanned.listed
    assert Events.concat(reader.events).line.tolist() == scanned.events.line.tolist()
    assert [(r.reason, r.raw) for r in reader.rejects] == [(r.reason, r.raw) for r in scanned.rejects]


def test_files_with_one_title_are_told_apart_and_resume(logs, follow):
    for number in range(3):
        append(logs / f"{number}.csv", b"Logins\n" * 20 + HEADER + b"%d,a,%d\n" % (START, number))
    first = follow("*.csv")
    assert first.drain() == [0, 1, 2]
    append(logs / "1.csv", b"%d,a,3\n" % START)
    assert follow("*.csv", first.stop()).drain() == [3]


@pytest.mark.parametrize(("rows", "keeps_following"), [(2, False), (30, True)])
def test_rows_under_a_header_that_lacks_the_time_are_not_taken_for_titles(
    logs, follow, rows, keeps_following
):
    append(logs / "a.csv", b"when,user,n\n" + b"%d,a,1\n" % START * rows)
    reader = follow("a.csv", follow=keeps_following)
    reader.rows(rows)
    assert [reject.cause for reject in reader.rejects] == ["ts is missing"] * rows


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("gz", gzip.compress), ("xz", lzma.compress), ("bz2", bz2.compress), ("zst", zstd.compress)],
)
def test_a_log_that_is_rotated_into_any_codec_is_finished_there(logs, follow, suffix, compress):
    append(logs / "a.log", lines(0, 50))
    first = follow("a.log")
    first.drain()
    positions = first.stop()
    (logs / "a.log").write_bytes(lines(9000, 9010))
    packed = compress(lines(0, 5000)) + compress(lines(5000, 9000))
    append(logs / f"a.log.1.{suffix}", packed[:-20])
    second = follow("a.log", positions)
    second.limit = 4000
    second.rows(4960)
    append(logs / f"a.log.1.{suffix}", packed[-20:])
    assert second.rows(8960) == list(range(50, 9010))
    assert {events.position(0).partition(":")[0] for events in second.events} == {"a.log"}
