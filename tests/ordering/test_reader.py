import time
from contextlib import closing
from random import Random

import numpy as np
import pytest

from peerdrift.config.runtime import WindowSettings
from peerdrift.core.alerts import Alert
from peerdrift.core.feedback import Silence
from peerdrift.core.windows import SECOND, Window, Windows
from peerdrift.errors import UsageError
from peerdrift.ordering.journalled_reader import JournalledReader, ReadMode
from peerdrift.ordering.marks import Close, Look, Pause, Recalled
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.state.codec import decode, encode
from peerdrift.state.database import connect
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.journal import Decision, Journal
from peerdrift.state.migrations.ordering import upgrade_sequencer
from tests.ordering.rows import HOUR, NOW, YEAR, Lists, causes, chunk, missed, spelled, verdicts

LIVE, REPLAY = ReadMode(follow=True), ReadMode(replaying=True)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Starts a reader, and gives a function that polls it while some seconds of a made-up clock pass."""
    clock = [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "time_ns", lambda: int((NOW + clock[0] - 1000) * 1e9))
    monkeypatch.setattr(time, "monotonic_ns", lambda: int(clock[0] * 1e9))

    def start(source, mode=LIVE, limit=3, saved=None):
        settings = WindowSettings(size="1m", lateness="5s", silence="2m")
        sequencer = Sequencer(Windows("1m"), settings.lateness, 4096)
        reader = JournalledReader(source, sequencer, tmp_path / "history.db", settings, mode)
        if saved:
            sequencer.restore(decode(saved)["sequencer"])
            reader.restore(decode(saved)["reader"])

        def wait(seconds):
            marks = []
            for _ in range(int(seconds * 8)):
                clock[0] += 1 / 8
                marks += [] if reader.finished else reader.poll(limit)
            return marks

        wait.reader, wait.sequencer = reader, sequencer
        wait.save = lambda: encode({"sequencer": sequencer.state(), "reader": reader.state()})
        return wait

    return start


def test_an_empty_partition_holds_the_windows_back_only_until_it_is_idle(run):
    wait = run(Lists({"a": list(range(0, 200, 10)), "b": []}))
    assert spelled(wait(9)) == []
    assert sum(isinstance(mark, Close) for mark in wait(4)) == 3


def test_in_a_silence_the_last_rows_are_scored_and_the_window_stays_open(run):
    assert spelled(run(Lists({"a": [1, 2, 3]}))(30)) == ["a0", "a1", "a2", Pause()]


def test_in_a_longer_silence_the_last_rows_get_one_look(run):
    marks = run(Lists({"a": [1, 2, 3]}))(200)
    assert [type(mark) for mark in marks if isinstance(mark, Look | Close)] == [Look]


def test_an_outage_is_no_silence_and_makes_no_row_late(run):
    source = Lists({"a": list(range(50)), "b": [0, 1, 2]})
    wait = run(source)
    wait(5)
    source.is_down = True
    marks = wait(60)
    source.rows["b"] += [3, 4, 5]
    source.is_down = False
    marks += wait(60)
    assert missed(marks) == []
    assert "b5" in spelled(marks)


def test_the_first_partition_to_speak_after_a_silence_does_not_make_the_others_late(run):
    source = Lists({"a": [1], "b": [1]})
    wait = run(source)
    wait(30)
    source.rows["a"] += range(100, 130)
    marks = wait(5)
    source.rows["b"] += [50]
    assert missed(marks + wait(30)) == []


def test_a_backlog_of_old_files_does_not_wait_for_each(run):
    source = Lists({f"file{n}-": list(range(20 * n, 20 * n + 20)) for n in range(8)})
    source.is_old = True
    assert "file7-0" in spelled(run(source, limit=10)(9))


def test_a_silent_source_is_told_of_once_for_each_silence(run):
    source = Lists({"a": [1, 2, 3]})
    wait = run(source)
    assert [mark.type for mark in wait(400) if isinstance(mark, Alert)] == ["pipeline.source_silent"]
    source.rows["a"].append(4)
    assert sum(isinstance(mark, Alert) for mark in wait(150)) == 1


def test_a_replay_repeats_what_idleness_and_feedback_did_to_the_live_run(run, tmp_path):
    source = Lists({"a": list(range(0, 100, 3)), "b": [0, 1, 2]})
    wait = run(source)
    live = wait(15)
    FeedbackLog(tmp_path / "history.db").add(Silence(until=1, entity="a1"))
    source.rows["b"] += [3, 4, 200, 201, 202, 203]
    source.rows["a"] += range(100, 250, 3)
    live += wait(200)
    assert missed(live) == ["b3", "b4"]

    replayed = run(Lists(source.rows, follow=False), REPLAY, limit=1000)(10)
    assert spelled(replayed) == [*spelled(live), Pause()]
    assert missed(replayed) == missed(live)


def test_after_a_crash_feedback_waits_for_the_rows_whose_alerts_are_out(run, tmp_path):
    rows = {"a": list(range(50))}
    wait = run(Lists(rows))
    before = spelled(wait(5))
    Journal(tmp_path / "history.db").reach(*wait.reader.reached())
    FeedbackLog(tmp_path / "history.db").add(silence := Silence(until=1))
    assert spelled(run(Lists(rows))(5)) == [*before, silence]


def test_a_restart_recalls_the_feedback_that_its_snapshot_had_taken_up(run, tmp_path):
    log, source = FeedbackLog(tmp_path / "history.db"), Lists({"a": [1]})
    log.add(earlier := Silence(until=1))
    wait = run(source)
    wait(1)
    log.add(later := Silence(until=2))
    assert run(source, saved=wait.save())(1) == [Recalled(earlier), later]


def test_a_replay_says_which_journalled_rows_are_gone(run):
    run(Lists({"a": list(range(50))}))(30)
    with pytest.raises(UsageError, match="last 20 rows that the live run read from a are gone"):
        run(Lists({"a": list(range(30))}, follow=False), REPLAY)(30)


def test_rows_read_between_the_last_alert_and_a_stop_are_journalled_too(run, tmp_path):
    source = Lists({"a": list(range(20)), "b": []})
    wait = run(source)
    wait(12)
    Journal(tmp_path / "history.db").reach(*wait.reader.reached())
    source.rows["a"] += range(20, 30)
    wait(2)
    resumed = run(source, saved=wait.save())
    resumed(30)
    source.rows["b"] += range(100, 110)
    resumed(30)

    replayed = run(Lists(source.rows, follow=False), REPLAY, limit=1000)(10)
    assert missed(replayed) == []
    assert "a29" in spelled(replayed)


def test_stamps_from_the_future_before_a_silence_close_no_window(run):
    source = Lists({"a": list(range(NOW - 100, NOW))})
    wait = run(source, limit=100)
    marks = wait(5)
    source.rows["a"] += [NOW + 2 * HOUR] * 3
    source.rows["new"], source.done["new"] = [NOW + 10 * YEAR] * 3, 0
    marks += wait(40)
    assert NOW not in verdicts(marks)
    source.rows["a"] += range(NOW, NOW + 70)
    marks += wait(60)
    assert (verdicts(marks)[NOW], missed(marks)) == (60, [])
    assert causes(marks) == {f"new{row}": "time in the future" for row in range(3)}


@pytest.mark.parametrize("ahead", [2 * HOUR, 10 * YEAR])
def test_a_partition_that_is_in_the_future_from_the_start_does_not_take_the_stream_there(run, ahead):
    wait = run(Lists({"a": list(range(NOW - 100, NOW)), "b": [NOW + ahead] * 500}), limit=100)
    assert NOW - 120 in verdicts(wait(60))
    assert wait.sequencer.clock <= (NOW + 60) * SECOND


@pytest.mark.parametrize(
    ("wrong", "start"),
    [([NOW + 10 * YEAR] * 200, NOW - 300), ([YEAR + 5 * HOUR] * 3, YEAR)],
    ids=["ahead of the wall clock", "ahead of the rows that follow"],
)
def test_a_watermark_that_has_run_ahead_comes_back_and_a_replay_follows_it(run, wrong, start):
    source = Lists({"a": list(wrong)})
    wait = run(source, limit=100)
    live = wait(30)
    assert wait.sequencer.clock >= (wrong[0] - 5) * SECOND
    source.rows["a"] += range(start, start + 250)
    live += run(source, limit=100, saved=wait.save())(30)
    assert [verdicts(live)[start + 60 * minute] for minute in range(4)] == [60] * 4

    until_then = ReadMode(replaying=True, until=(start + 200) * SECOND)
    assert verdicts(run(Lists(source.rows, follow=False), until_then)(60))[start + 120] == 60


@pytest.mark.parametrize("limit", [1, 7, 75, 203, 4096])
@pytest.mark.parametrize("wrong", [NOW + 10 * YEAR, YEAR + 5 * HOUR], ids=["future", "skipped windows"])
def test_where_the_watermark_goes_back_does_not_depend_on_the_size_of_the_reads(run, wrong, limit):
    rows = {"a": [*[wrong] * 200, None, *range(YEAR, YEAR + 250)]}
    marks = run(Lists(rows, follow=False), ReadMode(), limit=limit)(80)
    assert [verdicts(marks)[YEAR + 60 * minute] for minute in range(4)] == [60] * 4
    assert set(missed(marks)) <= {f"a{row}" for row in range(200)}
    assert causes(marks) == {"a200": "broken"}


@pytest.mark.parametrize(
    ("wrong", "start"),
    [([YEAR + 300] * 200 + [YEAR + HOUR] * 200, YEAR), (range(NOW + HOUR, NOW + HOUR + 200), NOW - 60)],
)
def test_a_window_that_wrong_stamps_have_opened_gets_one_verdict_on_its_own_rows(run, wrong, start):
    right = range(max(start, wrong[0] + 60 if start == YEAR else 0), wrong[-1] + 200)
    source = Lists({"a": list(wrong)})
    wait = run(source, limit=1000)
    marks = wait(30)
    source.rows["a"] += right[:500]
    marks += wait(HOUR)
    source.rows["a"] += right[500:]
    marks += wait(300)
    assert {verdicts(marks)[minute] for minute in right[:-140:60]} == {60}


def test_the_watermark_does_not_go_back_behind_a_verdict_of_the_past(run, monkeypatch):
    source = Lists({"a": list(range(NOW - HOUR, NOW + HOUR))})
    wait = run(source, limit=1000)
    with monkeypatch.context() as fast_clock:
        fast_clock.setattr(time, "time_ns", lambda: (NOW + HOUR) * 10**9)
        marks = wait(5)
    assert NOW + 600 in verdicts(marks)
    source.rows["a"] += [*range(NOW - HOUR, NOW - HOUR + 100), *range(NOW, NOW + 70)]
    marks += wait(70)
    assert verdicts(marks) == dict.fromkeys(range(NOW - HOUR, NOW + 1, 60), 60)


def test_a_replay_learns_from_the_journal_how_far_to_read_for_the_stragglers_of_its_range(run, tmp_path):
    run(Lists({"a": [*range(1000), 70, *range(1000, 1500), 71, 130, *range(1500, 2000)]}), limit=100)(10)
    with Journal(tmp_path / "history.db") as journal:
        spans = [Window(start * SECOND, end * SECOND) for start, end in ((0, 60), (0, 120), (180, 1800))]
        assert [journal.complete_at(span) // SECOND for span in spans] == [60, 1500, 1800]


def test_a_partition_that_is_gone_is_forgotten_once_its_rows_have_left(run):
    source = Lists({"a": list(range(100)), "b": list(range(200))})
    source.ended = lambda name: name == "b" and source.done["b"] == 200
    source.partitions = lambda: [name for name in "ab" if not source.ended(name)]
    wait = run(source, limit=100)
    live = wait(200)
    assert (list(wait.sequencer.partitions), missed(live), wait.sequencer.waiting) == (["a"], [], 0)
    replayed = spelled(run(Lists(source.rows, follow=False), REPLAY)(60))
    assert replayed[: len(spelled(live))] == spelled(live)


def test_a_released_state_whose_clock_is_in_the_future_recovers_and_keeps_its_waiting_row(run):
    future = (NOW + 10 * YEAR) * SECOND
    doubtful = chunk("doubted", [NOW - 299]).events.state()
    clock = {"stamps": [future] * 3, "doubtful": doubtful, "origins": [["a", "raw"]]}
    sequencer = {
        "partitions": {"a": [0, clock, {"counts": [0, 0, -2]}]},
        "awake": ["a"],
        "stamps": [future, NOW * SECOND],
        "outcomes": {},
        "notices": [],
        "held": {},
        "cutter": {"ordinal": 9, "windows": [Windows("1m").around(future), None]},
        "repeats": {"sets": [np.empty(0, np.uint64)] * 2},
    }
    reader = {"positions": {}, "counts": [0, 0, False], "moved": []}
    saved = encode(upgrade_sequencer({"sequencer": sequencer, "reader": reader}))
    marks = run(Lists({"a": list(range(NOW - 300, NOW))}), limit=100, saved=saved)(30)
    assert [verdicts(marks)[NOW - 60 * minutes] for minutes in (4, 3, 2)] == [60] * 3
    assert "doubted0" in spelled(marks)


def test_a_released_journal_is_still_read(tmp_path):
    with (
        closing(Journal(tmp_path / "history.db")) as journal,
        closing(connect(tmp_path / "history.db")) as db,
    ):
        with db:
            db.execute("insert into journal values (0, ?)", ('{"confirm": ["a"], "counts": {"a": 3}}',))
        assert journal.get(0) == Decision(counts={"a": 3})


def test_a_backlog_does_not_reopen_windows_that_have_had_their_verdicts(run):
    source = Lists({"a": list(range(2 * HOUR))})
    wait = run(source, limit=1000)
    wait(30)
    source.rows["a"] += range(600)
    marks = wait(30)
    assert (len(missed(marks)), verdicts(marks)) == (600, {})


def test_a_second_run_scores_older_rows_and_no_row_is_left_waiting_for_a_wrong_stamp(run):
    source = Lists({"a": [*range(NOW - 200, NOW - 10), *[NOW + 2 * HOUR] * 3]}, follow=False)
    wait = run(source, ReadMode(), limit=100)
    assert missed(wait(5)) == ["a190", "a191", "a192"]
    source.rows["a"] += [NOW - 100, NOW - 50, *range(NOW - 10, NOW + 20)]
    marks = run(source, ReadMode(), saved=wait.save())(5)
    assert (missed(marks), verdicts(marks)) == (["a193"], {NOW - 60: 11})


@pytest.mark.parametrize("seed", range(30))
def test_any_stops_and_crashes_keep_what_was_told_and_replay_alike(run, tmp_path, seed):
    random, rows, now = Random(seed), {"a": [], "b": [], "c": []}, [YEAR, NOW - 100][seed % 2]
    wait, saved = run(Lists(rows)), None
    marks, stored, told = [], [], []
    for _ in range(40):
        for _ in range(random.choice([0, 0, 3, 20])):
            now += random.randrange(4)
            error = random.choice([0] * 20 + [-3, -30, -HOUR, 2 * HOUR, YEAR])
            rows[random.choice("aaaabbc")] += [now + error] * random.choice([1, 1, 1, 1, 3, 9])
        marks += wait(random.choice([0.125, 0.5, 3, 12]))
        if random.random() < 0.3 and len(spelled(marks)) > len(told):  # an alert goes out
            assert spelled(marks)[: len(told)] == told
            told = spelled(marks)
            with closing(Journal(tmp_path / "history.db")) as journal:
                journal.reach(*wait.reader.reached())
        if random.random() < 0.4:
            saved, stored = wait.save(), list(marks)
        if random.random() < 0.25:
            positions = decode(saved)["reader"]["positions"] if saved else None
            wait, marks = run(Lists(rows, positions=positions), saved=saved), list(stored)
    marks += wait(400)
    assert spelled(marks)[: len(told)] == told

    replayed = run(Lists(rows, follow=False), REPLAY, limit=1000)(200)
    assert spelled(replayed)[: len(spelled(marks))] == spelled(marks)
    assert causes(replayed) == causes(marks)
    assert verdicts(replayed) >= verdicts(marks)
    assert missed(replayed)[: len(missed(marks))] == missed(marks)


def test_the_source_hears_how_far_the_journal_has_been_trimmed(run, tmp_path):
    source, heard = Lists({"a": list(range(50))}), []
    source.forget_before = heard.append
    with Journal(tmp_path / "history.db") as journal:
        journal.begin(source.positions())
        wait = run(source)
        wait(30)
        for _ in range(3):
            wait.save()
        journal.trim([])
    wait.save()
    assert heard == [{"a": 0}] * 3 + [{"a": 50}]
