import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from peerdrift.cli.explain import events, explain
from peerdrift.cli.feedback import Truth, label
from peerdrift.core.feedback import Label
from peerdrift.core.verdicts import MARKED_FALSE
from peerdrift.errors import UsageError
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.history import FlaggedRecord, History
from tests import pipeline
from tests.web.sample import (
    DRIFTS,
    MUTED,
    NAMES,
    NEAR_MISS,
    ODD_RECORDS,
    add_alerts,
    add_verdict,
    drift,
    flood,
    odd_record,
    unusual,
    verdict,
    window,
    write_history,
)


@pytest.fixture
def ask(tmp_path, capsys):
    write_history(tmp_path)

    def answer(subject, **options):
        explain(tmp_path, subject, **options)
        return capsys.readouterr().out

    return answer


@pytest.mark.parametrize("subject", ["=1+1", DRIFTS[1].id])
def test_a_drift_comes_with_all_its_evidence(ask, subject):
    text = ask(subject)
    assert DRIFTS[1].summary in text
    assert ["app=deploy", "0%", "75%", "2%", "90%"] in [line.split() for line in text.splitlines()]
    assert "A new kind:" in text


def test_records_that_a_habit_excused_are_listed_apart_from_the_flagged_ones(tmp_path, capsys):
    rows = pipeline.stream(hours=10, users=30, odd_every=10**6)
    for row in rows[700::600]:
        row |= {"user": "u001", "bytes": 9_000_000}
    path = pipeline.append(tmp_path / "events.jsonl", rows)
    pipeline.peerdrift("scan", path, *pipeline.OPTIONS, "--only", "records", "--out", tmp_path / "out")
    explain(tmp_path / "out", "u001")
    flagged, excused = capsys.readouterr().out.partition("Its odd records")[2].split("excused as a habit")
    assert (flagged.count("bytes 9,000,000"), excused.count("bytes 9,000,000")) == (2, 2)


def test_an_entity_that_was_not_flagged_is_shown_where_it_came_closest(ask):
    assert ask("user56").splitlines()[:3] == [
        "user56: Was it flagged in the window of 2025-01-02?",
        "Not flagged: too little evidence.",
        "No drift raised an alert in this window.",
    ]


def test_its_own_values_stand_beside_those_of_its_peers(ask):
    text = ask("user56")
    assert "  2025-01-01  app=invoices\n  2025-01-02  app=invoices\n" in text
    assert "Its peers in Group 1 (60 members):\n  app=invoices  60%" in text


def test_any_time_chooses_its_window(ask):
    assert "The lowest drift score that was flagged in this window is 9." in ask(
        "user56", window="2025-01-03T17:00"
    )
    assert (
        ask("user56", window="2025-01-01").splitlines()[1] == "Not flagged. Not judged for drift: new entity."
    )
    assert "no records in a closed window" in ask("user56", window="2030-01-01")
    with pytest.raises(UsageError, match="not a time"):
        ask("user56", window="yesterday")


def test_what_retention_has_dropped_is_not_said_never_to_have_been(ask, tmp_path):
    assert "retention" not in ask("user56")
    with closing(History(tmp_path / "history.db")) as history:
        history.forget_before(window(2).start)
    expired = "before 2025-01-03T00:00:00Z are past the history's retention"
    assert expired in ask("user56")
    assert "is no longer known" in ask("user56", window="2025-01-02").splitlines()[1]
    with pytest.raises(UsageError, match=expired):
        ask("0123456789abcdef")
    with pytest.raises(UsageError, match=expired):
        label(tmp_path, "0123456789abcdef", Truth.FALSE)


def test_a_replay_claims_nothing_of_a_window_outside_its_range(tmp_path, capsys):
    explain(write_history(tmp_path, mode="replay"), "user56", window="2024-12-01")
    assert "This replay does not hold that window" in capsys.readouterr().out


def test_a_record_is_found_by_its_own_id(ask, tmp_path):
    alert = replace(odd_record("user01", 7), evidence={"record_id": "order-17"})
    with closing(AlertLog(tmp_path / "history.db")) as log:
        log.append([alert])
    assert ask("order-17") == ask(alert.id)
    gone = replace(odd_record("user01", 8), evidence={"record_id": "order-18"})
    with closing(FeedbackLog(tmp_path / "history.db")) as log:
        log.add(Label(gone, is_true=False))
    assert gone.summary in ask("order-18")


def test_an_excused_drift_leads_to_its_label_which_outlives_the_alert(ask, tmp_path):
    gone, excused = drift("user56", day=0), verdict(3)
    with (
        closing(History(tmp_path / "history.db")) as history,
        closing(FeedbackLog(tmp_path / "history.db")) as log,
    ):
        add_verdict(history, "", replace(excused, reasons=np.full(len(NAMES), MARKED_FALSE)))
        log.add(Label(gone, is_true=False))
    assert f"{gone.id}  its own" in ask("user56", window="2025-01-04")
    assert gone.id not in ask("user56", window="2025-01-03")
    assert ask(gone.id).splitlines()[0].endswith("labelled false, kept only with its label")


def test_it_says_when_nobody_was_told(ask):
    assert "muted" in ask(MUTED.id)
    assert "not odd enough for an alert" in ask(NEAR_MISS.id)


