"""The files that a scan or a replay leaves beside its history."""

from collections import Counter
from typing import Any

import orjson

from peerdrift.flows.job import Job
from peerdrift.jobs.score_tables import write_score_tables
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.queries.alerts import oddest_records
from peerdrift.state.queries.overview import given_labels, totals
from peerdrift.state.queries.reader import reading
from peerdrift.state.rejects import count_causes
from peerdrift.web.report import write_report

Summary = dict[str, Any]  # the content of summary.json


def write_results(job: Job) -> Summary:
    summary = _summary(job, _write_alerts(job))
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    (job.folder / "summary.json").write_bytes(orjson.dumps(summary, option=options))
    if job.scores:
        write_score_tables(job)
    write_report(job.folder)
    return summary


def _summary(job: Job, alerts: Counter[str]) -> Summary:
    with reading(job.folder) as db:
        return {
            "rows": db.fact("rows"),
            "reject_causes": dict(count_causes(job.folder / "rejects.jsonl").most_common()),
            **{name: db.fact(name) for name in ("bad_cells", "fields", "only", "window")},
            **totals(db),
            "labels": len(given_labels(db)),
            "alerts": alerts.total(),
            "alerts_by_type": dict(sorted(alerts.items())),
            "oddest_records": [
                {key: record[key] for key in ("row", "score", "flagged", "summary")}
                for record in oddest_records(db)
            ],
        }


def _write_alerts(job: Job) -> Counter[str]:
    counts: Counter[str] = Counter()
    with AlertLog(job.history) as log, (job.folder / "alerts.jsonl").open("wb") as file:
        for alert in log:
            file.write(alert.to_json() + b"\n")
            counts[alert.type.value] += 1
    return counts
