from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from peerdrift.alerting.labels import Labels
from peerdrift.cli.feedback import Truth, label, silence
from peerdrift.core.feedback import Label, Silence
from peerdrift.core.findings import Finding
from peerdrift.core.windows import DAY, to_stamp
from peerdrift.errors import UsageError
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.queries.alerts import alerts
from peerdrift.state.queries.overview import given_labels
from peerdrift.state.queries.reader import reading
from peerdrift.web.feedback import give_label
from tests.web.sample import DRIFTS, NEAR_MISS, add_alerts, given, unusual, window, write_history


@pytest.fixture
def folder(tmp_path):
    return write_history(tmp_path)


def test_a_label_is_logged_with_its_whole_alert(folder):
    label(folder, DRIFTS[0].id, Truth.FALSE)
    label(folder, DRIFTS[0].id, Truth.TRUE)
    assert given(folder) == [Label(DRIFTS[0], False), Label(DRIFTS[0], True)]


@pytest.mark.parametrize("alert_id", ["nothing", NEAR_MISS.id])
def test_only_an_alert_can_be_labelled(folder, alert_id):
    with pytest.raises(UsageError, match="No alert has the id"):
        label(folder, alert_id, Truth.TRUE)


def test_a_silence_is_given_listed_and_lifted(folder, capsys):
    silence(folder, entity="=1+1", kind="entity.drifted", until="2025-01-10T02:00+02:00")
    wanted = Silence(window(9).start, entity="=1+1", type="entity.drifted", field="user")
    assert given(folder) == [wanted]
    silence(folder)
    assert capsys.readouterr().out.endswith("until 2025-01-10T00:00:00Z: entity =1+1, type entity.drifted\n")
    silence(folder, entity="=1+1", kind="entity.drifted", lift=True)
    assert given(folder)[-1] == replace(wanted, until=0)
    silence(folder)
    assert capsys.readouterr().out.endswith("Nothing is silenced.\n")


def test_a_span_counts_from_now_though_the_stream_is_behind(folder):
    silence(folder, group=0, span="2d")
    assert round((given(folder)[0].until - to_stamp(datetime.now(UTC))) / DAY, 1) == 2


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"span": "1d"}, "what to silence"),
        ({"entity": "ann"}, "when the silence ends"),
        ({"entity": "ann", "span": "1d", "until": "2030-01-01"}, "when the silence ends"),
        ({"entity": "ann", "span": "soon"}, "not a length of time"),
        ({"entity": "ann", "until": "0001-01-01"}, "out of range"),
        ({"entity": "ann", "until": "2025-01-02"}, "already reached"),
        ({"entity": "a\udcff", "span": "1d"}, "not UTF-8"),
        ({"kind": "drift", "span": "1d"}, "The types are entity.drifted"),
        ({"population": "north", "span": "1d"}, "not split into populations"),
        ({"entity": "ann", "lift": True}, "No silence has"),
    ],
)
def test_a_wrong_silence_is_refused_with_its_reason(folder, options, reason):
    with pytest.raises(UsageError, match=reason):
        silence(folder, **options)
    assert not given(folder)


def test_a_group_needs_its_population(tmp_path):
    write_history(tmp_path, populations=("north", "south"))
    with pytest.raises(UsageError, match="Name the population"):
        silence(tmp_path, group=1, span="1d")


def test_a_replay_takes_no_feedback_since_no_run_would_read_it(tmp_path):
    write_history(tmp_path, mode="replay")
    with pytest.raises(UsageError, match="run's state folder"):
        label(tmp_path, DRIFTS[0].id, Truth.TRUE)


@pytest.mark.parametrize(
    ("parts", "doubt"),
    [
        ({"entity": "user07", "group": 1, "population": "north"}, ""),
        (
            {"entity": "user07x"},
            "no entity 'user07x'. Names like it: user07. Only the values of user are entities.",
        ),
        ({"group": 99, "population": "north"}, "no group 99 in population 'north'. Check its number."),
        ({"population": "nort"}, "no entity in population 'nort'. Check its name."),
    ],
)
def test_a_silence_of_something_never_seen_is_given_and_says_so(tmp_path, capsys, parts, doubt):
    silence(write_history(tmp_path, populations=("north", "south")), span="1d", **parts)
    assert capsys.readouterr().out.partition("But the history holds ")[2].strip() == doubt
    assert len(given(tmp_path)) == 1


