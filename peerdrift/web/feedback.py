"""Giving labels and silences, with the same checks for the dashboard and the command line."""

import os
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from peerdrift.alerting.explanations.labels import label_words
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.feedback import Feedback, Label, Silence
from peerdrift.core.windows import span_length, to_iso, to_stamp
from peerdrift.errors import UsageError
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.history import find_history
from peerdrift.state.queries import entities, groups, overview
from peerdrift.state.queries.reader import Reader, Row, reading
from peerdrift.state.queries.silences import silences
from peerdrift.web.names_and_times import (
    advice_on_name,
    read_time,
    require_alert,
    require_field,
    require_text,
)

PARTS = ("entity", "group", "type", "population", "field")
WHEN_IT_COUNTS = {
    "run": "The run takes it up as it goes, or at its next start.",
    "scan": "It takes effect when the same input is scanned into this folder again.",
}


def give_label(folder: Path, id: str, is_true: bool | None, everybody: bool = False) -> str:
    """Like the other two, it answers with what was done, in words."""
    with reading(folder) as db:
        found, run = require_alert(db, id), overview.status(db)
    alert = Alert(**{field.name: found[field.name] for field in fields(Alert)})
    if alert.type.startswith("pipeline."):
        raise UsageError(
            f"{id} is about the pipeline itself, which learns nothing from a label. Silence its type."
        )
    if everybody and is_true is not False:
        raise UsageError("Only a false label can cover everybody. Leave that out.")
    if is_true is None and found["label"] is None:
        return f"{id} has no label, so nothing was cleared."
    label = Label(alert, is_true, everybody)
    return f"{label_words(label)} {_add(folder, run, label)}"


def give_silence(folder: Path, until: str | None = None, span: str | None = None, **parts: Any) -> str:
    with reading(folder) as db:
        run, silence = overview.status(db), _checked(db, Silence(0, **parts))
        silence = replace(silence, until=_end(until, span, run))
        doubt = _never_seen(db, silence)
    if run.get("mode") == "run" and run.get("clock") and silence.until <= read_time(run["clock"]):
        raise UsageError(f"The stream has already reached {run['clock']}. Give a later end.")
    done = f"Silenced {describe(asdict(silence), run)} until {to_iso(silence.until)}."
    return f"{done} {_add(folder, run, silence)} {doubt}".rstrip()


def lift_silence(folder: Path, **parts: Any) -> str:
    """The field may be left out if only one silence has the other parts."""
    with reading(folder) as db:
        run, given = overview.status(db), silences(db)
    alike = [s for s in given if all(s[name] == parts.get(name) for name in PARTS if name != "field")]
    exact = [s for s in alike if s["field"] == parts.get("field")]
    match exact or ([] if parts.get("field") else alike):
        case [found]:
            lifted = Silence(0, **{name: found[name] for name in PARTS})
            return f"Lifted the silence of {describe(found, run)}. {_add(folder, run, lifted)}"
        case []:
            raise UsageError("No silence has exactly these parts. `peerdrift silence DIR` lists them.")
    raise UsageError(f"Which one? Add --field {' or --field '.join(s['field'] for s in alike)}.")


def describe(silence: Row, run: Row) -> str:
    shown = (
        PARTS if len(run["entity_fields"]) > 1 or all(silence[n] is None for n in PARTS[:-1]) else PARTS[:-1]
    )
    words = {"entity": "entities like"} if silence["is_pattern"] else {}
    return ", ".join(
        f"{words.get(name, name)} {silence[name]}" for name in shown if silence[name] is not None
    )


def _checked(db: Reader, silence: Silence) -> Silence:
    """With the field of its entity or group, so that it never mutes a namesake in another."""
    entity, group, kind, population, field = silence.parts
    partitioned = overview.status(db).get("fields", {}).get("partition_by")
    require_text(entity, population)
    require_field(db, field)
    if silence == Silence(0):
        raise UsageError("Say what to silence: an entity, a group, a type, a field or a population.")
    if kind not in (None, *AlertType):
        raise UsageError(f"{kind!r} is not a type of alert. The types are {', '.join(AlertType)}.")
    if partitioned and group is not None and population is None:
        raise UsageError(f"Each {partitioned} numbers its own groups. Name the population too.")
    if population is not None and not partitioned:
        raise UsageError("These events are not split into populations. Leave the population out.")
    if entity is not None and not entities.scopes_of(db, entity, population, field):
        entity = entity.strip() or entity  # a pasted name often brings a space along
        silence = replace(silence, entity=entity, is_pattern="*" in entity or "?" in entity)
    if field is None and (entity, group) != (None, None):
        holders = [name for name in db.entity_fields if _holds(db, replace(silence, field=name))]
        if len(choices := holders or db.entity_fields) > 1:
            subject = f"group {group}" if entity is None else repr(entity)
            raise UsageError(f"Which field is {subject} of? Add --field {' or --field '.join(choices)}.")
        field = next(iter(choices), None)
    return replace(silence, field=field)


def _holds(db: Reader, silence: Silence) -> bool:
    """Whether the history has its entity, or else its group."""
    entity, group, _, population, field = silence.parts
    if entity is not None:
        return bool(entities.scopes_of(db, entity, population, field, is_pattern=silence.is_pattern))
    return group is None or bool(groups.group(db, id=group, population=population or "", field=field or ""))


def _never_seen(db: Reader, silence: Silence) -> str:
    """It may be a slip. It is not refused, since an account can be silenced before its first event."""
    entity, group, _, population, _ = silence.parts
    where = "" if population is None else f" in population {population!r}"
    if entity is not None and not _holds(db, silence):
        return f"But the history holds no entity {entity!r}{where}. {advice_on_name(db, entity)}"
    if not _holds(db, replace(silence, entity=None)):
        return f"But the history holds no group {group}{where}. Check its number."
    if population is not None and not overview.has_population(db, population):
        return f"But the history holds no entity{where}. Check its name."
    return ""


def _end(until: str | None, span: str | None, run: Row) -> int:
    if until is not None and span is None:
        return read_time(until, run.get("fields", {}).get("timezone", "UTC"))
    if span is None or until is not None:
        raise UsageError("Say when the silence ends: either until a time, or for a span such as 7d.")
    now = to_stamp(datetime.now(UTC).replace(microsecond=0))
    try:
        return max(now, read_time(run["clock"]) if run.get("clock") else now) + span_length(span)
    except ValueError as error:
        raise UsageError(f"{error}.") from None


def _add(folder: Path, run: Row, feedback: Feedback) -> str:
    mode = run.get("mode", "run")
    if mode not in WHEN_IT_COUNTS:
        raise UsageError("This is a replay's output, which no run reads. Give it to the run's state folder.")
    path = find_history(folder)
    if not os.access(path, os.W_OK) or not os.access(folder, os.W_OK):
        raise UsageError(f"{path} is read-only. Check its permissions and its folder's.")
    with FeedbackLog(path) as log:
        log.add(feedback)
    return WHEN_IT_COUNTS[mode]
