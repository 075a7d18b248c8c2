import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from peerdrift.errors import UsageError
from peerdrift.state import database
from peerdrift.state.database import connect, connect_to_read, up_to_date
from peerdrift.state.history import History
from peerdrift.state.migrations import history_blocks
from peerdrift.state.migrations.history import STEPS
from peerdrift.state.queries.entities import entities, entity
from peerdrift.state.queries.reader import reading
from tests.state.test_formats import FORMATS, files, unpack

FIRST = {1: ["create table notes (text); -- a comment; and more\n insert into notes values ('a;b')"]}
SECOND = FIRST | {
    2: ["alter table notes add edits default 0", lambda db: db.execute("update notes set edits = edits + 1")]
}


def content(path, steps):
    with closing(connect(path, steps)) as db:
        return db.execute("select * from notes, pragma_user_version, pragma_journal_mode").fetchall()


@pytest.fixture
def released(tmp_path):
    return unpack(FORMATS / "state-2-history-1.tar.xz", tmp_path).with_name("state") / "history.db"


@pytest.mark.parametrize("is_new", [True, False])
def test_each_step_runs_once_however_many_open_the_file_together(tmp_path, is_new):
    path, start = tmp_path / "a.db", Barrier(8)
    assert is_new or content(path, FIRST) == [("a;b", 1, "wal")]
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda _: (start.wait(), content(path, SECOND))[1], range(8)))
    assert seen == [[("a;b", 1, 2, "wal")]] * 8


def test_a_step_that_fails_changes_nothing(tmp_path):
    before = content(tmp_path / "a.db", FIRST)
    with pytest.raises(sqlite3.OperationalError, match="no such table"):
        connect(tmp_path / "a.db", SECOND | {3: ["drop table missing"]})
    assert content(tmp_path / "a.db", FIRST) == before


def test_only_a_lock_is_waited_for(tmp_path):
    (tmp_path / "new.db-journal").mkdir()  # SQLite cannot write its journal
    with pytest.raises(sqlite3.OperationalError, match=r"unable to open|disk I/O"):
        connect(tmp_path / "new.db")


def test_an_old_history_ends_with_the_tables_of_a_new_one(released, tmp_path):
    def tables(path):
        with closing(connect(path)) as db:
            return db.execute("select name, sql from sqlite_master order by name").fetchall()

    assert tables(released) == tables(tmp_path / "new.db")


def test_every_verdict_of_an_old_history_is_kept(released, monkeypatch):
    monkeypatch.setattr(history_blocks, "ENTITIES_AT_ONCE", 7)
    with closing(sqlite3.connect(released)) as db:
        rows = db.execute("select * from entity_windows order by 1, 2, 3").fetchall()
        names = [name for (name,) in db.execute("select entity from entities order by 1")]
    with History(released) as history:
        assert [row[:4] for row in history.entity_scores()] == [(r[2], r[0], r[4], r[6]) for r in rows]
    with reading(released.parent) as db:
        assert names and sorted(row["entity"] for row in entities(db, limit=999)["rows"]) == names
        for name in names:
            assert entity(db, entity=name)["windows"] == [
                (start, records, score and round(score, 3), None, *rest, json.loads(values))
                for start, _, own, records, score, *rest, values in rows
                if own == name
            ]


def test_a_history_that_an_older_run_writes_is_read_afresh_and_never_migrated(released, monkeypatch):
    monkeypatch.setattr(database, "ALONE_SECONDS", 0)
    with closing(sqlite3.connect(released)) as older:
        for lag in ("1", "2"):
            with older:
                older.execute("replace into facts values ('lag', ?)", (lag,))
            with up_to_date(released) as copy, closing(connect_to_read(copy)) as db:
                query = "select value, user_version from facts, pragma_user_version where name = 'lag'"
                assert db.execute(query).fetchone() == (lag, max(STEPS))
        with pytest.raises(UsageError, match="Stop the older peerdrift"):
            connect(released)
        assert older.execute("pragma user_version").fetchone() == (1,)


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_reader_leaves_an_old_folder_as_it_is(released, monkeypatch, is_writable):
    monkeypatch.setattr(database.os, "access", lambda *_: is_writable)  # root may write anywhere
    before = files(released.parent)
    with up_to_date(released) as copy, closing(connect_to_read(copy)) as db:
        assert db.execute("select count(*) from alerts").fetchone()[0]
        assert files(released.parent) == before or is_writable
    assert files(released.parent) == before
