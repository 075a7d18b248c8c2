import random
from datetime import datetime, timedelta

import numpy as np
import pytest

from peerdrift.errors import UsageError
from peerdrift.sources.inference import sample, window_size
from peerdrift.sources.inference.choices import choose
from peerdrift.sources.inputs import Inputs
from tests.sources.samples import ROWS, as_csv, as_json_lines, expected, make_rows, read, save

MANY = make_rows(600)


def chosen(tmp_path, content, **given):
    return choose(Inputs([save(tmp_path, content)], tmp_path), given)


def extended(drop=(), **columns):
    """`MANY` with more columns, each a function of a row, its index and a random generator."""
    draw = random.Random(2)
    return [
        {name: value for name, value in row.items() if name not in drop}
        | {name: make(row, index, draw) for name, make in columns.items()}
        for index, row in enumerate(MANY)
    ]


@pytest.mark.parametrize(
    "form", ["10.0.0.{}", "10.0.0.{}:5432", "10.0.0.{}(5432)", "fe80::{}", "[fe80::{}]:22"]
)
def test_an_address_that_is_not_judged_is_kept_for_the_evidence_and_a_secret_is_not(tmp_path, form):
    numbers = {user: number for number, user in enumerate(sorted({row["user"] for row in MANY}))}
    rows = extended(
        remote=lambda row, i, draw: form.format(numbers[row["user"]]) if i % 10 else f"pc-{row['user']}",
        token=lambda row, i, draw: f"secret-of-{row['user']}",
        note=lambda row, i, draw: f"request {i} from 10.0.0.1",
    )
    assert chosen(tmp_path, as_csv(rows), entity="user").fields.keep == ("remote",)
    for given in ("keep", "attributes"):
        assert chosen(tmp_path, as_csv(rows), entity="user", **{given: ()}).fields.keep == ()


@pytest.mark.parametrize("write", [as_csv, as_json_lines])
def test_ids_labels_and_parts_of_the_time_are_left_out_with_a_reason(tmp_path, write):
    rows = extended(
        line=lambda row, i, draw: i + 1,
        trace=lambda row, i, draw: f"t{draw.getrandbits(40):x}",
        is_fraud=lambda row, i, draw: int(i % 50 == 0),
        hour=lambda row, i, draw: int(row["ts"][11:13]),
        updated_at=lambda row, i, draw: row["ts"][:10],
        user_name=lambda row, i, draw: f"name{row['user']}",
        user_id=lambda row, i, draw: row["user"],
        schema=lambda row, i, draw: "v1",
        status=lambda row, i, draw: draw.choice([200, 404]),
        size=lambda row, i, draw: draw.randrange(10**9, 2 * 10**9),
        note=lambda row, i, draw: "" if i else "once",
        drop=("user",),
    )
    choices = chosen(tmp_path, write(rows))
    fields, why = choices.fields, " ".join(reason.why for reason in choices.reasons)
    assert (fields.time, fields.entity, fields.record_id) == ("ts", "user_id", "")
    assert (fields.attributes, fields.numbers) == (
        ("city", "status", "tags"),
        ("bytes", "latency_ms", "size"),
    )
    for left_out in (
        "line (a row id",
        "trace (an id",
        "is_fraud (a label",
        "hour (a time",
        "user_name (not sh",
    ):
        assert left_out in why


def test_a_scan_judges_a_category_that_varies_only_outside_its_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 200)
    unsampled = int(sample.lots(np.arange(len(MANY))).argmax())
    rows = extended(country=lambda row, i, draw: "KP" if i == unsampled else "DE", env=lambda *_: "prod")
    assert chosen(tmp_path, as_csv(rows)).constants == ("country", "env")
    found = read(tmp_path, as_csv(rows))
    assert found.fields.attributes == ("city", "tags", "country")
    assert found.reasons["--attributes"].why.endswith("differs: country; always the same: env")
    assert (found.events.texts("country").cell(unsampled), "env" in found.events.columns) == (["KP"], False)


def test_an_entity_with_an_unfamiliar_name_is_found_by_its_values(tmp_path):
    rows = extended(
        drop=("user",),
        tailnum=lambda row, i, draw: f"N{draw.randrange(100)}",
        dest=lambda row, i, draw: f"D{draw.randrange(25)}",
        flight=lambda row, i, draw: draw.randrange(100),
    )
    fields = chosen(tmp_path, as_csv(rows)).fields
    assert (fields.entity, fields.numbers) == ("tailnum", ("bytes", "latency_ms"))
    assert chosen(tmp_path, as_csv(extended(drop=("user",)))).fields.entity == ""


def drawn(prefix, count):
    return lambda row, i, draw: f"{prefix}{draw.randrange(count)}"


