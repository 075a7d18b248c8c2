import json
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from peerdrift import story
from tests.kafka import KafkaCluster
from tests.manual import ENVIRONMENT, ROOT, Terminal
from tests.pipeline import read
from tests.servers import require, wait_until


def run_example(name, folder):
    shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True)
    done = subprocess.run(["sh", "run.sh"], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_flights_are_all_used_and_give_both_kinds_of_alert(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    Terminal(tmp_path).follow("examples/README.md")
    summary = json.loads((tmp_path / "examples/flights/out/summary.json").read_text())
    assert summary["rows"]["used"] == 336_776
    assert summary["alerts_by_type"].keys() >= {"entity.drifted", "record.outlier"}


def test_the_purchases_need_no_option_and_the_card_is_explained(tmp_path):
    printed = run_example("purchases", tmp_path)
    alerts = read(tmp_path / "out/alerts.jsonl")
    [drift] = (alert for alert in alerts if alert["type"] == "entity.drifted")
    assert drift["entity"] == "00042"
    assert printed.count(drift["id"]) >= 2
    assert any("48,000" in alert["summary"] for alert in alerts)


def test_the_ssh_log_needs_no_option_and_both_attacks_name_their_source(tmp_path):
    run_example("ssh-log", tmp_path)
    alerts = sorted(read(tmp_path / "out/alerts.jsonl"), key=lambda alert: -alert["risk"])
    assert {alert["entity"] for alert in alerts[:2]} == {"203.0.113.50", "203.0.113.99"}
    assert len(alerts) <= 15


@pytest.mark.slow
def test_the_operators_and_the_estimator_work_in_a_users_own_program(tmp_path):
    printed = run_example("own-flow", tmp_path)
    assert all(user in printed for user in [*story.DRIFTERS, *(user for user, _ in story.ODD_RECORDS)])
    assert float(printed.split("AUC ")[1]) > 0.9


@pytest.mark.slow
def test_logins_in_kafka_reach_slack(tmp_path):
    require("kcat", "kcat")
    posted = []

    class Slack(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(200)
            self.end_headers()

    shutil.copytree(ROOT / "examples/logins-to-slack", tmp_path, dirs_exist_ok=True)
    with KafkaCluster() as cluster, HTTPServer(("127.0.0.1", 0), Slack) as slack:
        Thread(target=slack.serve_forever, daemon=True).start()
        given = {
            "KAFKA_BROKERS": cluster.address,
            "SLACK_WEBHOOK_URL": f"http://127.0.0.1:{slack.server_port}/hook",
        }
        process = subprocess.Popen(["sh", "run.sh"], cwd=tmp_path, env=ENVIRONMENT | given)
        try:
            wait_until(lambda: "s014 left" in "".join(posted) or process.poll() is not None, 120)
        finally:
            process.terminate()
            slack.shutdown()
        assert process.wait(30) == 0
    assert "failed_attempts 250" in "".join(posted)
