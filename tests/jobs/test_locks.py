import os
import stat
from threading import Event

import pytest

from peerdrift.config.settings import load_settings
from peerdrift.errors import UsageError
from peerdrift.jobs import live
from peerdrift.jobs.locks import lock_folder
from tests.pipeline import configure


def test_a_folder_has_one_user_at_a_time(tmp_path):
    lock = lock_folder(tmp_path / "out", "--out")
    with pytest.raises(UsageError, match=r"another run is using .*out\. Stop it, or change --out"):
        lock_folder(tmp_path / "out", "--out")
    os.close(lock)
    os.close(lock_folder(tmp_path / "out", "--out"))


def test_a_file_in_the_folders_place_is_named(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(UsageError, match=r"cannot use .*out: File exists\. Change --out"):
        lock_folder(tmp_path / "out", "--out")


@pytest.mark.parametrize(("before", "after"), [(0o755, 0o750), (0o2777, 0o2770), (0o1777, 0o1777)], ids=oct)
def test_a_state_folder_that_was_made_beforehand_is_closed_to_other_users(tmp_path, before, after):
    (tmp_path / "state").mkdir()
    (tmp_path / "state").chmod(before)
    stopped = Event()
    stopped.set()
    live.run(load_settings(configure(tmp_path, source={"follow": True})), stopped)
    assert stat.S_IMODE((tmp_path / "state").stat().st_mode) == after