def test_an_odd_record_without_an_alert_leads_only_to_the_labels_that_reach_it(ask, tmp_path):
    assert "raises no alert" not in ask(ODD_RECORDS[0].entity)
    with closing(History(tmp_path / "history.db")) as history:
        odd = FlaggedRecord("user56", "", "user", 99, "2025-01-04T00:00:00.5Z", 9.0, {"bytes": 1})
        history.add_records([odd], [])
    assert "2025-01-04?\nOdd, but no new alert.\nA finding raises no alert if" in ask("user56")
    first, second, third = (alert.id for alert in ODD_RECORDS[:3])
    label(tmp_path, first, Truth.FALSE)
    label(tmp_path, second, Truth.FALSE, everybody=True)
    text = ask("user56").partition("Was it flagged")[2]
    assert first not in text and f"{second}  everybody's" in text
    label(tmp_path, third, Truth.FALSE)
    assert f"{first}  everybody's, if 3 entities have its like" in ask("user56")


@pytest.mark.parametrize("day", ["2025-01-04", "2025-01-05"], ids=["closed", "open or silent"])
@pytest.mark.parametrize(
    "raised",
    [unusual, lambda name, day: replace(flood(["x", name]), window_start=unusual(name, day).window_start)],
)
def test_a_window_with_an_alert_is_never_called_not_flagged(ask, tmp_path, day, raised):
    add_alerts(tmp_path, alert := raised("user56", int(day[-1]) - 1))
    text = ask("user56", window=day)
    assert text.splitlines()[1] == "Flagged: unusual activity." and alert.summary in text
    assert "Burst: records with app=login 312 1 3" in " ".join(text.split())
    [row] = [line for line in text.splitlines() if line.startswith(f"  {day}  ")]
    assert row.endswith("Flagged: unusual activity")
    assert (" 66 " in row) == bool(alert.entity)  # a flood's risk is that of its worst entity


def test_a_high_risk_without_an_alert_is_not_called_ordinary(ask, tmp_path):
    with closing(History(tmp_path / "history.db")) as history:
        add_verdict(history, "", replace(verdict(3), scores=np.full(len(NAMES), 7.0)))
    assert ask("user56").splitlines()[1] == "Odd, but no new alert."
    with closing(History(tmp_path / "history.db")) as history:
        history.set_facts(sensitivity=0.5)
    assert ask("user56").splitlines()[1].startswith("Not flagged")


def test_the_events_of_an_alert_are_printed_as_json_lines(tmp_path, capsys):
    add_alerts(write_history(tmp_path), alert := unusual("user56"))
    events(tmp_path, alert.id)
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == alert.evidence["events"]
    for id, reason in {
        DRIFTS[0].id: "raised before version 0.3.0",
        "nothing": "No alert has the id",
    }.items():
        with pytest.raises(UsageError, match=reason):
            events(tmp_path, id)


def test_a_scan_for_activity_alone_says_nothing_of_drift(ask, tmp_path):
    with closing(History(tmp_path / "history.db")) as history:
        history.set_facts(only="activity")
    text = ask("user56")
    assert text.splitlines()[1] == "Not flagged." and "too little evidence" not in text


def test_an_alert_gives_its_risk_and_its_story(ask, tmp_path):
    first, second = unusual("user56"), drift("user56", day=3)
    add_alerts(tmp_path, replace(first, story=first.id), replace(second, story=first.id))
    assert "risk 66 medium" in ask(first.id).splitlines()[0]
    assert f"The same story:\n  {second.id}" in ask(first.id)


def test_a_name_is_explained_in_each_field_that_holds_it(tmp_path, capsys):
    add_alerts(write_history(tmp_path, entity_fields=("user", "host")), unusual("user56", field="host"))
    explain(tmp_path, "user56")
    lines = capsys.readouterr().out.splitlines()
    answers = {line.split(":")[0]: lines[n + 1] for n, line in enumerate(lines) if line.endswith("?")}
    assert answers == {
        "user56 (host)": "Flagged: unusual activity.",
        "user56 (user)": "Not flagged: too little evidence.",
    }
    explain(tmp_path, "user56", field="user")
    assert "failed logins" not in capsys.readouterr().out
    with pytest.raises(UsageError, match="There are: user, host"):
        explain(tmp_path, "user56", field="app")


def test_a_name_cannot_command_the_terminal(ask):
    text = ask("\x1b[2Jwipe")
    assert "\x1b" not in text and r"\x1b[2Jwipe left" in text


def test_a_closed_window_without_its_records_is_called_silent(ask, tmp_path):
    add_alerts(tmp_path, unusual("quiet", day=1))
    assert ask("quiet", window="2025-01-03").splitlines()[1].startswith("Silent: it has no records")


def test_a_value_of_another_field_is_told_which_fields_hold_entities(ask):
    with pytest.raises(UsageError, match="Only the values of user are entities"):
        ask("198.51.100.23")


def test_an_unknown_name_gets_names_like_it(ask):
    with pytest.raises(UsageError, match="Names like it: user56"):
        ask("USER56x")


def test_a_name_is_explained_in_each_of_its_populations(tmp_path, capsys):
    write_history(tmp_path, populations=("north", "south"))
    explain(tmp_path, "user56")
    assert capsys.readouterr().out.count("user56 (population") == 2
    explain(tmp_path, "user56", population="south")
    assert "north" not in capsys.readouterr().out


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 100])
def test_a_folder_without_a_history_is_a_usage_error(tmp_path, content):
    if content is not None:
        (tmp_path / "history.db").write_bytes(content)
    with pytest.raises(UsageError, match="Name a scan's output"):
        explain(tmp_path, "ann")
