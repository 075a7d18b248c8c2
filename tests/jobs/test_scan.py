import csv
import gzip
import json
from random import Random

import pandas as pd
import pytest

import peerdrift as package
from peerdrift import story
from tests.pipeline import DRIFTER, FIELDS, OPTIONS, append, at, peerdrift, read, stream, unplaced
from tests.servers import free_port

RESULTS = ("alerts.jsonl", "entity_scores.csv", "record_scores.csv")
EVENTS = stream()


def results(out):
    return [(out / name).read_bytes() for name in RESULTS]


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")
    events = append(folder / "events.jsonl", EVENTS)
    peerdrift("scan", events, *OPTIONS, "--scores", "--out", folder / "out", fresh=True)
    return folder


def test_the_demo_finds_what_it_planted_and_none_of_its_decoys(tmp_path):
    printed = peerdrift("demo", cwd=tmp_path).stdout
    alerts = read(tmp_path / "peerdrift-demo/alerts.jsonl")

    def found(kind):
        return sorted(
            (a["entity"], int(a["window_start"][8:10]) - story.START.day) for a in alerts if a["type"] == kind
        )

    assert found("entity.drifted") == sorted((user, day) for user, (day, _) in story.DRIFTERS.items())
    assert found("record.outlier") == sorted(story.ODD_RECORDS)
    assert all(
        a["summary"] in printed and a["evidence"] for a in alerts if not a["type"].startswith("pipeline")
    )
    assert "peerdrift-demo/report.html" in printed


def test_both_detectors_report_and_every_row_is_scored_after_the_warm_up(scanned):
    alerts = read(scanned / "out/alerts.jsonl")
    assert [alert["entity"] for alert in alerts if alert["type"] == "entity.drifted"] == [DRIFTER]
    scores = table(scanned / "out/record_scores.csv")
    assert [int(row["row"]) for row in scores] == list(range(len(EVENTS)))
    assert all(row["score"] for row in scores[256:])
    assert {int(row["row"]) for row in scores if row["flagged"] == "1"} >= set(range(699, len(EVENTS), 700))


@pytest.mark.parametrize(
    ("batch_size", "workers", "on_redis"),
    [pytest.param(1, 1, False, marks=pytest.mark.slow), (64, 2, False), (64, 1, True), (4096, 2, True)],
)
def test_results_are_the_same_for_any_batch_size_workers_and_store(
    scanned, tmp_path, request, batch_size, workers, on_redis
):
    store = ["--store", request.getfixturevalue("redis_server").url] if on_redis else []
    options = ["--batch-size", batch_size, "--workers", workers, *store]
    peerdrift("scan", scanned / "events.jsonl", *OPTIONS, "--scores", "--out", tmp_path, *options)
    assert results(tmp_path) == results(scanned / "out")


def test_a_shuffled_gzipped_csv_gives_the_same_alerts(scanned, tmp_path):
    with gzip.open(tmp_path / "events.csv.gz", "wt", newline="") as file:
        writer = csv.DictWriter(file, EVENTS[0])
        writer.writeheader()
        writer.writerows(Random(0).sample(EVENTS, len(EVENTS)))
    peerdrift("scan", tmp_path / "events.csv.gz", *OPTIONS, "--out", tmp_path / "out")
    assert unplaced(read(tmp_path / "out/alerts.jsonl")) == unplaced(read(scanned / "out/alerts.jsonl"))


def test_a_frame_gives_tables_with_the_same_content(scanned):
    found = package.scan(pd.DataFrame(EVENTS), window="1h", record_id="", **FIELDS)
    assert list(found.alerts["id"]) == [alert["id"] for alert in read(scanned / "out/alerts.jsonl")]
    assert found.record_scores.equals(pd.read_csv(scanned / "out/record_scores.csv", dtype={"flagged": bool}))
    assert found.entity_scores.sort_values("score").dropna()["entity"].iloc[-1] == DRIFTER


