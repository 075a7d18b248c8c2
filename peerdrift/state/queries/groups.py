"""Groups: how entities move between them, and who is in one."""

from collections import defaultdict
from itertools import chain, islice
from math import inf

import numpy as np
import orjson

from peerdrift.state.queries.alert_rows import LISTED, NAMED
from peerdrift.state.queries.blocks import blocks_of_window, key_of, stored_windows
from peerdrift.state.queries.entities import alert_types, odd_records
from peerdrift.state.queries.reader import IN_SCOPE, IN_WINDOW, PAGE, Reader, Row

STEPS = 13  # from window to window in one flow diagram; more would not fit a laptop's screen
MOST_DRIFTERS = 40  # of one window, drawn one by one: the highest
MOST_SIZES = 500  # windows on a group's page: the latest
MOST_SAMPLED = 4000  # entities of one window that are read for the ranges of its groups
ITS_ALERTS = f"(select *, entity_field as field from {LISTED}) where {IN_WINDOW} and type = :type"

# SQLite takes the bare columns from the row that has the maximum.
LAST_SEEN = """
    group_id as id, name, cast(round(avg(size)) as integer) as usual_size,
    max(window_start) as last_window, count(*) as windows
"""


def flow_pages(db: Reader) -> list[list[str]]:
    """The closed windows, cut into diagrams from the latest back. Neighbours overlap."""
    starts = [start for (start,) in db.tuples("select window_start from windows where closed order by 1")]
    ends = range(len(starts), min(1, len(starts) - 1), -STEPS) if starts else ()
    return [starts[max(0, end - STEPS - 1) : max(end, STEPS + 1)] for end in ends]


def flow(db: Reader, *, population: str = "", field: str = "", window: str = "") -> Row | None:
    """The diagram that shows the moves into `window`, or else the latest."""
    pages = flow_pages(db)
    number = next((n for n, page in enumerate(pages) if page[0] < window), len(pages) - 1) if window else 0
    return flow_page(db, db.scope(population, field), pages, number) if pages else None


def flow_page(db: Reader, scope: Row, pages: list[list[str]], number: int) -> Row:
    return {
        **scope,
        "earlier": pages[number][0] if number + 1 < len(pages) else None,
        "later": pages[number - 1][-1] if number else None,
        "windows": [_window(db, {**scope, "start": start}) for start in pages[number]],
    }


def _window(db: Reader, key: Row) -> Row:
    drifters = f"""
        select id, entity, score, group_left, group_joined from {ITS_ALERTS} and entity is not null
        order by score desc limit :most
    """
    return {
        "start": key["start"],
        "groups": window_groups(db, key),
        "moves": db.tuples(f"select former_group, group_id, entities from moves where {IN_WINDOW}", **key),
        "shifts": db.rows(f"select id, group_shifted from {ITS_ALERTS}", type="group.shifted", **key),
        "drifts": db.value(
            f"select count(*) from {NAMED} where {IN_WINDOW} and type = 'entity.drifted'", **key
        ),
        "drifters": db.rows(drifters, type="entity.drifted", most=MOST_DRIFTERS, **key),
    }


def window_groups(db: Reader, key: Row) -> list[Row]:
    """`key` is a scope and a window's `start`."""
    found = db.rows(f"select group_id as id, name, size, telling_values from groups where {IN_WINDOW}", **key)
    return [{**row, "telling_values": orjson.loads(row["telling_values"])} for row in found]


def ranges(db: Reader, *, since: str, before: str, population: str = "", field: str = "") -> list[Row]:
    query = (
        "select window_start from windows where closed and window_start >= :since and window_start < :before"
    )
    starts = db.tuples(query, since=since, before=before)
    return [window_ranges(db, {**db.scope(population, field), "start": start}) for (start,) in starts]


def window_ranges(db: Reader, key: Row) -> Row:
    """For each group, the middle 80% of its members' numbers of records, as the lowest and the highest."""
    rows = chain.from_iterable(
        zip(block.figures["group"].tolist(), block.figures["records"].tolist(), strict=True)
        for block in blocks_of_window(db, key)
    )
    counts = defaultdict(list)
    for id, records in islice(rows, MOST_SAMPLED):
        counts[id].append(records)
    return {
        **key,
        "is_sample": sum(map(len, counts.values())) == MOST_SAMPLED,
        "groups": {str(id): _middle(sorted(each)) for id, each in counts.items()},
    }


def _middle(counts: list[int]) -> tuple[int, int]:
    return counts[len(counts) // 10], counts[~(len(counts) // 10)]


def lowest_flagged(db: Reader, key: Row) -> float | None:
    """The lowest drift score that raised an alert in that window."""
    score: float | None = db.value(f"select min(score) from {ITS_ALERTS}", type="entity.drifted", **key)
    return score


def groups(db: Reader, *, population: str = "", field: str = "") -> list[Row]:
    """Each group under its latest name, the largest and longest-lived first."""
    query = f"""
        select {LAST_SEEN} from windows cross join groups using (window_start) where {IN_SCOPE}
        group by group_id order by sum(size) desc, id
    """
    return db.rows(query, **db.scope(population, field))


def group(db: Reader, *, id: int, population: str = "", field: str = "") -> Row | None:
    query = f"""
        select window_start, size from windows cross join groups using (window_start)
        where {IN_SCOPE} and group_id = :id order by window_start desc limit :most
    """
    sizes = db.tuples(query, id=id, most=MOST_SIZES, **db.scope(population, field))
    return {"id": id, "sizes": sizes[::-1]} if sizes else None


def members(
    db: Reader,
    *,
    id: int,
    window: str,
    population: str = "",
    field: str = "",
    offset: int = 0,
    limit: int = PAGE,
) -> Row:
    """The highest risk first. Each is in the form of `entities.entity`, with this window alone."""
    scope = db.scope(population, field)
    found: list[tuple[float, float, str]] = []
    for block in blocks_of_window(db, {**scope, "start": window}):
        own = np.flatnonzero(block.figures["group"] == id)
        risks, scores = -block.figures["risk"][own].round(1), -block.figures["score"][own].round(3)
        ranks = np.fmin([risks, scores], inf).tolist()  # what is unknown comes last
        found += zip(*ranks, [block.names[row] for row in own.tolist()], strict=True)
    page = [{"entity": entity, **scope} for *_, entity in sorted(found)[offset : offset + limit]]
    windows = stored_windows(db, page, window, window)
    rows = [row | {"windows": windows[key_of(row)]} for row in page]
    for part, known in (("alerted", alert_types(db, rows)), ("odd", odd_records(db, rows))):
        for row in rows:
            row[part] = {start: each for start, each in known[key_of(row)].items() if start == window}
    return {"total": len(found), "rows": rows}


def every_group(db: Reader) -> list[Row]:
    """What `groups` and `group` answer, for all scopes in one pass."""
    query = f"""
        select population, field, {LAST_SEEN}, json_group_array(json_array(window_start, size)) as sizes
        from groups group by population, field, group_id order by sum(size) desc, id
    """
    return [{**row, "sizes": sorted(orjson.loads(row["sizes"]))[-MOST_SIZES:]} for row in db.rows(query)]