def test_a_false_label_covers_everybody_only_on_request(folder, capsys):
    label(folder, DRIFTS[1].id, Truth.FALSE)
    assert "covers the like alerts of =1+1." in capsys.readouterr().out
    label(folder, DRIFTS[1].id, Truth.FALSE, everybody=True)
    assert "covers the like alerts of everybody." in capsys.readouterr().out
    with pytest.raises(UsageError, match="Only a false label"):
        label(folder, DRIFTS[1].id, Truth.TRUE, everybody=True)
    assert [given.everybody for given in given(folder)] == [False, True]


def test_a_name_that_several_fields_hold_needs_its_field(tmp_path):
    add_alerts(write_history(tmp_path, entity_fields=("user", "host")), unusual("db1", field="host"))
    for parts in ({"entity": "user07"}, {"entity": "nobody"}, {"group": 1}):
        with pytest.raises(UsageError, match="--field user or --field host"):
            silence(tmp_path, span="1d", **parts)
    silence(tmp_path, entity="db1", span="1d")
    for field in ("user", "host"):
        silence(tmp_path, entity="user07", field=field, span="1d")
    with pytest.raises(UsageError, match="Which one"):
        silence(tmp_path, entity="user07", lift=True)
    silence(tmp_path, entity="user07", field="user", lift=True)
    assert [(s.entity, s.field, s.until > 0) for s in given(tmp_path)] == [
        ("db1", "host", True),
        ("user07", "user", True),
        ("user07", "host", True),
        ("user07", "user", False),
    ]


def test_spaces_around_a_name_count_only_if_an_entity_has_them(folder):
    add_alerts(folder, unusual("padded "))
    for name in ("user07 ", "padded "):
        silence(folder, entity=name, span="1d")
    assert [silence.entity for silence in given(folder)] == ["user07", "padded "]


def test_a_cleared_label_counts_nowhere(folder, capsys):
    label(folder, DRIFTS[0].id, Truth.FALSE)
    label(folder, DRIFTS[0].id, Truth.CLEAR)
    assert f"Cleared the label of {DRIFTS[0].id}." in capsys.readouterr().out
    labels, finding = Labels(), Finding(DRIFTS[0], {"to group 1": 1})
    excused = []
    for feedback in given(folder):
        labels.add(feedback)
        excused.append(labels.excuse(finding))
    assert excused == [True, False]
    with reading(folder) as db, closing(FeedbackLog(folder / "history.db")) as log:
        assert not log.labels() and not given_labels(db)
        assert alerts(db, status="unlabelled")["total"] == alerts(db)["total"]


def test_a_pattern_mutes_what_it_matches_unless_an_entity_has_that_very_name(folder, capsys):
    add_alerts(folder, unusual("user0*"))
    names = ["user01", "user11", "user0*", "User11"]
    for text, muted in {"user?1": names[:2], "user0*": ["user0*"], "us*[*]": ["user0*"]}.items():
        silence(folder, entity=text, span="1d")
        assert [name for name in names if given(folder)[-1].mutes(unusual(name))] == muted
    assert "But" not in capsys.readouterr().out
    silence(folder, entity="user?1", lift=True)
    assert "Lifted the silence of entities like user?1." in capsys.readouterr().out


def test_the_events_behind_a_labelled_alert_follow_the_retention(tmp_path):
    old, new = unusual("user56", day=0), unusual("user56", day=3)
    add_alerts(write_history(tmp_path), old, new)
    for alert in (old, new):
        give_label(tmp_path, alert.id, is_true=False)
    with AlertLog(tmp_path / "history.db") as log:
        log.forget_before(new.window_start, log.last_position())
    expired, retained = (label.alert for label in given(tmp_path))
    assert expired.evidence == {"signals": old.evidence["signals"]} and retained == new


def test_clearing_a_label_that_is_not_there_says_so_and_stores_nothing(folder, capsys):
    for truth in (Truth.CLEAR, Truth.FALSE, Truth.CLEAR, Truth.CLEAR):
        label(folder, DRIFTS[0].id, truth)
    answers = capsys.readouterr().out.splitlines()
    assert ["nothing was cleared" in answer for answer in answers] == [True, False, False, True]
    assert [feedback.is_true for feedback in given(folder)] == [False, None]