def test_every_row_is_accounted_for_and_users_text_stays_text(tmp_path):
    events = [{**event, "id": row} for row, event in enumerate(EVENTS[:1500])]
    events[699]["user"] = "=1+1\x1b[2J"
    events[900:900] = [
        events[899],
        {**events[3], "id": "late"},
        '{"ts": "torn',
        {**events[5], "ts": at(10**5)},
    ]
    options = [*OPTIONS, "--record-id", "id", "--lateness", "1m", "--scores", "--out", tmp_path / "out"]
    printed = peerdrift("scan", append(tmp_path / "events.jsonl", events), *options).stdout

    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["rows"] == {
        "read": 1504,
        "used": 1501,
        "late": 0,
        "rejected": 2,
        "duplicate": 1,
        "skipped": 0,
    }
    rejects = {
        reject["position"].split(":")[-1]: reject["raw"] for reject in read(tmp_path / "out/rejects.jsonl")
    }
    assert rejects == {"903": events[902], "904": json.dumps(events[903])}
    assert "\x1b" not in printed
    assert "=1+1" in printed
    assert "'=1+1\x1b[2J" in {row["entity"] for row in table(tmp_path / "out/entity_scores.csv")}


def test_a_tenant_gets_the_alerts_that_it_would_get_alone(scanned, tmp_path):
    both = [{**event, "tenant": "a"} for event in EVENTS] + [
        {**e, "tenant": "b"} for e in stream(seed=1, users=45)
    ]
    options = [*OPTIONS, "--partition-by", "tenant", "--scores"]
    peerdrift(
        "scan", append(tmp_path / "both.jsonl", both), *options, "--workers", 2, "--out", tmp_path / "two"
    )
    peerdrift("scan", tmp_path / "both.jsonl", *options, "--batch-size", 50, "--out", tmp_path / "one")
    assert results(tmp_path / "one") == results(tmp_path / "two")

    def findings(out, population):
        alerts = unplaced(read(out / "alerts.jsonl"))
        for event in (event for alert in alerts for event in alert["evidence"].get("events", ())):
            event.pop("tenant", None)
        return [
            {**a, "id": "", "story": "", "population": ""} for a in alerts if a["population"] == population
        ]

    assert findings(tmp_path / "two", "a") == findings(scanned / "out", "")
    assert DRIFTER in {alert["entity"] for alert in findings(tmp_path / "two", "b")}


def test_a_false_label_spares_worse_records_and_can_be_taken_back(tmp_path):
    random = Random(0)
    events = [{**event, "bytes": round(40 * random.lognormvariate(0, 0.7))} for event in EVENTS[:3000]]
    for row, size in ((1000, 40_000), (1700, 44_000), (2400, 400_000)):
        events[row] |= {"user": "u001", "bytes": size}
    command = ["scan", append(tmp_path / "events.jsonl", events), *OPTIONS, "--only", "records"]

    def alerts():
        peerdrift(*command, "--out", tmp_path / "out")
        return {a["evidence"]["record"]["bytes"]: a["id"] for a in read(tmp_path / "out/alerts.jsonl")}

    first = alerts()
    assert list(first) == [40_000, 44_000, 400_000]
    peerdrift("label", tmp_path / "out", first[40_000], "false")
    assert list(alerts()) == [400_000]
    assert "Labelled" in peerdrift("label", tmp_path / "out", first[40_000], "true").stdout


def test_earlier_results_are_replaced_and_other_files_are_not(scanned, tmp_path):
    command = ["scan", scanned / "events.jsonl", *OPTIONS, "--only", "entities", "--out", tmp_path]
    (tmp_path / "summary.json").write_text("mine")
    assert "summary.json" in peerdrift(*command, status=2).stderr
    (tmp_path / "summary.json").rename(tmp_path / "notes.json")
    peerdrift(*command, "--scores")
    peerdrift(*command)
    assert (tmp_path / "notes.json").read_text() == "mine"
    assert not (tmp_path / "entity_scores.csv").exists()


@pytest.mark.parametrize(
    ("file", "options", "status", "message"),
    [
        ("absent.jsonl", [], 2, "absent.jsonl"),
        ("events.jsonl", ["--entity", "usr"], 2, "ts, user, tool"),
        ("events.jsonl", ["--time", "tool"], 2, "tool"),
        ("events.jsonl", ["--window", "0s"], 2, "longer than zero"),
        ("events.jsonl", ["--store", "redis://127.0.0.1:{port}"], 1, "cannot use Redis"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(scanned, tmp_path, file, options, status, message):
    options = [option.format(port=free_port()) for option in options]
    done = peerdrift("scan", scanned / file, *OPTIONS, *options, "--out", tmp_path / "out", status=status)
    assert message in done.stderr
    assert not (tmp_path / "out").exists()
