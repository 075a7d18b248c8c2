"""Entities: the searchable list, and all that is known of one."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, repeat

import orjson

from peerdrift.state.history import EXCUSED
from peerdrift.state.queries.alert_rows import NAMED, severity
from peerdrift.state.queries.blocks import Key, blocks_holding, key_of, stored_windows
from peerdrift.state.queries.reader import IN_SCOPE, PAGE, Reader, Row
from peerdrift.state.queries.search import holds_words

MOST_RECORDS = 200  # flagged records on an entity's page: the latest
MOST_ALIKE = 5  # names that are offered for one that is unknown
MINE = f"entity = :entity and {IN_SCOPE}"
MOST_BLOCKS = 50_000  # that are searched for many entities at once, which takes about two seconds

# For each entity and window, the types of its alerts and the highest risk of those about it alone.
AlertTypes = defaultdict[Key, dict[str, tuple[tuple[str, ...], float | None]]]


def entities(db: Reader, *, search: str = "", field: str = "", offset: int = 0, limit: int = PAGE) -> Row:
    """Those with alerts first, by their highest risk, and then all others by name."""
    matches, words = holds_words("entity || ' ' || population", search)
    query = f"""
        select entity, population, field, max(risk) as risk, count(type) as alerts, count(*) over () as total
        from (
            select entity, population, field, risk, type from {NAMED}
            union all select entity, population, field, null, null from entities
        )
        where :field in ('', field) and {matches}
        group by 1, 2, 3 order by 4 desc, 5 desc, 1, 2, 3 limit :limit offset :offset
    """
    rows = db.rows(query, field=field, limit=limit, offset=offset, **words)
    totals = [row.pop("total") for row in rows]
    return {
        "total": max(totals, default=0),
        "rows": [row | {"severity": severity(row["risk"])} for row in rows],
    }


def entity(db: Reader, *, entity: str, population: str = "", field: str = "") -> Row | None:
    """Its `windows` have the cells of an `EntityBlock`. `alerted` and `odd` give its findings by window."""
    key = {"entity": entity, **db.scope(population, field)}
    [known] = _completed(db, [key])
    exists = known["windows"] or known["alerted"] or known["odd"]
    return known if exists or db.value(f"select 1 from entities where {MINE}", **key) else None


def many_entities(db: Reader, listed: list[Row], most_windows: int) -> Iterator[Row]:
    """The first listed rows with what `entity` answers, until they have about that many windows together."""
    windows = db.value("select count(*) from windows") or 1
    if db.value("select count(*) from entity_blocks") > MOST_BLOCKS:
        listed = listed[: 1 + MOST_BLOCKS // windows]
    usual = db.value("select total(entities) / (select count(*) from entities) from moves") or 0
    counts: Iterable[float] = repeat(usual, len(listed))
    if usual < windows / 2:  # some may then have many times the usual number
        found = Counter(key for *_, rows in blocks_holding(db, listed) for key in rows.values())
        counts = (found[key_of(row)] for row in listed)
    return _completed(db, listed[: 1 + bisect_right(list(accumulate(counts)), most_windows)])


def alert_types(db: Reader, listed: list[Row]) -> AlertTypes:
    found: AlertTypes = defaultdict(dict)
    query = f"""
        select entity, population, field, window_start, group_concat(distinct type), max(own_risk)
        from {NAMED} where entity in (:names) group by 1, 2, 3, 4
    """
    for entity, population, field, start, types, risk in db.about(query, [row["entity"] for row in listed]):
        found[entity, population, field][start] = tuple(types.split(",")), risk
    return found


def odd_records(db: Reader, listed: list[Row]) -> defaultdict[Key, dict[str, int]]:
    """How many each entity has in each window. Times compare as text only without a fraction of a second."""
    found: defaultdict[Key, dict[str, int]] = defaultdict(dict)
    query = f"""
        select entity, population, field,
            (select max(window_start) from windows where window_start <= substr(time, 1, 19) || 'Z'), count(*)
        from flagged_records where entity in (:names) and score != {EXCUSED} group by 1, 2, 3, 4
    """
    for entity, population, field, start, count in db.about(query, [row["entity"] for row in listed]):
        found[entity, population, field][start] = count
    return found


def excused_records(db: Reader, key: Row) -> list[Row]:
    """An entity's latest odd records that were habits."""
    return _latest_records(db, key, "=")


def names_like(db: Reader, name: str) -> list[str]:
    """Some names that hold all or most of this one."""
    for search in (name, name[:-1], name[: len(name) // 2]):
        if search.strip() and (alike := entities(db, search=search, limit=MOST_ALIKE)["rows"]):
            return list(dict.fromkeys(row["entity"] for row in alike))
    return []


def scopes_of(
    db: Reader, entity: str, population: str | None, field: str | None, *, is_pattern: bool = False
) -> list[Row]:
    """Each population and field that holds this name, of those that are asked for."""
    tables = ("entities", "flagged_records", NAMED)
    matches = "entity glob replace(:entity, '[!', '[^')" if is_pattern else "entity = :entity"
    query = " union ".join(f"select population, field from {name} where {matches}" for name in tables)
    found = db.rows(query, entity=entity)
    return [row for row in found if population in (None, row["population"]) and field in (None, row["field"])]


def _completed(db: Reader, listed: list[Row]) -> Iterator[Row]:
    windows, alerted, odd = stored_windows(db, listed), alert_types(db, listed), odd_records(db, listed)
    for row in listed:
        key = key_of(row)
        records = _latest_records(db, row, "!=") if odd[key] else []
        yield {**row, "windows": windows[key], "alerted": alerted[key], "odd": odd[key], "records": records}


def _latest_records(db: Reader, key: Row, comparison: str) -> list[Row]:
    query = f"""
        select time, score, record from flagged_records where {MINE} and score {comparison} {EXCUSED}
        order by ordinal desc limit :most
    """
    return [row | {"record": orjson.loads(row["record"])} for row in db.rows(query, most=MOST_RECORDS, **key)]
