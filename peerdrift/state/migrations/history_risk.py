"""Format 2 of the history, which adds entity fields, risks, stories and floods."""

from sqlite3 import Connection
from typing import Any

import orjson

from peerdrift.core.risk import risk_of, severity_of

FIELD = "coalesce((select json_extract(value, '$.entity') from facts where name = 'fields'), '')"

COLUMNS = f"""
alter table feedback add column everybody integer not null default 0;
alter table alerts add column risk real;
alter table alerts add column entity_field text;
alter table alerts add column story text;
create table alert_entities (
    entity text,
    field text,
    population text,
    alert_id text,
    primary key (entity, field, population, alert_id)
) without rowid;
create index alert_entities_by_alert on alert_entities (alert_id);
create index alerts_by_story on alerts (story);
drop index alerts_listed;
-- All that queries/alerts.py lists and searches, so that it reads no evidence.
create index alerts_listed on alerts (
    window_start, type, score, id, time, entity, notify, risk, entity_field, story,
    json_extract(body, '$.population'),
    json_extract(body, '$.summary'),
    json_extract(body, '$.evidence.left.id'),
    json_extract(body, '$.evidence.joined.id'),
    json_extract(body, '$.evidence.group.id')
);
insert into facts select 'entity_fields', iif({FIELD} = '', '[]', json_array({FIELD}))
from facts where name = 'fields';
update feedback set body = json_set(body, '$.field', nullif({FIELD}, ''))
where alert_id is null
    and coalesce(json_extract(body, '$.entity'), json_extract(body, '$.group')) is not null;
"""


def add_fields(db: Connection) -> None:
    """`field` follows `population`, also in the key. To change a key, SQLite needs a new table."""
    for table in ("groups", "moves", "flagged_records"):
        columns = list(db.execute('select name, type, "notnull", pk from pragma_table_info(?)', [table]))
        columns.insert(2, ("field", "text", False, True))
        defined = ", ".join(f"{name} {kind}{' not null' * is_needed}" for name, kind, is_needed, _ in columns)
        key = ", ".join(name for name, *_, is_in_key in columns if is_in_key)
        values = ", ".join(FIELD if name == "field" else name for name, *_ in columns)
        db.execute(f"create table new ({defined}, primary key ({key})) without rowid")
        db.execute(f"insert into new select {values} from {table}")
        db.execute(f"drop table {table}")
        db.execute(f"alter table new rename to {table}")


def add_risks(db: Connection) -> None:
    (field,) = db.execute(f"select nullif({FIELD}, '')").fetchone()
    db.create_function("upgraded", 1, lambda body: _upgraded(body, field))
    db.execute("update feedback set body = upgraded(body) where alert_id is not null")
    db.execute("update oddest_records set body = upgraded(body)")
    db.execute("update alerts set body = upgraded(body)")
    db.execute(
        "update alerts set (risk, entity_field, story) = (json_extract(body, '$.risk'),"
        " json_extract(body, '$.entity_field'), json_extract(body, '$.story'))"
    )


def _upgraded(body: str, field: str | None) -> str:
    """A drift's distance from its limit was not stored, so it has the risk of the limit."""
    alert = orjson.loads(body)
    if not alert["type"].startswith("pipeline."):
        risk = round(risk_of(float(alert["evidence"].get("times_the_limit", 1))), 1)
        alert["evidence"]["causes"] = _causes(alert["type"], alert["evidence"])
        alert |= {"entity_field": field, "risk": risk, "severity": severity_of(risk), "story": alert["id"]}
    return orjson.dumps(alert).decode()


def _causes(kind: str, evidence: dict[str, Any]) -> dict[str, float]:
    """As the detectors name them, so that stored labels go on covering their like."""
    if pair := evidence.get("unlikely_pair"):
        return {" with ".join(sorted(f"{name}={value}" for name, value in pair["values"].items())): 1}
    if kind == "record.outlier":
        return {
            f"{odd['field']} {'high' if odd['deviations_from_nearest'] > 0 else 'low'}": (
                abs(odd["value"] - (odd["usual"] or 0)) or 1
            )
            for odd in evidence["odd_fields"]
        }
    prefix = f"group {evidence['group']['id']} " if kind == "group.shifted" else ""
    places = [f"group {evidence['joined']['id']}"] if evidence["joined"] else []
    return {
        f"{prefix}to {place}": 1 for place in places or (item["value"] for item in evidence["values_gained"])
    }
