"""Slack and Alertmanager page when a story begins or its severity rises. Other sinks get every alert."""

import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from peerdrift.config.sinks import AlertmanagerSink, FileSink, SlackSink
from peerdrift.core.alerts import AlertType
from peerdrift.sinks.cursors import key_of
from peerdrift.sinks.slack import Slack
from peerdrift.state.alert_log import AlertLog
from tests.sinks.helpers import Pipeline, alert, lines, story


@pytest.fixture(params=[SlackSink, AlertmanagerSink])
def pager(request, web, monkeypatch):
    monkeypatch.setattr(Slack, "rest_seconds", 0)
    no_reminders = {"active_hours": 1e-9} if request.param is AlertmanagerSink else {}
    return lambda **keys: request.param(url=web.url, **no_reminders, **keys)


def paged(web):
    return [id for request in web.accepted for id in re.findall(r"#/alerts/(\w+)", request.body.decode())]


def test_min_risk_passes_what_reaches_it_and_what_has_no_risk(pipeline, tmp_path):
    sink = FileSink(path=tmp_path / "alerts.jsonl", min_risk=70)
    low, *passing = [*story(1, 69.9, 70, 90), alert(2, AlertType.SOURCE_SILENT, entity=None)]
    pipeline.run(sink, new=[low, *passing])
    assert sink.path.read_bytes() == lines(passing)


def test_a_sink_without_min_risk_keeps_the_key_that_the_release_gave_it():
    assert key_of(SlackSink(url="https://example.com/hook")) == "slack:80be242bf209:681136de6820"


STEP = st.tuples(st.integers(0, 3), st.sampled_from([55, 75]), st.booleans(), st.booleans())


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(steps=st.lists(STEP, min_size=4, max_size=12))
def test_the_first_wanted_unmuted_alert_pages_wherever_the_restarts_fall(pager, web, tmp_path_factory, steps):
    pipeline, sink = Pipeline(tmp_path_factory.mktemp("run") / "history.db"), pager(min_risk=70)
    web.accepted.clear()
    firsts = {}
    for index, (number, risk, is_muted, restarts) in enumerate(steps):
        found = story(number, *[risk] * (index + 1))[index]
        pipeline.log([found], notify=not is_muted)
        if risk >= 70 and not is_muted:
            firsts.setdefault(number, found.id)
        if restarts:
            pipeline.run(sink)
    assert list(pipeline.run(sink).backlog().values()) == [0]
    assert paged(web) == list(firsts.values())


def test_a_story_pages_again_only_when_its_severity_rises(pipeline, pager, web):
    found = story(1, 50, 59, 81, 65, 95)
    for each in found:
        pipeline.run(pager(), new=[each])
    assert paged(web) == [found[0].id, found[2].id]


def test_alerts_of_a_story_that_wait_together_page_once_with_the_gravest(pipeline, pager, web):
    (low, critical, high), [other] = story(1, 50, 81, 75), story(2, 55)
    pipeline.log([low, other, critical, high])
    pipeline.run(pager())
    assert paged(web) == [other.id, critical.id]


def test_a_graver_alert_that_is_refused_hides_no_milder_one_and_pages_later(pipeline, pager, web, hurry):
    (low, critical), [other] = story(1, 50, 81), story(2, 55)
    web.refuses = {critical.id: 400}
    pipeline.log([low, critical, other])
    pipeline.run(pager())
    assert sorted(paged(web)) == sorted([low.id, other.id])
    web.refuses = {}
    pipeline.run(pager())
    assert paged(web)[2:] == [critical.id]


def test_the_backlog_counts_stories(pipeline, pager, web):
    web.status = 503
    delivery = pipeline.run(pager(), new=story(1, 55, 65, 75) + story(2, 55), drain=0)
    assert list(delivery.backlog().values()) == [2]


def test_an_edited_filter_neither_repeats_a_story_nor_hides_one(pipeline, pager, web):
    told, untold = story(1, 75, 75), story(2, 55, 55)
    pipeline.run(pager(min_risk=70), new=[told[0], untold[0]])
    pipeline.run(pager(), new=[told[1], untold[1]])
    assert paged(web) == [told[0].id, untold[1].id]


def test_a_refused_alert_leaves_the_page_to_the_next_of_its_story(pipeline, pager, web, hurry):
    (refused, second), [other] = story(1, 55, 55), story(2, 55)
    web.refuses = {refused.id: 400}
    pipeline.log([refused, second, other])
    pipeline.run(pager())
    web.refuses = {}
    pipeline.run(pager())
    assert sorted(paged(web)) == sorted([second.id, other.id])


def test_a_story_is_forgotten_with_its_alerts(pipeline, pager):
    pipeline.run(pager(), new=story(1, 55))
    pipeline.run(pager())
    with closing(AlertLog(pipeline.history)) as log, closing(sqlite3.connect(pipeline.history)) as db:
        assert len(db.execute("select * from paged").fetchall()) == 1
        log.forget_before("9999", log.last_position())
        assert db.execute("select * from paged").fetchall() == []
