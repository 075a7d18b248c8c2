"""Groups: how entities move between them, and who is in one."""

import orjson

from peerdrift.state.queries.alerts import LISTED
from peerdrift.state.queries.reader import PAGE, Reader, Row

STEPS = 13  # from window to window in one flow diagram; more would not fit a laptop's screen
MOST_DRIFTERS = 40  # of one window, drawn one by one: the highest
MOST_SIZES = 500  # windows on a group's page: the latest

# SQLite takes the bare columns from the row that has the maximum.
LAST_SEEN = "group_id as id, name, size, max(window_start) as last_window, count(*) as windows"


def flow_pages(db: Reader) -> list[list[str]]:
    """The closed windows, cut into diagrams from the latest back. Neighbours overlap."""
    starts = [start for (start,) in db.tuples("select window_start from windows where closed order by 1")]
    ends = range(len(starts), min(1, len(starts) - 1), -STEPS) if starts else ()
    return [starts[max(0, end - STEPS - 1) : max(end, STEPS + 1)] for end in ends]


def flow(db: Reader, *, population: str = "", window: str = "") -> Row | None:
    """The diagram that shows the moves into `window`, or else the latest."""
    pages = flow_pages(db)
    number = next((n for n, page in enumerate(pages) if page[0] < window), len(pages) - 1) if window else 0
    return flow_page(db, population, pages, number) if pages else None


def flow_page(db: Reader, population: str, pages: list[list[str]], number: int) -> Row:
    return {
        "population": population,
        "earlier": pages[number][0] if number + 1 < len(pages) else None,
        "later": pages[number - 1][-1] if number else None,
        "windows": [window_groups(db, population, start) for start in pages[number]],
    }


def window_groups(db: Reader, population: str, start: str) -> Row:
    key, here = (
        {"population": population, "start": start},
        "window_start = :start and population = :population",
    )
    found = db.rows(f"select group_id as id, name, size, telling_values from groups where {here}", **key)
    drifted = f"from {LISTED} where {here} and type = 'entity.drifted'"
    [(drifts, lowest)] = db.tuples(f"select count(*), min(score) {drifted}", **key)
    return {
        "start": start,
        "groups": [{**row, "telling_values": orjson.loads(row["telling_values"])} for row in found],
        "moves": db.tuples(f"select former_group, group_id, entities from moves where {here}", **key),
        "shifts": db.rows(
            f"select id, group_shifted from {LISTED} where {here} and type = 'group.shifted'", **key
        ),
        "drifts": drifts,
        "lowest_flagged": lowest,
        "drifters": db.rows(
            f"select id, entity, score, group_left, group_joined {drifted} order by score desc limit :most",
            most=MOST_DRIFTERS,
            **key,
        ),
    }


def groups(db: Reader, *, population: str = "") -> list[Row]:
    """Each group as it was last seen."""
    query = f"""
        select {LAST_SEEN}
        from windows cross join groups using (window_start) where population = :population
        group by group_id order by last_window desc, size desc, id
    """
    return db.rows(query, population=population)


def group(db: Reader, *, id: int, population: str = "") -> Row | None:
    query = """
        select window_start, size from windows cross join groups using (window_start)
        where population = :population and group_id = :id order by window_start desc limit :most
    """
    sizes = db.tuples(query, population=population, id=id, most=MOST_SIZES)
    return {"id": id, "population": population, "sizes": sizes[::-1]} if sizes else None


def members(
    db: Reader, *, id: int, window: str, population: str = "", offset: int = 0, limit: int = PAGE
) -> Row:
    """The oddest first."""
    key = {"window": window, "population": population, "id": id}
    within = (
        "from entity_windows where window_start = :window and population = :population and group_id = :id"
    )
    query = f"""
        select entity, population, records, round(score, 3) as score, former_group, reason, top_values
        {within} order by 4 desc, entity limit :limit offset :offset
    """
    rows = db.rows(query, limit=limit, offset=offset, **key)
    return {
        "total": db.value(f"select count(*) {within}", **key),
        "rows": [{**row, "top_values": orjson.loads(row["top_values"])} for row in rows],
    }


def every_group(db: Reader) -> list[Row]:
    """What `groups` and `group` answer, for all populations in one pass."""
    query = f"""
        select population, {LAST_SEEN}, json_group_array(json_array(window_start, size)) as sizes
        from groups group by population, group_id order by last_window desc, size desc, id
    """
    return [{**row, "sizes": sorted(orjson.loads(row["sizes"]))[-MOST_SIZES:]} for row in db.rows(query)]
