"""However a file was saved, it gives the events of a clean one."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from backports import zstd

from peerdrift.errors import UsageError
from peerdrift.sources import compression, file
from tests.sources.samples import ROWS, as_csv, as_json_lines, expected, make_rows, read, save

CSV, JSON_LINES = as_csv(ROWS), as_json_lines(ROWS)
HEADER, BODY = CSV.split("\n", 1)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def dated(pattern):
    return as_csv(ROWS, ts=lambda text: datetime.fromisoformat(text).strftime(pattern))


SAVED_AS = {
    "json lines": JSON_LINES,
    "json lines with blank lines": JSON_LINES.replace("\n", "\n \n"),
    "json lines in utf-16": JSON_LINES.encode("utf-16"),
    "json lines with a bom": JSON_LINES.encode("utf-8-sig"),
    "json array": json.dumps(ROWS),
    "indented json array": json.dumps(ROWS, indent=2),
    "json arrays one after another": json.dumps(ROWS[:50]) + "\n" + json.dumps(ROWS[50:]),
    "indented json objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "json array in an object": json.dumps({"page": 1, "Records": ROWS, "next": None}),
    "json keys in another order": as_json_lines(dict(reversed(row.items())) for row in ROWS),
    "csv": CSV,
    "tabs": as_csv(ROWS, "\t"),
    "bars": as_csv(ROWS, "|"),
    "gzip": gzip.compress(CSV.encode()),
    "zstd in two frames": zstd.compress(CSV[:999].encode()) + zstd.compress(CSV[999:].encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(JSON_LINES.encode()),
    "zip from macos": zipped({"a/": "", "a/events.csv": CSV, "__MACOSX/a/._events.csv": "\0"}),
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "zeros before rows": "\0" * 300_000 + CSV.replace("\n2024-03-1", "\n\0\0\0\0\0002024-03-1") + "\0" * 9,
    "zeros before json": "\0" * 9 + JSON_LINES.replace("\n", "\n\0", 3),
    "joined files with boms": as_csv(ROWS[:50]).encode("utf-8-sig") + as_csv(ROWS[50:]).encode("utf-8-sig"),
    "no final newline": CSV.rstrip(),
    "title": f"Logins, March\nExported,2024-04-01 10:00\n\n{CSV}",
    "padded title": f"Logins,,,,,\n,,,,,\n{CSV}",
    "two header rows": f"when,who,,,measured,\n{CSV}",
    "title with a comma": "Logins, March\n" + as_csv(ROWS, ";", tags=",".join, latency_ms=german),
    "sep line": "sep=;\n" + as_csv(ROWS, ";"),
    "joined files": as_csv(ROWS[:50]) + as_csv(ROWS[50:]),
    "empty rows": CSV.replace("\n", "\n\n,,,,,\n"),
    "trailing separators": CSV.replace("\n", ",\n"),
    "header spelling": f' TS , User,CITY,Tags,Bytes,"Latency\n(ms)"\n{BODY}',
    "pandas index": as_csv([{"": index, **row} for index, row in enumerate(ROWS)]),
    "decimal commas": as_csv(ROWS, ";", bytes=german, latency_ms=german),
    "quoted decimal commas": as_csv(ROWS, latency_ms=lambda number: str(number).replace(".", ",")),
    "thousands": as_csv(ROWS, bytes="{:,}".format, latency_ms="{:,}".format),
    "thin spaces": as_csv(ROWS, ";", latency_ms=lambda number: german(number).replace(".", "\u202f")),
    "accounting": as_csv(ROWS, latency_ms=lambda n: f"(${-n:,})" if n < 0 else f"${n:,}"),
    "units": as_csv(ROWS, latency_ms="{} ms".format),
    "python lists": as_csv(ROWS, tags=repr),
    "numpy lists": as_csv(ROWS, tags=lambda tags: repr(tags).replace(",", "")),
    **{f"lists with {mark}": as_csv(ROWS, tags=mark.join) for mark in (";", "|", ", ")},
    "day first": dated("%d/%m/%Y %H:%M:%S"),
    "month first": dated("%m/%d/%y %I:%M:%S %p"),
    "server log": dated("[%d/%b/%Y:%H:%M:%S +0000]"),
    "digits": dated("%Y%m%d%H%M%S"),
    "epoch": as_csv(ROWS, ts=lambda text: int(datetime.fromisoformat(text).timestamp() * 1000)),
    "excel days": as_csv(ROWS, ts=lambda text: datetime.fromisoformat(text).timestamp() / 86400 + 25569),
    "date and time apart": as_csv([{"date": r["ts"][:10], "time": r["ts"][11:19], **r} for r in ROWS])
    .replace("+00:00", "")
    .replace(",ts,", ",updated,"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_saved_another_way_gives_the_same_events(tmp_path, way):
    result = read(tmp_path, SAVED_AS[way])
    assert result.rejects == []
    assert result.listed == expected(ROWS)


def test_frames_and_parquet_give_the_same_events(tmp_path):
    timed = [{**row, "ts": datetime.fromisoformat(row["ts"])} for row in ROWS]
    pl.DataFrame(timed).write_parquet(tmp_path / "a[1].parquet")
    pl.DataFrame(timed[:5]).write_parquet(tmp_path / "a1.parquet")
    in_tokyo = pd.DataFrame(timed).set_index("ts").tz_convert("Asia/Tokyo")
    for given in (pd.DataFrame(timed), in_tokyo, pl.DataFrame(timed), [tmp_path / "a[1].parquet"]):
        assert read(tmp_path, given).listed == expected(ROWS)


def test_no_name_of_a_parquet_file_or_of_its_columns_is_special(tmp_path):
    frame = pl.DataFrame([{**row, "whole row": None} for row in ROWS])
    frame.write_parquet(tmp_path / "plain")
    path = (tmp_path / "plain").rename(tmp_path / "a\\[\udcff.parquet")
    assert read(tmp_path, [path]).listed == expected(ROWS)


def test_gaps_in_a_frame_are_missing_values(tmp_path):
    frame = pd.DataFrame(
        {
            "ts": pd.to_datetime(["2024-01-01", "2024-01-02", None]),
            "user": [42.0, None, 7.0],
            "ms": pd.array([None, 5, 6], "Int64"),
        }
    )
    result = read(tmp_path, frame, entity="user", numbers=("ms",))
    assert [row[3:] for row in result.listed] == [(["42"], [None]), ([], [5])]
    assert [(reject.position, reject.cause) for reject in result.rejects] == [("frame:3", "ts is missing")]


def test_a_workbook_gives_its_largest_visible_sheet_unless_another_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in (("Notes", ROWS[:30]), ("Logins", ROWS), ("Lookup", ROWS + ROWS)):
            sheet = book.add_worksheet(name)
            if name == "Lookup":
                sheet.hide()
            sheet.write(1, 1, "A title")
            sheet.write_row(3, 1, list(ROWS[0]))
            for line, row in enumerate(rows, 4):
                cells = {**row, "ts": datetime.fromisoformat(row["ts"][:19]), "tags": ";".join(row["tags"])}
                sheet.write_row(line, 1, list(cells.values()))
            sheet.write(len(rows) + 5, 1, "Total")
    result = read(tmp_path, [tmp_path / "a.xlsx"])
    assert result.listed == expected(ROWS)
    assert result.reasons["--sheet"].value == "Logins"
    assert [reject.position for reject in result.rejects] == [f"{tmp_path / 'a.xlsx'}:126"]
    assert len(read(tmp_path, [tmp_path / "a.xlsx"], sheet="Notes").events) == 30
    with pytest.raises(UsageError, match=r"no sheet 'x'.*Notes"):
        read(tmp_path, [tmp_path / "a.xlsx"], sheet="x")


def test_several_files_are_one_input_in_natural_order(tmp_path, monkeypatch):
    save(tmp_path, as_csv(ROWS[:30]), "part2")
    save(tmp_path, as_csv(ROWS[30:60], ";").replace("user", "USER", 1), "part10")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(as_csv(ROWS[60:]).encode()))))
    assert read(tmp_path, [tmp_path / "part*", tmp_path / "part2", "-"]).listed == expected(ROWS)


def test_nested_fields_are_found_by_dotted_paths(tmp_path):
    rows = [
        {"ts": row["ts"], "actor": {"user.id": row["user"]}, "to": [{"tag": tag} for tag in row["tags"]]}
        for row in ROWS
    ]
    result = read(tmp_path, as_json_lines(rows))
    assert (result.fields.entity, result.fields.attributes) == ("actor.user.id", ("to.tag",))
    assert result.events.attributes[0].cells() == [row["tags"] for row in ROWS]


def test_a_file_with_no_header_loses_no_row(tmp_path):
    result = read(tmp_path, BODY, entity="column2")
    assert (result.fields.time, result.fields.numbers) == ("column1", ("column5", "column6"))
    assert result.listed == expected(ROWS)


@pytest.mark.parametrize("write", [json.dumps, as_csv, as_json_lines])
def test_rows_that_cross_the_edge_of_a_block_are_whole(tmp_path, monkeypatch, write):
    monkeypatch.setattr(compression, "BLOCK", 997)
    monkeypatch.setattr(file, "BATCH_ROWS", 7)
    rows = [{**row, "city": row["city"].replace(" ", '\n"\n\n')} for row in make_rows(3500)]
    assert read(tmp_path, write(rows)).listed == expected(rows)


def test_an_encoding_that_shows_only_late_in_the_file_is_detected(tmp_path):
    rows = [{**row, "city": "Bern"} for row in make_rows(6000)] + ROWS
    assert read(tmp_path, as_csv(rows).encode("cp1252")).listed == expected(rows)


def in_cities(names):
    return [{**row, "city": names.split()[row["bytes"] % len(names.split())]} for row in ROWS]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "Москва Омск Казань"),
        ("cp866", "Москва Омск Казань"),
        ("cp1253", "Αθήνα Πάτρα Λάρισα"),
        ("cp1250", "Łódź Kraków Gdańsk Poznań Wrocław"),
        ("cp932", "ログインしました 失敗しました 請求書を承認"),
        ("gb18030", "北京 上海 广州 深圳"),
        ("cp1252", "Málaga Logroño León"),
        ("cp1252", "20°C 5µs"),
        ("cp932", "東京 大阪"),
        ("cp1254", "İstanbul Şanlıurfa Muğla Eskişehir Çorum"),  # noqa: RUF001
        ("cp1250", "Győr Pécs Hódmezővásárhely Gödöllő"),
        ("cp1250", "Čakovec Đakovo Šibenik Varaždin Petrović"),
    ],
)
def test_a_legacy_encoding_gives_the_text_of_a_clean_file(tmp_path, encoding, names):
    rows = in_cities(names)
    result = read(tmp_path, as_csv(rows).encode(encoding))
    assert result.listed == expected(rows)
    assert names.encode(encoding).decode(result.reasons["--encoding"].value) == names


def test_a_given_encoding_wins(tmp_path):
    rows = in_cities("да нет".upper())
    assert read(tmp_path, as_csv(rows).encode("cp1251"), encoding="cp1251").listed == expected(rows)


def test_a_torn_character_in_utf_8_costs_one_cell(tmp_path):
    rows = in_cities("Москва")
    result = read(
        tmp_path, as_csv(rows).encode().replace(b"\xd0\xba", b"\xd0", 1), attributes=("city", "tags")
    )
    assert result.listed[1:] == expected(rows)[1:]
    assert [cell.reason.partition(":")[0] for cell in result.bad_cells] == [
        "city has bytes that are not text"
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no data rows"),
        (HEADER, "has no data rows"),
        ("[]", "has no data rows"),
        (gzip.compress(CSV.encode())[:-99], "damaged or cut short"),
        (zstd.compress(CSV.encode())[:-99], "damaged or cut short"),
        (zipped({"a": CSV})[:-99], "damaged or cut short"),
        (zipped({"a": CSV, "b": CSV}), "holds 2 files"),
        (zipped({"xl/workbook.xml": "<"}), "cannot be read as a workbook"),
        (b"PAR1 and no more", "cannot be read as Parquet"),
        (json.dumps(ROWS, indent=1)[:-30], r"events:\d+: not valid JSON"),
        (json.dumps(ROWS) + JSON_LINES, "more follows the list"),
        (bytes(range(256)) * 20, "events"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, content)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path, message in (
        (tmp_path / "gone", "no file"),
        (tmp_path / "*.csv", "no file"),
        (tmp_path, "folder"),
    ):
        with pytest.raises(UsageError, match=message):
            read(tmp_path, [path])
