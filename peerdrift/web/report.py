"""report.html: the dashboard's client with the answers inside, as many as fit."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from peerdrift.alerting.explanations.verdicts import EntityWindow
from peerdrift.state.queries import alerts, entities, groups, overview
from peerdrift.state.queries.blocks import KEY, key_of
from peerdrift.state.queries.reader import Reader, Row, reading
from peerdrift.state.queries.risk_map import SPANS, risk_map
from peerdrift.state.queries.silences import silences
from peerdrift.web.answers import Answers
from peerdrift.web.page import build_page, embeddable

# Bytes for each part, which passes on what it does not use.
# Together they leave 1 MB of the promised 15 for the client and the timeline.
ROOM = {
    "alerts": 4_500_000,
    "entities": 4_000_000,
    "verdicts": 1_500_000,
    "flows": 1_500_000,
    "ranges": 300_000,
    "groups": 600_000,
    "gained": 400_000,
    "lost": 400_000,
    "oddest": 300_000,
    "windows": 200_000,
    "maps": 200_000,
    "labels": 200_000,
    "silences": 50_000,
    "populations": 50_000,
}
MOST_ENTITIES = 10_000  # each costs queries, however little room it takes
MOST_WINDOWS = 60_000  # of all entities together; more would not fit
MOST_RANGES = 500  # likewise
MOST_MISFITS = 5  # items passed over for their size, before a part counts as full


class SharedVerdicts:
    """Entities that fared alike in a window share one explanation, which their pages name by its number."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._first: dict[object, tuple[int, Row, EntityWindow]] = {}

    def page(self, known: Row) -> Row:
        rows, numbers = self._answers.windows(known), []
        for row in rows:
            own = known["entity"] if row.outcome.may_be_excused else None  # its explanation lists its labels
            key = (
                known["population"],
                known["field"],
                own,
                row.start,
                row.former_group,
                row.group,
                row.outcome,
            )
            numbers.append(self._first.setdefault(key, (len(self._first), known, row))[0])
        return self._answers.with_windows(known, rows) | {"verdicts": numbers}

    def __iter__(self) -> Iterator[object]:
        return ((number, self._answers.verdict_on(known, row)) for number, known, row in self._first.values())


def write_report(folder: Path) -> Path:
    with reading(folder) as db:
        page = build_page(_contents(db))
    path = folder / "report.html"
    with TemporaryDirectory(prefix=".peerdrift-", dir=folder) as scratch:  # so that it appears whole
        draft = Path(scratch, path.name)
        draft.touch(0o600)  # it holds what the events hold
        draft.write_bytes(page)
        draft.replace(path)
    return path


def _contents(db: Reader) -> Row:
    answers, summary, populations = Answers(db), overview.overview(db), overview.populations(db)
    listed = entities.entities(db, limit=MOST_ENTITIES)
    pages, verdicts = groups.flow_pages(db), SharedVerdicts(answers)
    scopes = [{"population": name, "field": field} for name in populations for field in db.entity_fields]
    flows = (groups.flow_page(db, scope, pages, n) for n in range(len(pages)) for scope in scopes)
    windows, fields = overview.windows(db), ["", *db.entity_fields * (len(db.entity_fields) > 1)]
    ranges = (
        groups.window_ranges(db, {**scope, "start": start}) for start, *_ in windows for scope in scopes
    )
    maps = [risk_map(db, latest=span, field=field) for field in fields for span in SPANS]
    lists: dict[str, Sequence[object]] = {
        "populations": populations,
        "silences": silences(db),
        "labels": overview.given_labels(db),
        "windows": windows,
        "maps": maps,
        "oddest": answers.oddest(),
        "groups": groups.every_group(db),
    }
    known = entities.many_entities(db, _mapped_first(listed["rows"], maps), MOST_WINDOWS)
    parts: dict[str, tuple[Iterable[object], int]] = {  # each with the number of all its items
        **{name: (items, len(items)) for name, items in lists.items()},
        "alerts": (map(answers.with_evidence, alerts.highest_first(db)), summary["alerts"].total()),
        "entities": (
            map(verdicts.page, known),
            listed["total"],
        ),
        "verdicts": (verdicts, 0),
        "flows": (flows, len(pages) * len(scopes)),
        "ranges": (islice(ranges, MOST_RANGES), len(windows) * len(scopes)),
    }
    held: dict[str, list[orjson.Fragment]] = {}
    spare = 0
    for name, (items, _) in parts.items():
        held[name], spare = _fit(items, ROOM[name] + spare)
    if comparison := answers.comparison():
        for side in ("gained", "lost"):
            comparison[side]["rows"], spare = _fit(comparison[side]["rows"], ROOM[side] + spare)
    return {
        **held,
        "totals": {name: total for name, (_, total) in parts.items()},
        "status": answers.status(),
        "overview": summary,
        "comparison": comparison,
    }


def _mapped_first(listed: list[Row], maps: list[Row]) -> list[Row]:
    """The first page links to them, also if they have no alert."""
    unalerted = {"risk": None, "alerts": 0, "severity": None}
    mapped = {
        key_of(row): {name: row[name] for name in KEY} | unalerted for each in maps for row in each["rows"]
    }
    return list((mapped | {key_of(row): row for row in listed}).values())


def _fit(items: Iterable[object], room: int) -> tuple[list[orjson.Fragment], int]:
    """The first items that fit, and the room left. One huge item does not keep out those after it."""
    held, misfits = [], 0
    for text in map(embeddable, items):
        if len(text) < room:
            held.append(orjson.Fragment(text))
            room -= len(text) + 1
        elif (misfits := misfits + 1) == MOST_MISFITS:
            break
    return held, room
