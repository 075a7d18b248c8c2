import sqlite3
from contextlib import closing

import pytest

from peerdrift.config.settings import load_settings
from peerdrift.jobs.state_folder import StateFolder
from peerdrift.state.recovery import Recovery
from peerdrift.windows import from_iso
from tests.pipeline import at, configure


@pytest.mark.parametrize(("facts", "kept"), [({}, None), ({"warm_up": "done"}, from_iso(at(0)))])
def test_old_checkpoints_go_but_not_the_one_that_holds_a_warm_up(tmp_path, facts, kept):
    with StateFolder(load_settings(configure(tmp_path, state={"checkpoints": 2}))) as state:
        state.recovery.folder.mkdir()
        with closing(sqlite3.connect(state.recovery.partition)) as snapshots:
            snapshots.execute("create table snaps (ser_change)")
        for hour in range(5):
            state.set_facts(clock=at(hour), **facts)
            state.take_checkpoint()
        assert state.checkpoints.restore_before(from_iso(at(3)), Recovery(tmp_path / "early")) == kept
        assert state.checkpoints.restore_before(from_iso(at(4)), Recovery(tmp_path / "late")) == from_iso(
            at(3)
        )
