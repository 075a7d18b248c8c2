"""The run as a whole: its facts, its timeline, its feedback, and a replay's comparison."""

import fcntl
import math
import os
from bisect import bisect_right
from collections import Counter
from pathlib import Path

import orjson

from peerdrift.state.queries.alert_rows import LISTED, completed
from peerdrift.state.queries.reader import Reader, Row

MOST_BARS = 120  # on the timeline; with more windows, a bar stands for several
MOST_POPULATIONS = 1000  # offered for choice: the largest
MOST_COMPARED = 500  # gained alerts that are listed, and lost ones: the highest


def status(db: Reader) -> Row:
    """Cheap enough to ask every few seconds. It changes whenever a view may have changed."""
    facts = db.tuples("select name, value from facts where name not in ('comparison', 'foundations')")
    [revision] = db.tuples(
        "select (select max(position) from alerts), (select max(number) from feedback),"
        " (select max(window_start) from windows where closed), (select max(id) from entity_blocks)"
    )
    known = {name: orjson.loads(value) for name, value in facts}
    return {
        **known,
        "entity_fields": db.entity_fields,
        "has_comparison": bool(db.value("select 1 from facts where name = 'comparison'")),
        "revision": revision,
        "is_stopped": known.get("mode") == "run" and not _is_locked(db.folder),
    }


def overview(db: Reader) -> Row:
    windows = db.tuples("select window_start, window_end, records, closed from windows order by 1")
    counts = db.tuples(f"select window_start, type, count(*) from {LISTED} group by 1, 2")
    step = math.ceil(len(windows) / MOST_BARS) or 1
    bars = [_bar(windows[first : first + step]) for first in range(0, len(windows), step)]
    starts, kinds = [bar["start"] for bar in bars], Counter[str]()
    for start, kind, count in counts:
        kinds[kind] += count
        if bars:
            bars[max(0, bisect_right(starts, start) - 1)]["alerts"][kind] += count
    return {**totals(db), "alerts": kinds, "windows_per_bar": step, "bars": bars}


def totals(db: Reader) -> Row:
    return {
        "windows": db.value("select count(*) from windows"),
        "entities": db.value("select count(*) from entities"),
        "entity_windows_judged": db.value("select coalesce(sum(judged), 0) from moves"),
    }


def windows(db: Reader) -> list[tuple[str, str, int]]:
    """The start and end of each, and whether it is closed; the latest first."""
    return db.tuples("select window_start, window_end, closed from windows order by 1 desc")


def populations(db: Reader) -> list[str]:
    query = "select population from entities group by 1 order by count(*) desc, 1 limit :most"
    return [population for (population,) in db.tuples(query, most=MOST_POPULATIONS)]


def has_population(db: Reader, population: str) -> bool:
    return bool(db.value("select 1 from entities where population = :name", name=population))


def is_closed(db: Reader, start: str) -> bool | None:
    """None if the history has no such window."""
    closed = db.value("select closed from windows where window_start = :start", start=start)
    return None if closed is None else bool(closed)


def given_labels(db: Reader) -> list[Row]:
    """The latest word on each alert, newest first."""
    query = """
        select max(number) as number, given_at, body from feedback where alert_id is not null
        group by alert_id order by 1 desc
    """
    return [
        alert | {"evidence": None} for alert in completed(db, db.rows(query)) if alert["label"] is not None
    ]


def comparison(db: Reader) -> Row | None:
    compared: Row | None = db.fact("comparison")
    if compared is None:
        return None
    for side in ("gained", "lost"):
        highest = sorted(compared[side], key=lambda alert: (-(alert.get("risk") or 0), -alert["score"]))
        rows = list(completed(db, highest[:MOST_COMPARED]))
        compared[side] = {"total": len(compared[side]), "rows": rows}
    return compared


def _is_locked(folder: Path) -> bool:
    """A run holds the lock on its state folder. One that is starting waits out this look."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False


def _bar(windows: list[tuple[str, str, int, int]]) -> Row:
    starts, ends, records, closed = zip(*windows, strict=True)
    return {
        "start": starts[0],
        "end": ends[-1],
        "records": sum(records),
        "open": not all(closed),
        "alerts": Counter(),
    }
