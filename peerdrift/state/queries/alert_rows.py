"""The rows that all questions about alerts start from, and what each gets before it is shown."""

from collections.abc import Iterable, Iterator
from dataclasses import fields

import orjson

from peerdrift.alerting.explanations.blocks import when
from peerdrift.alerting.explanations.labels import remarks
from peerdrift.core.alerts import Alert
from peerdrift.core.feedback import Silence
from peerdrift.core.risk import severity_of
from peerdrift.core.windows import to_iso
from peerdrift.state.queries.reader import Reader, Row
from peerdrift.state.queries.silences import in_force

# Each expression is spelt as in the index, which is how SQLite knows to take it from there.
LISTED = """(
    select position, id, type, time, entity, entity_field, window_start, score, risk, story, notify,
        json_extract(body, '$.population') as population,
        json_extract(body, '$.summary') as summary,
        json_extract(body, '$.evidence.left.id') as group_left,
        json_extract(body, '$.evidence.joined.id') as group_joined,
        json_extract(body, '$.evidence.group.id') as group_shifted
    from alerts indexed by alerts_listed
)"""
# A row for each entity that an alert is about. A flood is about many, and has the risk of its worst.
NAMED = f"""(
    select entity, entity_field as field, population, window_start, type, risk, risk as own_risk
    from {LISTED} where entity is not null
    union all select e.entity, field, population, window_start, type, risk, null
    from alert_entities e cross join alerts on id = alert_id
)"""
LABELS = """(
    select alert_id, is_true, everybody from feedback
    where number in (select max(number) from feedback where alert_id is not null group by alert_id)
        and is_true is not null
)"""


def severity(risk: float | None) -> str | None:
    return None if risk is None else severity_of(risk)


def completed(db: Reader, rows: Iterable[Row]) -> Iterator[Row]:
    """Alerts, listed or with a `body`, with their labels and with `happened`, the time to show.

    What is found when a window closes has happened in that window, and is shown under its start.
    """
    labels = {id: (bool(is_true), bool(all)) for id, is_true, all in db.tuples(f"select * from {LABELS}")}
    ends = {end for (end,) in db.tuples("select window_end from windows")}
    silences = in_force(db)
    for row in rows:
        row |= orjson.loads(row.pop("body", "{}"))
        row["label"], row["everybody"] = labels.get(row["id"], (None, False))
        row["happened"] = row["window_start" if row["time"] in ends else "time"]
        row["severity"] = severity(row.setdefault("risk", None))
        row.setdefault("entity_field", None)  # a comparison of an earlier release has none
        groups = [row.get(f"group_{part}") for part in ("left", "joined", "shifted")]
        if "evidence" in row:
            groups = [
                group.get("id")
                for key in ("left", "joined", "group")
                if isinstance(group := row["evidence"].get(key), dict)
            ]
            row["entities"] = [row["entity"]] if row["entity"] else row["evidence"].get("entities", [])
        row["groups"] = [group for group in groups if group is not None]
        # One of the oddest records may be no alert. A label keeps one that the log has dropped.
        row["was_raised"] = "flagged" not in row or row["position"] is not None or row["id"] in labels
        until = _silenced_until(row, silences) if silences else None
        yield row | {"remarks": remarks(row, when(to_iso(until), db.zone)[:16] if until else "")}


def _silenced_until(row: Row, silences: list[Silence]) -> int | None:
    """When the last silence ends that mutes its like. That may have been given after it was raised."""
    groups = {key: {"id": id} for key, id in zip(("left", "joined"), row["groups"], strict=False)}
    alert = Alert(**{field.name: row.get(field.name) for field in fields(Alert)} | {"evidence": groups})  # type: ignore[arg-type]
    return max((silence.until for silence in silences if silence.mutes(alert)), default=None)
