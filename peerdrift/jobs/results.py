"""The files that a scan or a replay leaves beside its history."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import orjson

from peerdrift.flows.job import Job
from peerdrift.jobs.score_tables import write_score_tables
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.history import History, OddRecord
from peerdrift.state.rejects import count_causes
from peerdrift.web.report import write_report


@dataclass(frozen=True)
class Summary:
    figures: dict[str, Any]  # the content of summary.json
    oddest: list[OddRecord]


def write_results(job: Job) -> Summary:
    counts = _write_alerts(job)
    with History(job.history) as history:
        facts, totals, oddest = history.facts(), history.totals(), history.oddest_records()
        if job.scores:
            write_score_tables(job, history)
    with FeedbackLog(job.history) as log:
        labels = len(log.labels())
    figures = {
        "rows": facts["rows"],
        "reject_causes": dict(count_causes(job.folder / "rejects.jsonl").most_common()),
        "bad_cells": facts["bad_cells"],
        "fields": facts["fields"],
        "only": job.only,
        "window": facts["window"],
        "windows": totals["windows"],
        "entities": totals["entities"],
        "entity_windows_judged": totals["judged"],
        "labels": labels,
        "alerts": counts.total(),
        "alerts_by_type": dict(sorted(counts.items())),
        "oddest_records": [
            {"row": r.row, "score": r.finding.score, "flagged": r.flagged, "summary": r.finding.summary}
            for r in oddest
        ],
    }
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    (job.folder / "summary.json").write_bytes(orjson.dumps(figures, option=options))
    write_report(job.folder)
    return Summary(figures, oddest)


def _write_alerts(job: Job) -> Counter[str]:
    counts: Counter[str] = Counter()
    with AlertLog(job.history) as log, (job.folder / "alerts.jsonl").open("wb") as file:
        for alert in log:
            file.write(alert.to_json() + b"\n")
            counts[alert.type.value] += 1
    return counts
