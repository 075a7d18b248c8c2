from dataclasses import replace

from peerdrift.cli.findings import print_findings
from tests.web.sample import DRIFTS, add_alerts, odd_record, unusual, write_history


def test_a_scan_lists_the_highest_risks_of_all_types_after_what_it_could_not_read(tmp_path, capsys):
    record, activity = odd_record("user57", 900), unusual("user56", risk=82.5)
    record, lesser = (replace(alert, story=record.id) for alert in (record, unusual("user57", day=1)))
    add_alerts(write_history(tmp_path), lesser, record, activity)
    rows = {"read": 9, "used": 9, "late": 0, "rejected": 0, "duplicate": 0}
    figures = {"rows": rows, "bad_cells": {"bytes": 2}, "window": "1d", "only": None, "labels": 0}
    figures |= dict.fromkeys(["entities", "entity_windows_judged", "windows", "alerts"], 4)
    figures["alerts_by_type"] = {"entity.drifted": 5, "entity.unusual": 1, "record.outlier": 57}
    print_findings(figures | {"oddest_records": []}, tmp_path)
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
