"""Input of any kind, through the whole pipeline."""

import csv
import io
import json
import random
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import peerdrift
from peerdrift.cli.init import init
from peerdrift.errors import UsageError
from tests.sources.samples import ROWS, as_csv, make_rows, read, save
from tests.sources.test_decoder import KINDS, TIME_KINDS, VALUES

NAMED = {
    "time": "ts",
    "entity": "user",
    "record_id": "id",
    "attributes": "city,tags",
    "numbers": "bytes,latency_ms",
}
EXTREMES = [1e308, -1e308, 5e-324, float("nan"), float("inf"), None, "0200-01-01", "9799-12-31", "=1+1", "\0"]


@pytest.fixture(scope="module")
def arbitrary_rows():
    """Ordinary rows, some of them twice, of which half have one value replaced by an arbitrary one."""
    values = []

    @settings(max_examples=300)
    @given(VALUES)
    def collect(value):
        values.append(value)

    collect()
    draw = random.Random(4)
    rows = [{"id": index, **row} for index, row in enumerate(make_rows(1500))]
    rows = [row for row in rows for _ in range(draw.choice([1, 1, 1, 2]))]
    for index in draw.sample(range(len(rows)), len(rows) // 2):
        rows[index] = {
            **rows[index],
            draw.choice(list(rows[0])): draw.choice(draw.choice([values, EXTREMES])),
        }
    return rows


def json_lines(rows):
    return [json.dumps(row) for row in rows]


def csv_lines(rows):
    def line(cells):
        text = io.StringIO()
        csv.writer(text).writerow(cells)
        return text.getvalue().removesuffix("\r\n")

    return [line(rows[0]), *(line(row.values()) for row in rows)]


@pytest.mark.parametrize(("write", "lateness"), [(json_lines, "1h"), (csv_lines, None)])
def test_every_arbitrary_row_is_used_late_rejected_or_a_duplicate(tmp_path, arbitrary_rows, write, lateness):
    content = "\n".join(write(arbitrary_rows)).encode(errors="surrogatepass")
    results = peerdrift.scan(
        save(tmp_path, content), window="1mo", lateness=lateness, encoding="utf-8", **NAMED
    )
    rows = results.summary["rows"]
    assert (
        len(arbitrary_rows)
        == rows["read"]
        == rows["used"] + rows["late"] + rows["rejected"] + rows["duplicate"]
    )
    assert len(results.rejects) == rows["late"] + rows["rejected"]
    assert min(rows["used"], rows["rejected"], rows["duplicate"]) > 0
    assert rows["late"] == 0
    assert results.record_scores["score"].dropna().abs().max() < float("inf")


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.data(), st.sampled_from([json_lines, csv_lines]))
def test_inference_on_any_table_gives_choices_or_a_message(tmp_path, data, write):
    names = data.draw(
        st.lists(st.sampled_from(["id", "user", "time", "label", "a.b", "x+y", "", "_"]), unique=True)
    )
    columns = {"ts": data.draw(st.sampled_from([st.just(ROWS[0]["ts"]), *TIME_KINDS]))}
    columns |= {name: data.draw(KINDS) for name in names}
    rows = data.draw(st.lists(st.fixed_dictionaries(columns), min_size=1, max_size=6))
    with suppress(UsageError):
        result = read(tmp_path, "\n".join(write(rows * 5)).encode(errors="surrogatepass"), window=None)
        assert result.rows == len(result.events) + len(result.rejects)


def test_the_settings_that_init_writes_give_the_result_of_a_plain_scan(tmp_path):
    rows = make_rows(600)
    rows[500]["bytes"] = 10**9
    spellings = {
        "ts": lambda text: datetime.fromisoformat(text).strftime("%d/%m/%Y %T"),
        "tags": "|".join,
        "latency_ms": lambda number: str(number).replace(".", ","),
    }
    path = save(tmp_path, as_csv(rows, ";", **spellings).encode("cp1252"))
    init(str(path), out=tmp_path / "p.toml")
    plain = peerdrift.scan(path, out=tmp_path / "plain")
    peerdrift.scan(config=tmp_path / "p.toml", out=tmp_path / "configured")
    assert len(plain.alerts) > 0
    for name in ("alerts.jsonl", "record_scores.csv", "entity_scores.csv"):
        assert (tmp_path / "plain" / name).read_bytes() == (tmp_path / "configured" / name).read_bytes()


def test_bad_cells_are_counted_by_field_and_kept_and_their_rows_are_used():
    rows = [row | {"bytes": "many"} if index % 40 == 0 else row for index, row in enumerate(ROWS)]
    rows[1] = rows[1] | {"user": {"id": 7}}
    results = peerdrift.scan(rows, entity="user", numbers=["bytes"], only="entities")
    assert (results.summary["rows"]["used"], results.summary["bad_cells"]) == (120, {"bytes": 3, "user": 1})
    assert results.bad_cells["position"].tolist() == ["frame:1", "frame:2", "frame:41", "frame:81"]
    assert results.rejects.empty
