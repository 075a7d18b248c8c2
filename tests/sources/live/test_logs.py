"""Every format gives the same events to a scan and to each live source."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from peerdrift.cli.init import init
from peerdrift.config.fields import Fields
from peerdrift.config.settings import load_settings
from peerdrift.core.events import Events
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.live import stdin_spool
from tests.servers import wait_until
from tests.sources.live.reading import append
from tests.sources.logs.writers import (
    EVENTS,
    EXPECTED,
    LOGS,
    each,
    epoch,
    in_cri,
    in_docker,
    iso,
    options_for,
    otlp,
    text_of,
    values_of,
)
from tests.sources.samples import drain, listed, read, save


def decoder_for(kind, **keys):
    return Decoder(Fields(**options_for(kind) | keys))


@pytest.mark.parametrize("kind", LOGS)
def test_a_scan_tells_the_format_and_the_time_from_the_content(tmp_path, kind):
    name, lines, _ = LOGS[kind]
    options = options_for(kind)
    time = options.pop("time")
    result = read(tmp_path, text_of(lines), **options)
    assert (result.reasons["--format"].value, result.fields.time) == (name, time)
    assert (values_of(result.events), result.rows) == (EXPECTED, len(EVENTS))
    forced = "cef" if "cef" in kind else name
    assert values_of(read(tmp_path, text_of(lines), format=forced, **options).events) == EXPECTED


@pytest.mark.parametrize("wrap", [in_docker, in_cri])
@pytest.mark.parametrize("kind", LOGS)
def test_a_container_may_wrap_any_format_and_cut_its_lines(tmp_path, kind, wrap):
    lines = []
    for line in LOGS[kind][1]:
        is_cut = len(line) > 60 and not line.startswith("#")
        lines += [wrap(line[:9], True), wrap(line[9:30], True), wrap(line[30:])] if is_cut else [wrap(line)]
    result = read(tmp_path, text_of(lines), **options_for(kind) | {"time": "time"})
    assert [row[1:] for row in values_of(result.events)] == [row[1:] for row in EXPECTED]
    assert result.rows == len(EVENTS)


@pytest.mark.parametrize("wrap", [in_docker, in_cri])
def test_the_pieces_of_two_streams_are_kept_apart(tmp_path, wrap):
    lines = [
        wrap("a", True),
        wrap("x", True, "stderr"),
        wrap("b"),
        wrap("y", False, "stderr"),
        wrap("c", True),
    ]
    result = read(tmp_path, text_of(lines), entity="message", attributes=("stream",))
    assert [row[3:5] for row in result.listed] == [
        (["ab"], ["stdout"]),
        (["xy"], ["stderr"]),
        (["c"], ["stdout"]),
    ]


@pytest.mark.parametrize("kind", LOGS)
def test_a_run_resumes_anywhere_in_a_file(logs, follow, kind):
    data, events, positions = text_of(LOGS[kind][1]).encode(), [], None
    for start in range(0, len(data), 997):
        append(logs / "app.log", data[start : start + 997])
        for _ in range(8):
            reader = follow(positions=positions, decoder=decoder_for(kind))
            reader.limit = 11
            reader.turn()
            events, positions = events + reader.events, reader.stop()
    assert values_of(Events.concat(events)) == EXPECTED


@pytest.mark.parametrize("kind", LOGS)
def test_standard_input_resumes_after_its_top_was_trimmed(pipe, monkeypatch, kind):
    monkeypatch.setattr(stdin_spool, "SEGMENT_BYTES", 100)
    first, writer = pipe(decoder=decoder_for(kind))
    first.limit = 60
    for line in LOGS[kind][1]:
        writer.write(f"{line}\n".encode())
        first.source.caught_up("stdin-1")
    first.turn()
    first.source.acknowledge(snapshot := first.positions())
    second, writer = pipe(snapshot, decoder=decoder_for(kind))
    writer.close()
    second.finish()
    assert len(first.numbers) > 10 and len(second.numbers) > 10
    assert values_of(Events.concat(first.events + second.events)) == EXPECTED


@pytest.mark.parametrize("kind", ["rfc 3164", "journald", "otlp", "vpc, custom", "access"])
def test_kafka_messages_may_be_lines_of_a_log(kafka, topic, consume, kind):
    lines, header = LOGS[kind][1], ""
    if kind == "vpc, custom":
        _, *lines = lines
        header = "${bytes} ${srcaddr} ${start}"
    kafka.produce(topic, [line.encode() for line in lines], partition=0)
    first = consume(decoder=decoder_for(kind, header=header))
    first.limit = 31
    wait_until(lambda: first.read(f"{topic}/0"))
    second = consume(first.stop(), decoder=decoder_for(kind, header=header), follow=False)
    second.limit = 10
    second.finish()
    assert values_of(Events.concat(first.events + second.events)) == EXPECTED


def test_a_run_reads_a_mixed_log_by_the_settings_of_init_as_a_scan_does(tmp_path, logs, follow):
    lines = ["starting", *LOGS["access"][1][:60], *LOGS["rsyslog"][1][60:]]
    path = save(logs, text_of(lines), "app.log")
    init(str(path), out=tmp_path / "p.toml", entity="client_ip")
    fields = load_settings(tmp_path / "p.toml").fields
    events = Events.concat([chunk.events for chunk in drain(follow(decoder=Decoder(fields)).source)])
    assert events.time.tolist() == [time for time, *_ in EXPECTED]
    assert listed(events) == read(tmp_path, [path], entity="client_ip", attributes=fields.attributes).listed


@pytest.mark.parametrize("indent", [None, 2])
def test_one_otlp_request_may_be_the_whole_file(tmp_path, indent):
    result = read(tmp_path, json.dumps(otlp(EVENTS), indent=indent), **options_for("otlp"))
    assert values_of(result.events) == EXPECTED


def test_a_forced_format_rejects_the_lines_of_another(tmp_path):
    lines = [*LOGS["access"][1], LOGS["logfmt"][1][0]]
    [reject] = read(tmp_path, text_of(lines), format="nginx", **options_for("access")).rejects
    assert (reject.reason, reject.raw) == ("not a line of the format access", lines[-1])


def test_a_table_whose_title_and_cells_look_like_a_log_is_a_table(tmp_path):
    rows = each(lambda t, ip, n: f'{iso(t)},{ip},{n},"first\n{t:%b %e %T} web shop: second"')[:3]
    rows += each(lambda t, ip, n: f"{iso(t)},{ip},{n},")[3:]
    text = text_of(["made=2024-01-31 by=ann", "ts,ip,n,note", *rows])
    assert values_of(read(tmp_path, text, **options_for("logfmt")).events) == EXPECTED


def test_with_a_separator_the_lines_of_a_log_are_a_table(tmp_path):
    result = read(tmp_path, text_of(LOGS["vpc"][1]), separator=" ", time="column11", entity="column4")
    assert [row[:2] for row in values_of(result.events)] == [row[:2] for row in EXPECTED]


PATTERN = r"^\[(?<ts>[^\]]+)\] (GET|PUT) (?P<ip>\S+)( took (?P<n>\S+))?"


@pytest.mark.parametrize("wrap", [str, in_docker])
def test_a_pattern_reads_any_other_line(tmp_path, logs, follow, wrap):
    lines = [*map(wrap, each(lambda t, ip, n: f"[{t:%F %T}] GET {ip} took {n}s é")), "\udcff"]
    path = save(logs, text_of(lines).encode(errors="surrogateescape"), "app.log")
    result = read(tmp_path, [path], pattern=PATTERN, encoding="utf-8", **options_for("logfmt"))
    reader = follow(decoder=Decoder(result.fields), follow=False)
    reader.finish()
    assert values_of(result.events) == values_of(Events.concat(reader.events)) == EXPECTED
    assert [reject.reason for reject in result.rejects] == ["the line does not match the pattern"]


def test_a_pattern_that_would_backtrack_for_ever_does_not(tmp_path):
    lines = [*each(lambda t, ip, n: f"{iso(t)} aa"), f"{iso(EVENTS[0][0])} {'a' * 5000}!"]
    assert len(read(tmp_path, text_of(lines), pattern=r"^(?P<ts>\S+) (?P<word>(a+)+)$").rejects) == 1


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"pattern": r"(?P<ts>\S+"}, "--pattern: missing \\)"),
        ({"pattern": r"(?P<ts>\S+)(?= )"}, "no lookarounds"),
        ({"pattern": r"(\S+)"}, "a name of its own"),
        ({"pattern": r"(?P<a>.)", "format": "cef"}, "cannot be combined"),
        ({"format": "xml"}, "is not a format: write one of jsonl"),
        ({"header": "ts,user"}, "--header names no columns"),
        ({"year": "17"}, "is not a year"),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, options, problem):
    with pytest.raises(UsageError, match=problem):
        read(tmp_path, text_of(LOGS["access"][1]), **options)


def dated(path, *day):
    os.utime(path, (0, epoch(datetime(*day, tzinfo=UTC))))
    return path


YEARS = [datetime(2021, 11, 20, tzinfo=UTC) + timedelta(days=9 * n) for n in range(90)]
YEARLESS = {
    "syslog": text_of(f"{time:%b %e %T} web shop: ip=a n=1" for time in YEARS),
    "json": text_of(json.dumps({"time": f"{time:%b %e %T}", "ip": "a", "n": 1}) for time in YEARS),
}


@pytest.mark.parametrize("kind", YEARLESS)
def test_a_log_with_no_year_ends_before_its_date_and_goes_on_over_each_new_year(tmp_path, logs, follow, kind):
    path = dated(save(logs, YEARLESS[kind], "app.log"), 2024, 3, 1)
    result = read(tmp_path, [path], entity="ip", numbers=("n",))
    assert result.events.time.tolist() == [epoch(time) * 10**6 for time in YEARS]
    assert result.fields.year == result.reasons["--year"].value == "2021-11"
    dated(path, 2021, 11, 21)  # as a run finds it that is there from the start
    result.fields = result.fields.changed(year="")
    first = follow(decoder=Decoder(result.fields), follow=False)
    start = first.positions()
    first.finish()
    dated(path, 2030, 1, 1)
    replay = follow(positions=start, replaying=True, decoder=Decoder(result.fields))
    replay.limit = 7
    replay.finish()
    for reader in (first, replay):
        assert values_of(Events.concat(reader.events)) == values_of(result.events)


def test_the_year_of_the_settings_moves_on_with_a_run(logs, follow):
    lines = YEARLESS["syslog"].splitlines()
    reader = follow("*.log", decoder=Decoder(Fields(time="time", entity="ip", numbers=("n",), year=2021)))
    for start in range(0, len(lines), 30):
        save(logs, text_of(lines[start : start + 30]), f"{start}.log")
        reader.rows(start + 30)
    assert Events.concat(reader.events).time.tolist() == [epoch(time) * 10**6 for time in YEARS]


@pytest.mark.parametrize("stray", ["Jan", "Apr", "Jun", "Jul", "Aug", "Dec"])
@pytest.mark.parametrize("month", ["Jan", "Jun", "Jul", "Dec"])
def test_a_stray_stamp_moves_no_other_row_to_another_year(tmp_path, month, stray):
    text = text_of(f"{each} 15 10:00:00 web shop: ready" for each in (month, stray, month))
    first, _, last = read(tmp_path, text, year="2020").events.time.tolist()
    assert first == last == epoch(datetime.strptime(f"2020 {month} 15 10+0000", "%Y %b %d %H%z")) * 10**6


@pytest.mark.parametrize("copied", range(1, 13))
def test_rotated_logs_stay_together_whenever_they_were_copied(tmp_path, copied):
    lines = LOGS["rfc 3164"][1]
    paths = [save(tmp_path, text_of(part), name) for part, name in ((lines[48:], "a"), (lines[:48], "a.1"))]
    times = read(tmp_path, [dated(path, 2025, copied, 9) for path in paths], entity="ip").events.time
    assert times.max() - times.min() == EXPECTED[-1][0] - EXPECTED[0][0]
    document = json.dumps([{"time": line[:15], "n": 1} for line in lines])
    times = read(tmp_path, [dated(save(tmp_path, document), 2025, copied, 9)]).events.time
    assert times[-1] - times[0] == EXPECTED[-1][0] - EXPECTED[0][0]
