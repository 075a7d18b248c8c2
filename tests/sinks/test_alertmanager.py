import json
import re
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from peerdrift.config.sinks import AlertmanagerSink
from peerdrift.core.alerts import AlertType
from peerdrift.errors import PeerdriftError
from peerdrift.sinks.check import check
from tests.servers import free_port, listening, require, wait_until
from tests.sinks.helpers import DASHBOARD, alert, alerts


@contextmanager
def alertmanager(folder, port, settings="route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"):
    config = folder / "alertmanager.yml"
    config.write_text(settings)
    command = [
        require("prometheus-alertmanager", "prometheus-alertmanager"),
        f"--config.file={config}",
        f"--storage.path={folder}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
def url(tmp_path):
    with alertmanager(tmp_path, free_port()) as url:
        yield url


def held(url):
    return {found["labels"]["alert_id"]: found for found in httpx.get(f"{url}/api/v2/alerts").json()}


def test_alerts_about_old_events_are_active_each_on_its_own(pipeline, url):
    odd = alert(1, entity='a "b"\n{c}').within("acme")
    sent = [odd, alert(2, entity=odd.entity).within("acme"), alert(3, AlertType.SOURCE_SILENT, entity=None)]
    pipeline.run(AlertmanagerSink(url=url + "/", labels={"severity": "page"}), new=sent)
    found = held(url)
    assert {id: one["status"]["state"] for id, one in found.items()} == {a.id: "active" for a in sent}
    assert found[odd.id]["labels"] == {
        "alertname": "PeerdriftRecordOutlier",
        "type": "record.outlier",
        "alert_id": odd.id,
        "entity": odd.entity,
        "population": "acme",
        "severity": "page",
    }
    assert found[odd.id]["generatorURL"] == f"{DASHBOARD}#/alerts/{odd.id}"
    start, end = (datetime.fromisoformat(found[odd.id][edge]) for edge in ("startsAt", "endsAt"))
    assert start <= datetime.now(UTC) < end - timedelta(hours=2)


def test_labels_give_the_field_and_the_severity_unless_the_settings_give_one(pipeline, url):
    user, host = (
        replace(alert(n, entity="42", risk=85), entity_field=f) for n, f in enumerate(["user", "host"])
    )
    pipeline.run(AlertmanagerSink(url=url), new=[user])
    pipeline.run(AlertmanagerSink(url=url, labels={"severity": "page"}), new=[host])
    found = [held(url)[one.id] for one in (user, host)]
    assert [(one["labels"]["entity_field"], one["labels"]["severity"]) for one in found] == [
        ("user", "critical"),
        ("host", "page"),
    ]
    assert {(one["annotations"]["severity"], one["annotations"]["risk"]) for one in found} == {
        ("critical", "85.0")
    }


def test_with_the_route_from_the_docs_each_alert_is_notified_once(
    pipeline, web, tmp_path, pytestconfig, hurry
):
    def notified():
        return [one["labels"]["alert_id"] for post in web.requests for one in json.loads(post.body)["alerts"]]

    [route] = re.findall(
        r"```yaml\n(.*?)```", (pytestconfig.rootpath / "docs/reference/sinks.md").read_text(), re.DOTALL
    )
    receivers = f"receivers: [{{name: on-call, webhook_configs: [{{url: '{web.url}'}}]}}]\n"
    settings = route.replace("route:\n", "route:\n  group_wait: 1ms\n  group_interval: 200ms\n") + receivers
    with alertmanager(tmp_path, free_port(), settings) as url, pipeline.running(AlertmanagerSink(url=url)):
        for one in alerts(5):
            pipeline.log([one])
            wait_until(lambda one=one: one.id in notified())
    assert notified() == [one.id for one in alerts(5)]


def test_check_raises_no_alert_and_notices_a_wrong_path(url):
    assert "accepts alerts" in check(AlertmanagerSink(url=f"{url}/api/v2/alerts"))
    assert held(url) == {}
    with pytest.raises(PeerdriftError, match="404"):
        check(AlertmanagerSink(url=f"{url}/elsewhere"))


def test_active_alerts_come_back_with_their_spans_after_both_sides_restart(pipeline, tmp_path, hurry):
    def spans():
        return {id: (found["startsAt"], found["endsAt"]) for id, found in held(url).items()}

    port = free_port()
    with alertmanager(tmp_path, port) as url:
        pipeline.run(AlertmanagerSink(url=url), new=alerts(70))
        before = spans()
    assert len(before) == 70
    with pipeline.running(AlertmanagerSink(url=url)), alertmanager(tmp_path, port):
        wait_until(lambda: spans() == before)


def test_an_alert_that_has_ended_is_not_posted_again(pipeline, web):
    sink = AlertmanagerSink(url=web.url, active_hours=1e-9)
    pipeline.run(sink, new=alerts(1))
    pipeline.run(sink)
    assert len(web.requests) == 1


def test_a_login_page_is_no_alertmanager(web):
    web.script = [(200, {}, b"<!doctype html>Sign in")]
    with pytest.raises(PeerdriftError, match="web page"):
        check(AlertmanagerSink(url=web.url))
