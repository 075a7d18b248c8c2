import csv
import json
from contextlib import closing

import pytest

from peerdrift.config.settings import load_settings
from peerdrift.core.windows import from_iso
from peerdrift.jobs.state_folder import StateFolder
from peerdrift.state.history import ODDEST, History
from peerdrift.state.journal import Journal
from peerdrift.state.queries.alerts import oddest_records
from peerdrift.state.queries.reader import reading
from tests.pipeline import (
    DRIFTER,
    OPTIONS,
    append,
    at,
    configure,
    facts,
    logged,
    peerdrift,
    read,
    rows_read,
    running,
    stream,
)
from tests.servers import wait_until

EVENTS = stream(hours=10, odd_every=300)
SETTINGS = {
    "source": {"follow": True},
    "window": {"idle": "1s"},
    "state": {"snapshot_seconds": 0.1, "checkpoint_interval": "1s"},
}


def feed(folder, first, last, files):
    for number, name in enumerate(files):
        append(folder / f"logs/{name}.jsonl", EVENTS[first + number : last : len(files)])


def within(lines, start, end):
    return [line for line in lines.splitlines() if at(start) <= json.loads(line)["window_start"] < at(end)]


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A run that is still going, and has had an idle partition, stragglers, labels, a silence and a crash."""
    folder = tmp_path_factory.mktemp("live")
    config, state = configure(folder, **SETTINGS), folder / "state"
    feed(folder, 0, 1800, "ab")
    with running(config, status=-9) as process:
        wait_until(lambda: rows_read(state) > 1750 and len(read(folder / "alerts.jsonl")) > 2)
        wait_until(lambda: any(state.glob("checkpoints/*.sqlite3")))
        first, second, *_ = read(folder / "alerts.jsonl")
        peerdrift("label", state, first["id"], "true")
        peerdrift("silence", state, "--entity", DRIFTER, "--until", at(100))
        feed(folder, 1800, 4000, "a")
        wait_until(lambda: rows_read(state) > 3950)
        process.kill()
        process.wait()
    peerdrift("label", state, second["id"], "false")
    append(folder / "logs/b.jsonl", EVENTS[1900:1905])
    feed(folder, 4000, len(EVENTS), "ab")
    with running(config):
        wait_until(lambda: rows_read(state) > len(EVENTS) - 50)
        assert facts(state)["rows"]["late"] == 0
        yield folder


def test_a_silenced_alert_is_stored_and_not_sent(live):
    stored = [json.loads(line) for line in logged(live / "state").splitlines()]
    assert [alert["entity"] for alert in stored if alert["type"] == "entity.drifted"] == [DRIFTER]
    assert DRIFTER not in {alert["entity"] for alert in read(live / "alerts.jsonl") if alert["time"] > at(4)}


@pytest.mark.parametrize(("start", "end", "workers"), [(0, 9, 1), (5, 8, 2)])
def test_a_replay_gives_the_live_runs_alerts_and_changes_nothing(live, tmp_path, start, end, workers):
    before = logged(live / "state"), (live / "alerts.jsonl").read_bytes()
    span = ["--from", at(start), "--to", at(end)]
    peerdrift("replay", live / "peerdrift.toml", *span, "--out", tmp_path, "--workers", workers)
    assert (tmp_path / "alerts.jsonl").read_bytes().splitlines() == within(before[0], start, end) != []
    assert (logged(live / "state"), (live / "alerts.jsonl").read_bytes()) == before
    if start:
        assert (
            json.loads((tmp_path / "summary.json").read_text())["rows"]["read"] < end * 600
        )  # from a checkpoint


def test_a_comparison_shows_what_other_settings_lose_and_the_precision_of_both(live, tmp_path):
    other = configure(live, "other.toml", **SETTINGS, fields={"numbers": ["millis"]})
    span = ["--from", at(0), "--to", at(7)]
    done = peerdrift("replay", live / "peerdrift.toml", *span, "--out", tmp_path, "--compare", other)
    comparison = json.loads((tmp_path / "comparison.json").read_text())
    assert {alert["type"] for alert in comparison["lost"]} == {"record.outlier", "entity.unusual"}
    assert comparison["kept"] >= 1
    assert comparison["precision"] == {"this": {"true": 1, "false": 1}, "other": {"true": 0, "false": 0}}
    assert "with these settings: 50% (1 true of 2)" in done.stdout
    assert comparison["other_learned_anew"] and "without the run's labels and silences" in done.stderr


def test_a_record_that_alerts_with_either_set_of_fields_is_kept_with_its_label(live, tmp_path):
    other = configure(live, "fewer.toml", **SETTINGS, fields={"numbers": ["bytes"]})
    span = ["--from", at(0), "--to", at(2)]
    peerdrift("replay", live / "peerdrift.toml", *span, "--out", tmp_path, "--compare", other)
    comparison = json.loads((tmp_path / "comparison.json").read_text())
    assert (comparison["gained"], comparison["lost"]) == ([], [])
    assert comparison["precision"]["other"] == {"true": 1, "false": 1}


def test_a_replay_of_the_first_live_window_knows_what_the_warm_up_taught(tmp_path):
    history, config = append(tmp_path / "history.jsonl", EVENTS[:3100]), configure(tmp_path)
    append(tmp_path / "logs/a.jsonl", EVENTS[3100:4300])
    peerdrift("run", config, "--warm-from", history)
    done = peerdrift("replay", config, "--from", at(0), "--to", at(7), "--out", tmp_path / "out")
    assert "only what came later is replayed" in done.stderr
    assert "no events" not in done.stderr
    replayed = (tmp_path / "out/alerts.jsonl").read_bytes()
    assert replayed.splitlines() == within((tmp_path / "alerts.jsonl").read_bytes(), 0, 7)
    assert f"{DRIFTER} left".encode() in replayed
    done = peerdrift("replay", config, "--from", at(0), "--to", at(4), "--out", tmp_path / "out", status=2)
    assert "Scan that file" in done.stderr


def test_events_that_are_gone_are_named(tmp_path):
    config = configure(tmp_path)
    append(tmp_path / "logs/old.jsonl", EVENTS[:700])
    append(tmp_path / "logs/new.jsonl", EVENTS[700:1400])
    peerdrift("run", config)
    (tmp_path / "logs/old.jsonl").unlink()
    done = peerdrift("replay", config, "--from", at(0), "--to", at(2), "--out", tmp_path / "out", status=2)
    assert "old.jsonl" in done.stderr
    assert "gone" in done.stderr


def test_the_oddest_records_are_those_of_the_windows_that_retention_has_kept(tmp_path):
    events = stream(hours=7, odd_every=10**6)
    for event in events[700:1100:20]:
        event["bytes"] *= 1000
    peerdrift(
        "scan", append(tmp_path / "logs/a.jsonl", events), *OPTIONS, "--scores", "--out", tmp_path / "out"
    )
    with (tmp_path / "out/record_scores.csv").open() as file:
        kept = [float(row["score"]) for row in list(csv.DictReader(file))[1800:]]

    window = {"idle": "1s", "lateness": "0s"}
    state = {"retention": "3h", "snapshot_seconds": 0.1}
    with running(configure(tmp_path, source={"follow": True}, window=window, state=state)):
        wait_until(lambda: rows_read(tmp_path / "state") == len(events))
        with closing(History(tmp_path / "state/history.db")) as history:
            wait_until(lambda: history.first_window() == at(3))
        with reading(tmp_path / "state") as db:
            listed = [record["score"] for record in oddest_records(db)]
    assert listed == pytest.approx(sorted(kept, reverse=True)[:ODDEST], rel=1e-3)


def test_retention_drops_old_windows_and_keeps_the_recent(tmp_path):
    append(tmp_path / "logs/a.jsonl", EVENTS)
    config = configure(tmp_path, source={"follow": True}, state={"retention": "3h", "snapshot_seconds": 0.1})
    with running(config):
        wait_until(lambda: rows_read(tmp_path / "state") > len(EVENTS) - 50)
        with closing(History(tmp_path / "state/history.db")) as history:
            wait_until(lambda: history.first_window() == "2026-01-05T06:00:00Z")
        wait_until(lambda: not within(logged(tmp_path / "state"), 0, 6))
    assert within(logged(tmp_path / "state"), 6, 10)
    assert within((tmp_path / "alerts.jsonl").read_bytes(), 0, 6)


def test_retention_trims_the_journal_and_what_is_retained_still_replays_exactly(tmp_path):
    state = {"retention": "3h", "snapshot_seconds": 0.1, "checkpoint_interval": "1s"}
    config = configure(tmp_path, source={"follow": True}, window={"idle": "1s"}, state=state)
    folder = StateFolder(load_settings(config))
    with running(config):
        for first, last in ((0, 1300), (1300, 2500), (2500, len(EVENTS))):
            feed(tmp_path, first, last, "a")
            wait_until(lambda: rows_read(folder.path) > last - 50)  # noqa: B023
            wait_until(lambda: folder.checkpoints.clocks()[-1:] > [from_iso(at(last // 600 - 1))])  # noqa: B023
        with closing(Journal(folder.history)) as journal:
            wait_until(lambda: not journal.is_whole())
    peerdrift("replay", config, "--from", at(6), "--to", at(9), "--out", tmp_path / "out")
    assert (
        (tmp_path / "out/alerts.jsonl").read_bytes().splitlines() == within(logged(folder.path), 6, 9) != []
    )
    done = peerdrift("replay", config, "--from", at(0), "--to", at(1), "--out", tmp_path / "earlier")
    assert "learns anew" in done.stderr


@pytest.mark.slow
def test_a_wrong_clock_leaves_no_verdict_and_a_straggler_is_replayed_with_its_own_window(tmp_path):
    wrong = [event | {"ts": at(20.5 + row / 600), "tool": "other"} for row, event in enumerate(EVENTS[:200])]
    straggler = EVENTS[900] | {"millis": 9000}
    append(tmp_path / "logs/a.jsonl", [*EVENTS[:1800], *wrong, *EVENTS[1800:5000], straggler, *EVENTS[5000:]])
    append(tmp_path / "calm/logs/a.jsonl", EVENTS)
    verdicts = []
    for folder in (tmp_path, tmp_path / "calm"):
        peerdrift("run", configure(folder))
        with History(folder / "state/history.db") as history:
            verdicts.append([row[:4] for row in history.entity_scores()])
    assert verdicts[0] == verdicts[1] != []

    peerdrift(
        "replay", tmp_path / "peerdrift.toml", "--from", at(1), "--to", at(2), "--out", tmp_path / "out"
    )
    replayed = (tmp_path / "out/alerts.jsonl").read_bytes().splitlines()
    assert replayed == within(logged(tmp_path / "state"), 1, 2)
    assert json.loads(replayed[-1])["time"] == straggler["ts"]
