import json
import random

import numpy as np
import pytest
from typer.testing import CliRunner

from peerdrift.cli.main import app
from peerdrift.config.fields import Fields
from peerdrift.config.settings import load_settings
from peerdrift.core.windows import Windows
from peerdrift.errors import UsageError
from peerdrift.ordering.marks import Block
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.expressions.derived import Expressions
from peerdrift.sources.expressions.engine import connect
from peerdrift.sources.formats.tables import Objects
from peerdrift.sources.inference.choices import choose
from peerdrift.sources.inputs import Inputs
from peerdrift.sources.live.checking import check
from peerdrift.sources.spool import spool
from tests.sources.samples import ROWS, as_csv, as_json_lines, drain, make_rows, read, save

ROW = {
    "ts": 1706709900,  # 31 January 2024, 14:05 UTC
    "user": {"name": "Ann", "id": "007"},
    "status": 503,
    "in": "900",
    "out": "1000",
    "took": "1.5ms",
    "ok": "True",
    "tags": ["a", "b"],
    "c-ip": "10.1.2.3",
    "big": 12345678901234567891,
    "gap": "NA",
}


def value_of(text, *rows, **keys):
    expressions = Expressions(Fields(time="ts", derive={"x": text}, **keys))
    return list(expressions.derive(Objects(rows or [ROW])).column("x").values)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("status >= 500 AND status LIKE '5%' AND status IN (502, 503) AND status = '503'", True),
        ("status // 100", 5),
        ('"in" < out', True),
        ('greatest("in", out)', 1000),
        ("took * 1000", 1.5),
        ("lower(user.name) || '/' || user.id", "ann/007"),
        ("user.id = '7'", False),
        ("ok AND gap IS NULL AND absent IS NULL", True),
        ("coalesce(gap, 0) + 1", 1),
        ("CASE WHEN status BETWEEN 500 AND 599 THEN 'error' END", "error"),
        ("list_contains(tags, 'b')", True),
        ("list_transform(tags, lambda tag: upper(tag) || status)", ["A503", "B503"]),
        ("array_to_string(tags, '+')", "a+b"),
        ("""split_part("c-ip", '.', 2)::INT""", 1),
        ("hour(ts)", 15),
        ("ts >= '2024-01-31 15:00' AND ts < '2024-01-31 15:00Z' AND ts::DATE = '2024-01-31'", True),
        ("big = 12345678901234567891 AND big <> 12345678901234567890", True),
        ("user ->> 'name'", "Ann"),
        ("1 + 1 -- two", 2),
    ],
)
def test_a_field_is_read_as_the_expression_uses_it(text, value):
    assert value_of(text, timezone="Europe/Berlin") == [value]


def test_a_row_for_which_it_fails_costs_no_other():
    rows = [{"a": "1", "p": "1"}, {"a": "x", "p": "("}, {"a": {"b": 1}}, {"a": "\udcff"}, {"a": 4, "p": "5"}]
    assert value_of("a::INT", *rows) == [1, None, None, None, 4]
    assert value_of("regexp_matches(a, p)", *rows) == [True, None, None, None, False]


@pytest.mark.parametrize(
    ("text", "place", "problem"),
    [
        ("status >> > 1", 11, "syntax error"),
        ("'é' = a AND lowr(b) = 'x'", 13, "lowr does not exist"),
        ("a AND random() < 0.5", 7, "another run"),
        ("ts > now()", 6, "another run"),
        ("ts > current_date", 6, "another run"),
        ("age(ts) > INTERVAL 1 DAY", 1, "another run"),
        ("getenv('HOME') = a", 1, "another run"),
        ("current_setting('home_directory') = a", 1, "another run"),
        ("a IN (SELECT * FROM read_csv('own.csv'))", None, "no subquery"),
        ("row_number() OVER () > 1", 1, "no window"),
        ("a > avg(a)", 5, "aggregate"),
        ("unnest([true, false])", 1, "UNNEST"),
        ("true FROM 'own.csv'", 1, "one expression"),
        ("true; SELECT 1", 1, "one expression"),
        ("user bob", 1, "one expression"),
        ("status + 1", 1, "must be true or false"),
        ("regexp_matches(a, '(')", 1, "missing"),
    ],
)
def test_a_wrong_expression_is_refused_with_its_position(text, place, problem):
    with pytest.raises(UsageError, match=rf"where, at character {place or '[0-9]+'}: .*{problem}"):
        Decoder(Fields(time="ts", where=text))


def test_the_engine_itself_reads_no_file_and_cannot_be_unlocked(tmp_path):
    own = save(tmp_path, "a\n1\n", "own.csv")
    for sql in (f"FROM read_csv('{own}')", "SET enable_external_access = true"):
        with pytest.raises(Exception, match=r"disabled by configuration|locked"):
            connect().execute(sql)


def test_any_text_is_either_an_expression_or_refused():
    draw = random.Random(1)
    words = [
        "a",
        "b.c",
        "1",
        "'x'",
        "(",
        ")",
        ",",
        "+",
        "<",
        "=",
        "AND",
        "NOT",
        "IN",
        "[",
        "]",
        "lower",
        "hour",
        "::",
        "INT",
        "*",
        "?",
        "$1",
        '"',
        "'",
        "->",
        "lambda",
        ":",
        "\x00",
        "�",
    ]
    for _ in range(150):
        text = " ".join(draw.choices(words, k=draw.randrange(1, 6)))
        try:
            assert len(value_of(text, ROW, {})) == 2
        except UsageError as error:
            assert "derive x" in str(error)


