"""What other settings would have made of the same range."""

from collections import Counter
from contextlib import closing
from pathlib import Path

import orjson

from peerdrift.alerts import Alert
from peerdrift.flows.job import Job, Replay
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.history import History


def compare(job: Job, rival: Job, name: str) -> None:
    """It is stored with `job`'s results. Gains and losses are those of changing to `rival`."""
    ours, theirs = _findings(job.history), _findings(rival.history)
    with closing(FeedbackLog(job.history)) as log:
        labels = log.labels()
    comparison = {
        "other": name,
        "other_learned_anew": _learned_anew(rival) and not _learned_anew(job),
        "kept": len(ours.keys() & theirs.keys()),
        "gained": [alert for key, alert in theirs.items() if key not in ours],
        "lost": [alert for key, alert in ours.items() if key not in theirs],
        "precision": {"this": _labelled(ours, labels), "other": _labelled(theirs, labels)},
    }
    with closing(History(job.history)) as history:
        history.set_facts(comparison=comparison)
    (job.folder / "comparison.json").write_bytes(orjson.dumps(comparison, option=orjson.OPT_APPEND_NEWLINE))


def _learned_anew(job: Job) -> bool:
    return isinstance(job.task, Replay) and job.task.since is not None


def _findings(history: Path) -> dict[str, Alert]:
    with closing(AlertLog(history)) as log:
        return {alert.id: alert for alert in log if not alert.type.startswith("pipeline.")}


def _labelled(alerts: dict[str, Alert], labels: dict[str, bool]) -> dict[str, int]:
    counts = Counter(labels[key] for key in alerts.keys() & labels.keys())
    return {"true": counts[True], "false": counts[False]}