def test_up_to_three_entities_are_chosen_and_describe_each_other(tmp_path):
    rows = extended(
        src_ip=drawn("10.0.0.", 40),
        dst_ip=drawn("10.1.0.", 60),
        host=drawn("web", 15),
        email=lambda row, i, draw: f"{row['user']}@example.org",
    )
    fields = chosen(tmp_path, as_csv(rows)).fields
    assert fields.entities == ("email", "host", "src_ip")
    assert fields.about("host").attributes == ("city", "dst_ip", "tags", "email", "src_ip")
    rows = [row | {"customer": f"c{i % 17}"} for i, row in enumerate(rows)]
    assert chosen(tmp_path, as_csv(rows)).fields.entities == ("customer", "email", "host")
    assert "host" in chosen(tmp_path, as_csv(rows), entity="customer").fields.attributes


def test_no_constant_connection_process_or_command_line_is_an_entity(tmp_path):
    rows = extended(
        drop=("user",),
        account=lambda row, i, draw: "123456789010",
        uid=lambda row, i, draw: f"C{i // 3}",
        connection_id=drawn("c", 50),
        NewProcessId=drawn("0x", 50),
        pid=drawn("", 50),
        CommandLine=drawn("cmd /c ", 50),
        src_ip=drawn("10.0.0.", 12),
    )
    assert chosen(tmp_path, as_csv(rows)).fields.entities == ("src_ip",)
    without = [{k: v for k, v in row.items() if k not in ("src_ip", "uid")} for row in rows]
    fields = chosen(tmp_path, as_csv(without)).fields
    assert (fields.entities, fields.attributes) == ((), ("city", "CommandLine", "tags"))


def test_ports_are_categories_and_other_times_and_metadata_are_left_out(tmp_path):
    rows = extended(
        dstport=lambda row, i, draw: draw.choice([22, 443]),
        statusCode=lambda row, i, draw: draw.choice([200, 404]),
        src_port=lambda row, i, draw: draw.randrange(40_000, 40_100),
        last_seen=lambda row, i, draw: int(datetime.fromisoformat(row["ts"]).timestamp()) + 5,
        timestamp=lambda row, i, draw: row["ts"].replace("+", ".5+"),
        date_hour=lambda row, i, draw: int(row["ts"][11:13]),
        dep_time=lambda row, i, draw: 100 * draw.randrange(24) + draw.randrange(60),
        air_time=lambda row, i, draw: draw.randrange(600),
        _index=drawn("logs-", 3),
        _score=lambda row, i, draw: draw.random(),
        linecount=lambda row, i, draw: 1,
    )
    fields = chosen(tmp_path, as_json_lines(rows)).fields
    assert (fields.time, fields.attributes) == ("ts", ("city", "dstport", "statusCode", "tags"))
    assert fields.numbers == ("air_time", "bytes", "latency_ms")


def test_of_dozens_of_attributes_those_that_tell_entities_apart_are_taken(tmp_path):
    def habit(row, i, draw):
        return f"app{int(row['user']) % 4 if draw.random() < 0.8 else draw.randrange(4)}"

    rows = extended(**{f"noise{n}": drawn("v", 2 + n) for n in range(30)}, app=habit, tool=habit)
    choices = chosen(tmp_path, as_csv([row | {"app_code": row["app"].upper()} for row in rows]))
    assert {"app", "tool"} < set(choices.fields.attributes)
    assert len(choices.fields.attributes) == 6 and "app_code" not in choices.fields.attributes
    assert any("few of 35 categories" in reason.why for reason in choices.reasons)


def test_equally_good_times_stop_it_until_one_is_named(tmp_path):
    two_times = extended(
        drop=("ts",), pickup=lambda row, *_: row["ts"], dropoff=lambda row, *_: row["ts"][:10]
    )
    with pytest.raises(UsageError, match=r"'dropoff' or 'pickup'.*--time"):
        chosen(tmp_path, as_csv(two_times))


def test_an_id_merges_rows_only_if_they_share_their_time(tmp_path):
    numbered = extended(id=lambda row, i, draw: f"r{i}")
    assert chosen(tmp_path, as_csv(numbered + numbered[:5])).fields.record_id == "id"
    assert chosen(tmp_path, as_csv(extended(id=lambda row, i, draw: f"r{i % 590}"))).fields.record_id == ""


def test_what_is_given_is_kept_and_needs_no_reason(tmp_path):
    given = {"time": "ts", "entity": "", "record_id": "", "attributes": ("city",), "numbers": ()}
    choices = chosen(tmp_path, as_csv(ROWS), **given)
    assert (choices.fields.model_dump(include=set(given)), choices.reasons) == (given, [])
    assert chosen(tmp_path, as_csv(ROWS), partition_by="city").fields.attributes == ("tags",)


