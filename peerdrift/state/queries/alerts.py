"""Alerts: the searchable list, and one alert with its evidence."""

from collections.abc import Iterator
from itertools import chain, zip_longest

import orjson

from peerdrift.core.alerts import AlertType
from peerdrift.state.history import THE_ODDEST
from peerdrift.state.queries.alert_rows import LABELS, LISTED, completed
from peerdrift.state.queries.reader import PAGE, Reader, Row
from peerdrift.state.queries.search import holds_words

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
    return [row | {"flagged": bool(row["flagged"])} for row in completed(db, db.rows(query))]


def highest_first(db: Reader) -> Iterator[Row]:
    """Every alert with its evidence. The types take turns, so that a report holds the highest of each."""
    query = f"select position from {LISTED} where type = :type order by {ORDERS['risk']}, position desc"
    ranked = [db.tuples(query, type=kind) for kind in AlertType]
    whole = "select body, position, notify from alerts where position = :at"
    positions = filter(None, chain.from_iterable(zip_longest(*ranked)))
    return completed(db, (db.rows(whole, at=position)[0] for (position,) in positions))
