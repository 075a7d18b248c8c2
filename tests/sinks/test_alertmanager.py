import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from peerdrift.alerts import AlertType
from peerdrift.config.sinks import AlertmanagerSink
from peerdrift.errors import PeerdriftError
from peerdrift.sinks.check import check
from tests.servers import free_port, listening, require, wait_until
from tests.sinks.helpers import DASHBOARD, alert


@pytest.fixture
def url(tmp_path):
    port, config = free_port(), tmp_path / "alertmanager.yml"
    config.write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    command = [
        require("prometheus-alertmanager", "prometheus-alertmanager"),
        f"--config.file={config}",
        f"--storage.path={tmp_path}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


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


def test_check_raises_no_alert_and_notices_a_wrong_path(url):
    assert "accepts alerts" in check(AlertmanagerSink(url=f"{url}/api/v2/alerts"))
    assert held(url) == {}
    with pytest.raises(PeerdriftError, match="404"):
        check(AlertmanagerSink(url=f"{url}/elsewhere"))
