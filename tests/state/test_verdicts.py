"""Verdicts are stored in blocks, and every question to them is answered as a plain list of rows would be."""

from collections import Counter
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from peerdrift.core.findings import WindowReport
from peerdrift.core.texts import Texts
from peerdrift.core.verdicts import Verdict
from peerdrift.core.windows import to_iso
from peerdrift.state import verdict_rows
from peerdrift.state.history import History
from peerdrift.state.queries import entities, groups
from peerdrift.state.queries.reader import reading
from peerdrift.state.queries.risk_map import risk_map
from tests.web.sample import ODD_NAMES, totals_of, window

NAMES = [*ODD_NAMES, "a\0b", "a", "\uffff", "\U0001f600", *(f"u{n}" for n in range(30))]
VALUES = [f"resource=r{n}" for n in range(200)]
REASONS = ["like its past and its peers", "new entity", ""]
DAYS = 4


def store(history, day, population, names, random):
    """It answers with the rows that it has stored."""
    size = len(names)
    records, (former, group) = random.integers(1, 9, size), random.integers(-1, 3, (2, size))
    scores = np.where(random.random(size) < 0.3, np.nan, random.normal(size=size))
    risks, reasons = random.uniform(0, 50, size), random.choice(REASONS, size)
    values = [[VALUES[n] for n in own[: own[0] % 6]] for own in random.integers(200, size=(size, 5))]
    verdict = Verdict(
        window(day),
        np.array(names, object),
        records,
        scores,
        group,
        reasons,
        Texts.from_cells(values),
        [],
        former,
    )
    history.count_records({window(day): size}, [window(day)])
    history.add_portions(verdict_rows.portions(population, WindowReport("user", [], verdict, risks)))
    start, rows = to_iso(window(day).start), []
    for n, name in enumerate(names):
        score = None if np.isnan(scores[n]) else scores[n]
        shown = records[n], score and round(score, 3), round(risks[n], 1), former[n], group[n]
        row = SimpleNamespace(entity=name, population=population, start=start, score=score, risk=risks[n])
        row.group, row.cells = group[n], (start, *shown, reasons[n], values[n])
        rows.append(row)
    return rows


@pytest.fixture(params=range(3))
def rows(request, tmp_path, monkeypatch):
    monkeypatch.setattr(verdict_rows, "ENTITIES_AT_ONCE", 1 + 3 * request.param)
    random, rows = np.random.default_rng(request.param), []
    with History(tmp_path / "history.db") as history:
        history.set_facts(entity_fields=["user"])
        for day, population in product(range(DAYS), ("", "shop")):
            store(history, day, population, sorted(NAMES)[:: day + 9], random)  # it is replaced
            present = sorted(
                name for name in NAMES if random.random() < 0.5 or name in sorted(NAMES)[:: day + 9]
            )
            rows += store(history, day, population, present, random)
    return rows


def test_scores_come_back_in_order_and_in_full_precision(rows, tmp_path):
    with History(tmp_path / "history.db") as history:
        assert list(history.entity_scores()) == [
            (r.entity, r.start, r.score, r.group, r.population, "user", r.risk) for r in rows
        ]
        assert totals_of(tmp_path)["entity_windows_judged"] == sum(row.score is not None for row in rows)


def test_an_entity_has_its_windows_alone_and_among_many(rows, tmp_path):
    with reading(tmp_path) as db:
        listed = entities.entities(db, limit=999)["rows"]
        many = list(entities.many_entities(db, listed, len(rows)))
        assert len(many) == len({(row.entity, row.population) for row in rows})
        for known in many:
            key = {name: known[name] for name in ("entity", "population")}
            own = [row.cells for row in rows if (row.entity, row.population) == tuple(key.values())]
            assert known["windows"] == entities.entity(db, **key)["windows"] == own
        few = list(entities.many_entities(db, listed, 20))
        assert few == many[: len(few)] and 10 < sum(len(known["windows"]) for known in few) <= 40
        assert entities.entity(db, entity="u1 ") is None


def test_regulars_among_visitors_use_up_the_windows_that_are_asked_for(tmp_path):
    with History(tmp_path / "history.db") as history:
        for day in range(10):
            names = [*"abcde", *(f"visitor{day}{n}" for n in range(10))]
            store(history, day, "", names, np.random.default_rng(0))
    with reading(tmp_path) as db:
        few = entities.many_entities(db, entities.entities(db)["rows"], 25)
        assert [known["entity"] for known in few] == ["a", "b", "c"]


def test_the_last_window_gives_its_moves_members_and_highest_risks(rows, tmp_path):
    last = [row for row in rows if row.start == rows[-1].start]
    shop = [row for row in last if row.population == "shop"]
    with reading(tmp_path) as db:
        moves = groups.flow(db, population="shop")["windows"][-1]["moves"]
        members = groups.members(db, id=1, window=rows[-1].start, population="shop", offset=1)["rows"]
        ranked = risk_map(db)["rows"]
    assert {move[:2]: move[2] for move in moves} == Counter(row.cells[4:6] for row in shop)
    shop.sort(key=lambda row: -row.risk)
    assert [member["entity"] for member in members] == [row.entity for row in shop if row.group == 1][1:]
    last.sort(key=lambda row: -row.risk)
    assert [(each["entity"], each["cells"][-1][0]) for each in ranked] == [
        (r.entity, r.risk) for r in last[:10]
    ]


def test_an_entity_is_forgotten_with_its_last_window(rows, tmp_path):
    kept = [row for row in rows if row.start == rows[-1].start]
    with History(tmp_path / "history.db") as history:
        history.forget_before(window(DAYS - 1).start)
        assert len(list(history.entity_scores())) == totals_of(tmp_path)["entities"] == len(kept)


def test_withdrawn_windows_leave_their_entities_as_they_were_before(rows, tmp_path):
    with History(tmp_path / "history.db") as history:
        history.forget_from(window(2).start)
        kept = [row for row in rows if row.start < to_iso(window(2).start)]
        assert len(list(history.entity_scores())) == len(kept)
        assert totals_of(tmp_path)["entities"] == len({(row.entity, row.population) for row in kept})
        history.forget_before(window(1).start)
        assert totals_of(tmp_path)["entities"] == sum(row.start == kept[-1].start for row in kept)


def test_an_entity_and_window_takes_at_most_80_bytes(tmp_path):
    names, random = sorted(f"user{n}" for n in range(5000)), np.random.default_rng(0)
    with History(tmp_path / "history.db") as history:
        count = sum(len(store(history, day, "", names, random)) for day in range(DAYS))
    assert (tmp_path / "history.db").stat().st_size <= 80 * count