@pytest.mark.parametrize("given", [{"entity": "usr"}, {"numbers": ("bytes", "usr")}, {"partition_by": "usr"}])
def test_an_unknown_field_is_refused_with_those_that_exist(tmp_path, given):
    with pytest.raises(
        UsageError, match=r"no field 'usr'.*'user'\?.*ts, user, city, tags, bytes, latency_ms"
    ):
        chosen(tmp_path, as_json_lines(ROWS), **given)


def test_a_named_field_may_be_rare_or_spelled_otherwise(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 20)
    content = as_json_lines([*MANY, {**ROWS[0], "retries": 3}])
    assert chosen(tmp_path, content, numbers=("retries", "Latency MS")).fields.numbers == (
        "retries",
        "latency_ms",
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"timezone": "Mars/Olympus"}, "--timezone: 'Mars/Olympus' is not a time zone"),
        ({"time_format": "dd/mm/yyyy"}, "--time-format: 'dd/mm/yyyy' is not a time format"),
        ({"encoding": "hex"}, "--encoding: 'hex' is not an encoding"),
        ({"encoding": "utf-16"}, "not in the encoding given"),
        ({"numbers": ("bytes", "bytes")}, "named twice"),
        ({"time": "city"}, "No row has a usable time.*events:2: city is not a time"),
    ],
)
def test_a_wrong_option_is_refused_by_name(tmp_path, given, message):
    with pytest.raises(UsageError, match=message):
        chosen(tmp_path, as_csv(ROWS), **given)


def dated(rows, pattern):
    return as_csv(rows, ts=lambda text: datetime.fromisoformat(text).strftime(pattern))


def test_day_and_month_that_cannot_be_told_apart_stop_it(tmp_path):
    early = ROWS[:40]
    with pytest.raises(UsageError, match=r"events:2: ts '01/03/2024.*--time-format month-first"):
        chosen(tmp_path, dated(early, "%d/%m/%Y %T"))
    assert read(tmp_path, dated(early, "%d/%m/%Y %T"), time_format="day-first").listed == expected(early)
    assert read(tmp_path, dated(early, "%d.%m.%Y %T")).listed == expected(early)
    mixed = dated(ROWS, "%d/%m/%Y") + dated(ROWS, "%m/%d/%Y").partition("\n")[2]
    for content in (mixed, dated(ROWS, "%y/%m/%d")):
        with pytest.raises(UsageError, match="--time-format"):
            chosen(tmp_path, content)


def test_a_day_past_the_twelfth_settles_the_order_however_late_it_comes(tmp_path):
    content = dated(ROWS[:40] * 250 + ROWS, "%m/%d/%Y %T")
    given = {"time": "ts", "entity": "user", "record_id": "", "attributes": (), "numbers": ("bytes",)}
    choices = chosen(tmp_path, content, **given)
    assert [reason[:2] for reason in choices.reasons] == [
        ("--time-format", "month-first"),
        ("--timezone", "UTC"),
    ]


@pytest.mark.parametrize(
    ("separator", "mark"), [(";", "."), (";", ","), ("\t", ","), ("\t", "."), (",", ".")]
)
def test_a_mark_that_could_be_decimal_or_thousands_stops_it(tmp_path, separator, mark):
    content = as_csv(ROWS, separator, bytes=lambda n: f"{n % 2000:,}".replace(",", mark), latency_ms=round)
    with pytest.raises(UsageError, match=r"bytes '1[.,]\d\d\d'.*--decimal"):
        chosen(tmp_path, content)
    result = read(tmp_path, content, decimal="," if mark == "." else ".")
    assert result.events.numbers[:, 0].tolist() == [row["bytes"] % 2000 for row in ROWS]


@pytest.mark.parametrize(
    ("users", "minutes", "entity", "window"),
    [
        (12, 1, "user", "6h"),
        (12, 10, "user", "1d"),
        (150, 60, "user", "3mo"),
        (12, 0.1, "", "1h"),
        (40, 1 / 600, "user", "1m"),
    ],
)
@pytest.mark.parametrize("most_followed", [200_000, 2000])
def test_the_window_gives_entities_enough_records(
    tmp_path, monkeypatch, users, minutes, entity, window, most_followed
):
    monkeypatch.setattr(window_size, "MOST_FOLLOWED", most_followed)
    monkeypatch.setattr(window_size, "FEWEST_FOLLOWED", 20)
    start = datetime.fromisoformat("2024-01-01")
    rows = [{"ts": start + timedelta(minutes=minutes * i), "user": i % users, "ms": 1} for i in range(12_000)]
    given = {"time": "ts", "entity": entity, "record_id": "", "attributes": (), "numbers": ("ms",)}
    assert read(tmp_path, as_csv(rows[:5000] if minutes == 1 else rows), None, **given).window == window
