"""Alerts: the searchable list, and one alert with its evidence."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import chain, zip_longest

import orjson

from peerdrift.alerting.explanations.blocks import when
from peerdrift.alerting.explanations.labels import remarks
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.feedback import Silence
from peerdrift.core.risk import severity_of
from peerdrift.core.windows import to_iso
from peerdrift.state.history import THE_ODDEST
from peerdrift.state.queries.reader import PAGE, Reader, Row
from peerdrift.state.queries.search import holds_words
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
FLOODED = "(select group_concat(e.entity, ' ') from alert_entities e where alert_id = id)"
SEARCHED = f"summary || ' ' || coalesce(entity, {FLOODED}, '') || ' ' || population || ' ' || id"
# client/offline.js has the same filters and orders, for the report.
FILTERS = {
    "type": "instr(type, :type) = 1",
    "entity": "(entity = :entity or id in (select alert_id from alert_entities where entity = :entity))",
    "field": "entity_field = :field",
    "population": "population = :population",
    "group": "cast(:group as integer) in (group_left, group_joined, group_shifted)",
    "story": "story = :story",
    "least_risk": "risk >= cast(:least_risk as real)",
    "besides": "id != :besides",
    "since": "window_start >= :since",
    "before": "window_start < :before",
    "about": "(entity is null) = (:about = 'many')",
    "status": f"""case :status
        when 'unhandled' then notify and risk is not null and id not in (select alert_id from {LABELS})
        when 'muted' then not notify
        when 'unlabelled' then id not in (select alert_id from {LABELS})
        else id in (select alert_id from {LABELS} where is_true = (:status = 'true'))
    end""",
}
NEWEST = "window_start desc, iif(time in (select window_end from windows), window_start, time) desc"
ORDERS = {"risk": "risk desc, score desc", "score": "score desc"}


def alerts(
    db: Reader,
    *,
    search: str = "",
    sort: str = "",
    fold: str = "",
    offset: int = 0,
    limit: int = PAGE,
    **filters: str,
) -> Row:
    """The newest first, unless `sort` is `risk` or `score`.

    With `fold`, a story has one row. That is its highest alert that matches, with all its others in `rest`.
    """
    if filters.keys() & {"entity", "group"}:
        filters.setdefault("field", db.first_field)
    matches, words = holds_words(SEARCHED, search)
    where = " and ".join([*(FILTERS[name] for name in filters), matches])
    if fold:
        words["folded"] = _folded(db, where, filters | words)
        where += " and position not in (select value from json_each(:folded))"
    order = ORDERS.get(sort, f"{NEWEST}, {ORDERS['risk']}")
    query = (
        f"select * from {LISTED} where {where} order by {order}, position desc limit :limit offset :offset"
    )
    rows = list(completed(db, db.rows(query, limit=limit, offset=offset, **filters, **words)))
    total = len(rows)
    if offset or total == limit:
        total = db.value(f"select count(*) from {LISTED} where {where}", **filters, **words)
    return {"total": total, "rows": _with_stories(db, rows) if fold else rows}


def _folded(db: Reader, where: str, values: dict[str, str]) -> str:
    """The positions of the alerts that are not their story's highest, as JSON. Most stories have none."""
    query = f"""
        select json_group_array(position) from (
            select position, row_number() over (partition by story order by {ORDERS["risk"]}, position desc) n
            from {LISTED} where story in (select story from alerts group by 1 having count(*) > 1) and {where}
        ) where n > 1
    """
    return str(db.value(query, **values))


def _with_stories(db: Reader, rows: list[Row]) -> list[Row]:
    query = f"""
        select * from {LISTED.replace("alerts_listed", "alerts_by_story")}
        where story in (select value from json_each(:stories)) order by {ORDERS["risk"]}, position desc
    """
    told = list(completed(db, db.rows(query, stories=orjson.dumps([row["story"] for row in rows]).decode())))
    return [
        row | {"rest": [each for each in told if each["story"] == row["story"] and each["id"] != row["id"]]}
        for row in rows
    ]


def alert(db: Reader, *, id: str) -> Row | None:
    """Its `position` is None if the log lacks it: it is a label's copy, or one of the oddest records."""
    for query in (
        "select body, position, notify from alerts where id = :id",
        "select body, null as position, null as notify from feedback where alert_id = :id",
    ):
        for found in completed(db, db.rows(query, id=id)):
            return found
    return next((record for record in oddest_records(db) if record["id"] == id), None)


def about_record(db: Reader, record_id: str) -> str | None:
    """The id of its alert."""
    query = f"""
        select json_extract(body, '$.id')
        from (
            select body from alerts union all select body from feedback
            union all select body from {THE_ODDEST}
        )
        where json_extract(body, '$.evidence.record_id') = :record_id limit 1
    """
    found: str | None = db.value(query, record_id=record_id)
    return found


def oddest_records(db: Reader) -> list[Row]:
    query = f"""
        select odd.body, position, notify, row, flagged from {THE_ODDEST} odd
        left join alerts on id = json_extract(odd.body, '$.id') order by odd.score desc, ordinal
    """
    return list(completed(db, db.rows(query)))


def highest_first(db: Reader) -> Iterator[Row]:
    """Every alert with its evidence. The types take turns, so that a report holds the highest of each."""
    query = f"select position from {LISTED} where type = :type order by {ORDERS['risk']}, position desc"
    ranked = [db.tuples(query, type=kind) for kind in AlertType]
    whole = "select body, position, notify from alerts where position = :at"
    positions = filter(None, chain.from_iterable(zip_longest(*ranked)))
    return completed(db, (db.rows(whole, at=position)[0] for (position,) in positions))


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
