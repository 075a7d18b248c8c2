"""The architecture page's toy detector needs only its folder and its line."""

import os
import shutil
from pathlib import Path

import pytest

import peerdrift as package
from peerdrift.config.runtime import WebSettings
from peerdrift.web.server import Dashboard
from tests.manual import ROOT, blocks
from tests.pipeline import OPTIONS, append, configure, peerdrift, read, stream
from tests.web.conftest import browser, tab  # noqa: F401

EVENTS = stream(hours=4, users=15, odd_every=10**6)
BURST = [{**EVENTS[460], "user": "u001"}] * 120


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    copy = tmp_path_factory.mktemp("toy") / "peerdrift"
    shutil.copytree(Path(package.__file__).parent, copy)
    (copy / "detectors/busy").mkdir()
    (copy / "detectors/busy/detector.py").write_text(blocks(ROOT / "docs/architecture.md", "python")[0])
    registry = copy / "detectors/registry.py"
    registry.write_text(registry.read_text().replace("DETECTORS = {", 'DETECTORS = {"busy": "BusyDetector",'))
    return {"env": os.environ | {"PYTHONPATH": str(copy.parent)}, "cwd": copy.parent}


def busy(alerts):
    return [alert for alert in read(alerts) if "is busy" in alert["summary"]]


def test_it_runs_in_a_scan_a_resumed_live_run_and_the_dashboard(environment, tab, tmp_path):  # noqa: F811
    config = configure(tmp_path)
    for rows in ([*EVENTS[:461], *BURST[:60]], [*BURST[60:], *EVENTS[461:]]):
        log = append(tmp_path / "logs/a.jsonl", rows)
        peerdrift("run", config, **environment)
    peerdrift("scan", log, *OPTIONS, "--out", tmp_path / "out", **environment)
    [alert] = busy(tmp_path / "out/alerts.jsonl")
    assert (alert["entity"], alert["time"]) == ("u001", "2026-01-05T03:10:00Z")
    assert [found["id"] for found in busy(tmp_path / "alerts.jsonl")] == [alert["id"]]

    with Dashboard(tmp_path / "state", WebSettings(listen="127.0.0.1:0")) as dashboard:
        shown = tab.open(f"{dashboard.url}/#/alerts/{alert['id']}").main.inner_text()
    assert alert["summary"] in shown
    assert "most before" in shown.lower().replace("_", " ")