OPTIONS = {"derive": {"kb": "bytes // 1000", "city": "upper(city)"}, "where": "kb >= 30 AND city <> 'ZÜRICH'"}


@pytest.mark.parametrize("write", [as_csv, as_json_lines])
@pytest.mark.parametrize("sort", [False, True])
def test_large_blocks_and_single_records_give_the_same_events(tmp_path, write, sort):
    rows = make_rows(2500)[::-1]
    inputs = Inputs([save(tmp_path, write(rows) + "{torn\n")], tmp_path)
    fields = choose(inputs, OPTIONS | {"attributes": ("city",), "numbers": ("kb",)}).fields
    chunks = drain(spool(inputs, fields, tmp_path / "spool", sort=sort).open(), limit=700)
    wanted = {
        i: (row["city"].upper(), row["bytes"] // 1000)
        for i, row in enumerate(rows)
        if row["bytes"] >= 30_000 and row["city"] != "Zürich"
    }

    def found(chunks):
        kept = [chunk.kept for chunk in chunks]
        return {
            r: (c, n)
            for e in kept
            for r, c, n in zip(e.row, e.texts("city").firsts(), e.numbers[:, 0], strict=True)
        }

    assert found(chunks) == wanted
    assert sum(chunk.skipped.sum() for chunk in chunks) == len(rows) - len(wanted)
    assert [len(chunk.rejects) for chunk in chunks] == [chunk.rejected.sum() for chunk in chunks]
    assert sum(len(chunk.rejects) for chunk in chunks) == 1
    singly = found([Decoder(fields).objects([row], i) for i, row in enumerate(rows[:20])])
    assert singly == {i: value for i, value in wanted.items() if i < 20}


def test_choices_rest_on_the_derived_fields_of_the_rows_that_are_kept(tmp_path):
    rows = [row | {"ts": f"{row['ts'][8:10]}/03/2024"} for row in ROWS]
    found = read(
        tmp_path, as_csv(rows), where="city = 'Zürich' AND ts > '2024-03-05'", derive={"kb": "bytes / 1000"}
    )
    assert (found.fields.attributes, found.fields.numbers) == (("tags",), ("bytes", "kb", "latency_ms"))
    with pytest.raises(UsageError, match=r"--where: .* no field 'Zürich'.*single quotes"):
        read(tmp_path, as_csv(ROWS), where='city = "Zürich"')
    with pytest.raises(UsageError, match="--where is true for no row"):
        read(tmp_path, as_csv(ROWS), where="bytes < 0")


def test_a_derived_field_that_is_null_in_every_row_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"--derive: kb is NULL in every row.*first row has city '[WZS]"):
        read(tmp_path, as_csv(ROWS), derive={"kb": "city / 1000"})
    only_skipped = {"derive": {"big": "CASE WHEN bytes > 80000 THEN 1 END"}, "where": "big IS NULL"}
    assert read(tmp_path, as_csv(ROWS), **only_skipped).rows == len(ROWS)


def test_skipped_rows_are_counted_raise_no_alarm_and_hold_no_partition_back():
    decoder = Decoder(Fields(time="ts", numbers=("n",), where="n > 0"))
    sequencer = Sequencer(Windows("1h", "UTC"), "1s", 4096, watch=True)
    sequencer.awake, sequencer.assigner.present = {"kept", "noise"}, 2**60
    marks = []
    for name, n in (("kept", 1), ("noise", 0)):
        chunk = decoder.objects([*({"ts": 1706709900 + i, "n": n} for i in range(3000)), {"n": 0}])
        marks += sequencer.push(name, chunk)
    assert sequencer.outcomes["used"] > 2900
    marks += sequencer.finish()
    assert +sequencer.outcomes == {"used": 3000, "skipped": 3002}
    assert np.concatenate([mark.events.numbers for mark in marks if isinstance(mark, Block)]).min() == 1
    assert not [mark for mark in marks if hasattr(mark, "evidence") or hasattr(mark, "reason")]


def test_init_writes_them_and_check_tries_them(tmp_path):
    log, out = save(tmp_path, as_json_lines(ROWS)), tmp_path / "peerdrift.toml"
    options = ["--derive", "k.b=bytes / 1000", "--derive", "big = k.b >= 30", "--where", "big"]
    assert CliRunner().invoke(app, ["init", str(log), "--out", str(out), *options]).exit_code == 0
    settings = load_settings(out)
    assert dict(settings.fields.derive).keys() == {"k.b", "big"}
    assert json.dumps(settings.foundations()).count("bytes / 1000") == 1
    skipped = sum(row["bytes"] < 30_000 for row in ROWS)
    assert f"with {skipped} skipped" in check(settings.source, Decoder(settings.fields))
    with pytest.raises(UsageError, match=r"where: .*'byts'. Did you mean 'bytes'"):
        check(settings.source, Decoder(settings.fields.changed(where="byts > 0")))
