import json
import re
import tomllib

import pytest
from pydantic import TypeAdapter, ValidationError

from peerdrift.config.sinks import FileSink, SinkSettings, StdoutSink, WebhookSink
from peerdrift.core.alerts import AlertType
from peerdrift.sinks.receiver import Receiver
from tests.servers import wait_until
from tests.sinks.helpers import alert, alerts, lines


def test_a_receiver_that_is_down_delays_only_itself_and_loses_nothing(pipeline, web, tmp_path):
    file, web.status = FileSink(path=tmp_path / "out"), 503
    pipeline.log(alerts(5))
    with pipeline.running(WebhookSink(url=web.url), file) as delivery:
        wait_until(lambda: len(web.requests) > 1 and delivery.backlog() == {"webhook": 5, "file": 0})
        web.status = 200
    assert delivery.failure is None
    assert b"".join(request.body + b"\n" for request in web.accepted) == lines(alerts(5))


def test_stop_leaves_a_hanging_receiver_and_the_next_run_goes_on(pipeline, web):
    sink = WebhookSink(url=web.url)
    web.answering.clear()
    web.script = [(503, {}, b"")]
    pipeline.log(alerts(3))
    with pipeline.running(sink, drain=0.05) as delivery:
        wait_until(lambda: web.requests)
    assert delivery.backlog() == {"webhook": 3}
    web.answering.set()
    pipeline.run(sink)
    assert [request.headers["webhook-id"] for request in web.accepted] == [a.id for a in alerts(3)]


def test_filters_choose_by_type_and_score_but_a_score_mutes_no_health_alert(pipeline, web):
    wanted = [alert(1, score=7), alert(2, AlertType.SOURCE_SILENT, entity=None, score=0)]
    others = [*alerts(10, 10 + 2 * Receiver.batch_size), alert(3, AlertType.ENTITY_DRIFTED, score=9)]
    sink, web.status = WebhookSink(url=web.url, types=["record.outlier", "pipeline.*"], min_score=7), 500
    pipeline.log(others + wanted)
    with pipeline.running(sink) as delivery:
        assert delivery.backlog() == {"webhook": 2}
        web.status = 200
    assert [request.body for request in web.accepted] == [a.to_json() for a in wanted]


def test_alerts_from_warming_up_reach_nobody(pipeline, capfd):
    pipeline.log(alerts(3), notify=False)
    pipeline.run(StdoutSink(), new=alerts(5))
    assert capfd.readouterr().out.encode() == lines(alerts(3, 5))


def test_standard_output_carries_no_terminal_controls(pipeline, capfd):
    name = "\x1b[2J\x9b2J\x7f"
    pipeline.run(StdoutSink(), new=[alert(1, entity=name)])
    line = capfd.readouterr().out.removesuffix("\n")
    assert line.isprintable()
    assert json.loads(line)["entity"] == name


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"type": "stdout", "types": ["entity.drift"]}, "matches no alert type"),
        ({"type": "slack", "url": "hooks.example/hunter2"}, "starts with http"),
        ({"type": "redis", "url": "redis://me:hunter2/x@localhost"}, "starts with redis"),
        ({"type": "webhook", "url": "http://localhost", "secret": "hunter2!"}, "base64"),
        ({"type": "webhook", "url": "http://localhost", "headers": {"a": "hunter2\n"}}, "one line"),
        ({"type": "alertmanager", "url": "http://localhost", "labels": {"a.b": "c"}}, "pattern"),
    ],
)
def test_wrong_settings_are_refused_without_showing_a_secret(table, cause):
    with pytest.raises(ValidationError) as refusal:
        TypeAdapter(SinkSettings).validate_python(table)
    [message] = [error["msg"] for error in refusal.value.errors()]
    assert cause in message
    assert "hunter2" not in message


def test_the_examples_in_the_docs_are_valid(pytestconfig):
    page = (pytestconfig.rootpath / "docs/reference/sinks.md").read_text()
    text = "".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL))
    tables = tomllib.loads(text.replace("${SLACK_WEBHOOK_URL}", "http://localhost"))["sinks"]
    assert len(TypeAdapter(list[SinkSettings]).validate_python(tables)) == text.count("[[sinks]]") > 0
