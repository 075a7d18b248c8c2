"""Entities: the searchable list, and all that is known of one."""

import orjson

from peerdrift.state.queries.alerts import LISTED
from peerdrift.state.queries.reader import PAGE, Reader, Row
from peerdrift.state.queries.search import holds_words

MOST_RECORDS = 200  # flagged records on an entity's page: the latest
WINDOW_COLUMNS = ("window_start", "records", "score", "former_group", "group", "reason", "values")


def entities(db: Reader, *, search: str = "", offset: int = 0, limit: int = PAGE) -> Row:
    """Drifters first, then those with odd records, then all others by name."""
    matches, words = holds_words("entity || ' ' || population", search)
    query = f"""
        select entity, population,
            sum(type = 'entity.drifted') as drifts, sum(type = 'record.outlier') as odd_records,
            count(*) over () as total
        from (select entity, population, type from {LISTED} union all select *, '' from entities)
        where entity is not null and {matches}
        group by 1, 2 order by drifts desc, odd_records desc, 1, 2 limit :limit offset :offset
    """
    rows = db.rows(query, limit=limit, offset=offset, **words)
    totals = [row.pop("total") for row in rows]
    return {"total": max(totals, default=0), "rows": rows}


def entity(db: Reader, *, entity: str, population: str = "") -> Row | None:
    """Its `windows` are lists in the order of WINDOW_COLUMNS, which halves their room in a report."""
    key = {"entity": entity, "population": population}
    mine = "entity = :entity and population = :population"
    windows = db.tuples(
        f"""
        select window_start, e.records, round(score, 3), former_group, group_id, reason, top_values
        from windows cross join entity_windows e using (window_start) where {mine} order by window_start
        """,
        **key,
    )
    flagged = db.value(f"select count(*) from flagged_records where {mine}", **key)
    if not (windows or flagged or db.value(f"select 1 from entities where {mine}", **key)):
        return None
    query = f"select time, score, record from flagged_records where {mine} order by ordinal desc limit :most"
    records = db.rows(query, most=MOST_RECORDS, **key) if flagged else []
    return {
        **key,
        "windows": [(*row, orjson.loads(values)) for *row, values in windows],
        "flagged": flagged,
        "records": [{**row, "record": orjson.loads(row["record"])} for row in records],
    }


def populations_of(db: Reader, entity: str) -> list[str]:
    query = """
        select population from entities where entity = :entity
        union select population from flagged_records where entity = :entity
    """
    return [population for (population,) in db.tuples(query, entity=entity)]
