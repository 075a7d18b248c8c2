import sqlite3
from contextlib import closing
from threading import Timer

import pytest

from peerdrift.state.database import VERSION, connect

TABLES = "create table if not exists notes (text)"


def test_a_new_file_that_another_process_is_setting_up_is_waited_for(tmp_path):
    path = tmp_path / "new.db"
    with closing(sqlite3.connect(path, check_same_thread=False)) as other:
        other.execute("begin immediate")
        release = Timer(0.3, other.rollback)
        release.start()
        try:
            with closing(connect(path, TABLES)) as connection:
                assert connection.execute("pragma journal_mode").fetchone() == ("wal",)
                assert connection.execute("pragma user_version").fetchone() == (VERSION,)
        finally:
            release.join()


def test_only_a_lock_is_waited_for(tmp_path):
    (tmp_path / "new.db-journal").mkdir()  # SQLite cannot write its journal
    with pytest.raises(sqlite3.OperationalError, match=r"unable to open|disk I/O"):
        connect(tmp_path / "new.db", TABLES)
