"""What other settings would have made of the same range."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import orjson

from peerdrift.config.settings import Settings
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.windows import Window, Windows, from_iso, to_iso
from peerdrift.flows.job import Job, Replay
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.history import History

# These sections may hold secrets, and judge nothing.
DEPLOYMENT = {"source", "state", "web", "cluster", "sinks"}


def compare(job: Job, rival: Job, name: str) -> None:
    """It is stored with `job`'s results. Gains and losses are those of changing to `rival`."""
    # Each rounds the range out to its own windows, and only what both have replayed can differ.
    span = Window(max(job.span.start, rival.span.start), min(job.span.end, rival.span.end))
    ours = _findings(job.history)
    theirs = _renamed(_findings(rival.history), rival.settings.windows, ours, job.settings.windows)
    kept = ours.keys() & theirs.keys()
    ours, theirs = (
        {key: alert for key, alert in side.items() if key in kept or _is_within(alert, span)}
        for side in (ours, theirs)
    )
    with FeedbackLog(job.history) as log:
        labels = log.labels()
    comparison = {
        "other": name,
        "other_learned_anew": _learned_anew(rival) and not _learned_anew(job),
        "range": list(map(to_iso, span)),
        "settings": _differences(job.settings, rival.settings),
        "kept": len(kept),
        "gained": [alert for key, alert in theirs.items() if key not in ours],
        "lost": [alert for key, alert in ours.items() if key not in theirs],
        "precision": {"this": _labelled(ours, labels), "other": _labelled(theirs, labels)},
    }
    with History(job.history) as history:
        history.set_facts(comparison=comparison)
    (job.folder / "comparison.json").write_bytes(orjson.dumps(comparison, option=orjson.OPT_APPEND_NEWLINE))


def _learned_anew(job: Job) -> bool:
    return isinstance(job.task, Replay) and job.task.since is not None


def _findings(history: Path) -> dict[str, Alert]:
    with AlertLog(history) as log:
        return {alert.id: alert for alert in log if not alert.type.startswith("pipeline.")}


def _is_within(alert: Alert, span: Window) -> bool:
    """What is found in a window is stamped after the events that show it."""
    return span.start <= from_iso(alert.time) - (alert.type != AlertType.RECORD_OUTLIER) < span.end


def _renamed(
    theirs: dict[str, Alert], their_windows: Windows, ours: dict[str, Alert], our_windows: Windows
) -> dict[str, Alert]:
    """Other settings may give the same finding another id, so it takes that of its twin.

    They may also tell of one incident by another of its records, which is neither a gain nor a loss.
    """
    renamed, unmatched = dict(theirs), defaultdict(list)
    for key, alert in ours.items():
        if key not in theirs:
            unmatched[_subject(alert)].append(alert)
    for are_twins in (_are_one_finding, _are_one_incident):
        for alert in [alert for key, alert in renamed.items() if key not in ours]:
            alike, (start, end) = unmatched[_subject(alert)], _window(alert, their_windows)
            for other in alike:
                window = _window(other, our_windows)
                if window.start < end and start < window.end and are_twins(alert, other):
                    renamed[other.id] = renamed.pop(alert.id)
                    alike.remove(other)
                    break
    return renamed


def _subject(alert: Alert) -> tuple[object, ...]:
    return alert.type, alert.population, alert.entity_field, alert.entity


def _window(alert: Alert, windows: Windows) -> Window:
    return windows.around(from_iso(alert.window_start))


def _are_one_finding(a: Alert, b: Alert) -> bool:
    is_one_record = a.time == b.time and a.evidence.get("record_id") == b.evidence.get("record_id")
    return is_one_record or a.type != AlertType.RECORD_OUTLIER


def _are_one_incident(a: Alert, b: Alert) -> bool:
    return a.entity is not None and any(
        c in b.evidence.get("causes", ()) for c in a.evidence.get("causes", ())
    )


def _differences(ours: Settings, theirs: Settings) -> list[dict[str, Any]]:
    this, other = _by_key(ours), _by_key(theirs)
    return [
        {"key": key, "this": this.get(key), "other": other.get(key)}
        for key in this | other
        if this.get(key) != other.get(key)
    ]


def _by_key(settings: Settings) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, part in settings.model_dump(mode="json", exclude=DEPLOYMENT).items():
        values |= {f"[{name}] {key}": part[key] for key in part} if isinstance(part, dict) else {name: part}
    return values


def _labelled(alerts: dict[str, Alert], labels: dict[str, bool]) -> dict[str, int]:
    counts = Counter(labels[key] for key in alerts.keys() & labels.keys())
    return {"true": counts[True], "false": counts[False]}
