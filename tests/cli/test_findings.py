from dataclasses import replace

from peerdrift.cli.findings import print_findings
from peerdrift.state.history import History
from tests.web.sample import DRIFTS, add_alerts, odd_record, unusual, write_history

FIGURES = {
    "rows": {"read": 9, "used": 9, "late": 0, "rejected": 0, "duplicate": 0},
    "bad_cells": {"bytes": 2},
    "window": "1d",
    "only": None,
    "labels": 0,
    "alerts_by_type": {"entity.drifted": 5, "entity.unusual": 1, "record.outlier": 57},
    "oddest_records": [],
} | dict.fromkeys(["entities", "entity_windows_judged", "windows", "alerts"], 4)


def test_a_scan_lists_the_highest_risks_of_all_types_after_what_it_could_not_read(tmp_path, capsys):
    record, activity = odd_record("user57", 900), unusual("user56", risk=82.5)
    record, lesser = (replace(alert, story=record.id) for alert in (record, unusual("user57", day=1)))
    add_alerts(write_history(tmp_path), lesser, record, activity)
    print_findings(FIGURES, tmp_path)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Warning: 2 cells could not be read")
    first = lines.index("By risk: 1 activity alert, 5 drifters, 57 odd records; the highest 15") + 1
    assert [line.split()[0] for line in lines[first : first + 4]] == [
        record.id,
        lesser.id,
        DRIFTS[-1].id,
        activity.id,
    ]
    assert "the same story     risk 66 medium" in lines[first + 1]
    assert "risk 90 critical" in lines[first]
    assert lines[-1] == f"Ask why: peerdrift explain {tmp_path} ENTITY_OR_ID"


def test_many_lost_records_do_not_hide_the_one_lost_alert_of_another_type(tmp_path, capsys):
    lost = [unusual("user56", risk=51), *(odd_record("user57", size) for size in range(200, 220))]
    comparison = {"other": "calmer.toml", "range": [lost[0].time] * 2, "settings": [], "kept": 0}
    comparison["precision"] = {side: {"true": 0, "false": 0} for side in ("this", "other")}
    with History(write_history(tmp_path) / "history.db") as history:
        history.set_facts(comparison=comparison | {"gained": [], "lost": lost})
    print_findings(FIGURES, tmp_path)
    lines = capsys.readouterr().out.splitlines()
    listed = [line.split()[1] for line in lines if line.startswith("- ")]
    assert listed[:-1] == [alert.id for alert in (*lost[:-6:-1], lost[0])] and "- and 15 more" in lines
    assert f"All gained and lost alerts: {tmp_path / 'comparison.json'}" in lines
