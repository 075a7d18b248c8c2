import os
import subprocess
import sys
import time
from functools import partial
from itertools import count

import pytest

from peerdrift.flows.supervisor import Workers


def numbered(number, folder, supervisor):
    if os.getpid() != supervisor:
        (folder / "helped").touch()
    time.sleep(0.01)
    return number


def test_a_worker_that_is_up_shares_tasks_in_order_and_has_no_bytewax_settings(tmp_path, monkeypatch):
    monkeypatch.setattr("peerdrift.flows.supervisor.subprocess", subprocess)  # and not the tests' forks
    monkeypatch.setenv("BYTEWAX_DATAFLOW_API_ENABLED", "true")

    def tasks():
        for number in count():
            if (tmp_path / "helped").exists():
                return
            yield partial(numbered, number, tmp_path, os.getpid())

    with Workers(2) as workers:
        results = workers.share(tasks())
        assert results == list(range(len(results)))
        assert workers.share([partial(os.getenv, "BYTEWAX_DATAFLOW_API_ENABLED", "unset")]) == ["unset"]
        with pytest.raises(FileNotFoundError):
            workers.share([(tmp_path / "absent").read_bytes])


def test_a_worker_fits_a_model_without_waiting_for_scikit_learn():
    script = """
import sys, numpy, peerdrift.flows.execution
from peerdrift.detectors.estimators.lunar import LUNARModel
LUNARModel(2, steps=1).fit_rows(numpy.eye(5))
print(*{"sklearn", "scipy.stats"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
