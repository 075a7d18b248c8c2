"""Whom to look at now: the entities with the highest risks, and their risk over time."""

import math
from bisect import bisect_right
from collections import defaultdict
from heapq import nsmallest

import numpy as np

from peerdrift.state.entity_block import with_nulls
from peerdrift.state.queries.alert_rows import LISTED, NAMED, severity
from peerdrift.state.queries.alerts import FILTERS
from peerdrift.state.queries.blocks import KEY, Key, blocks_holding, blocks_of_window, key_of
from peerdrift.state.queries.entities import alert_types
from peerdrift.state.queries.reader import Reader, Row

SPANS = (2, 7, 30, 0)  # of the latest windows, to choose from; 0 is all of them
RANKED = 10  # entities
CANDIDATES = 5000  # the highest alerts, among whose entities those are; to rank all would take too long
FEWEST_WINDOWS = 30  # on the map, so that a short span has its past beside it
MOST_COLUMNS = 60  # with more windows, a column stands for several


def risk_map(db: Reader, *, latest: int = 0, field: str = "") -> Row:
    """Each row's `cells` have, for each of the `columns`, the highest risk and its window, or null."""
    starts = [start for (start,) in db.tuples("select window_start from windows order by 1")]
    since = starts[-latest:][0] if starts and latest else ""
    starts = starts[-max(latest, FEWEST_WINDOWS) :] if latest else starts
    step = math.ceil(len(starts) / MOST_COLUMNS) or 1
    columns, rows = starts[::step], _ranked(db, since, field)
    alerted = alert_types(db, rows)
    stored = defaultdict(list)
    for start, block, held in blocks_holding(db, rows, min(columns, default="")):
        for key, risk in zip(held.values(), with_nulls(block.figures["risk"][list(held)]), strict=True):
            stored[key].append((start, risk))
    for row in rows if columns else ():
        risks = stored[key_of(row)]
        risks += [(start, risk) for start, (_, risk) in alerted[key_of(row)].items() if start >= columns[0]]
        known = sorted((risk, start) for start, risk in risks if risk is not None)
        highest = {bisect_right(columns, start) - 1: (risk, start) for risk, start in known}
        row["cells"] = [highest.get(column) for column in range(len(columns))]
    return {"latest": latest, "field": field, "since": since, "step": step, "columns": columns, "rows": rows}


def _ranked(db: Reader, since: str, field: str) -> list[Row]:
    """By their unhandled alerts. Any room that is left goes to the highest of the last closed window."""
    query = f"""
        with unhandled as not materialized (
            select * from {LISTED} where entity is not null and window_start >= :since
                and :field in ('', entity_field) and {FILTERS["status"]}
        ),
        highest as (select entity from unhandled order by risk desc limit :candidates)
        select entity, population, entity_field as field, max(risk) as risk, count(*) as alerts,
            id, summary, window_start
        from unhandled where entity in highest
        group by 1, 2, 3 order by 4 desc, 5 desc, 1, 2, 3 limit :most
    """
    rows = db.rows(query, since=since, field=field, status="unhandled", candidates=CANDIDATES, most=RANKED)
    rows = [row | {"severity": severity(row["risk"])} for row in rows]
    return rows + (_without_alerts(db, since, field, RANKED - len(rows)) if len(rows) < RANKED else [])


def _without_alerts(db: Reader, since: str, field: str, most: int) -> list[Row]:
    start = db.value("select max(window_start) from moves")
    query = (
        "select distinct population, field from moves where window_start = :start and :field in ('', field)"
    )
    named = f"select entity, population, field from {NAMED} where window_start >= :since"
    alerted = set(db.tuples(named, since=since))
    highest: list[tuple[float, Key]] = []  # with negated risks
    for scope in db.rows(query, start=start, field=field):
        for block in blocks_of_window(db, {**scope, "start": start}):
            risks, least = block.figures["risk"], -highest[-1][0] if len(highest) == most else 0
            found = (
                (-float(risks[row]), (block.names[row], scope["population"], scope["field"]))
                for row in np.flatnonzero((risks > 0) & (risks >= least))
            )
            highest = nsmallest(most, [*highest, *(pair for pair in found if pair[1] not in alerted)])
    return [
        dict(zip(KEY, key, strict=True), risk=-risk, alerts=0, window_start=start) for risk, key in highest
    ]
