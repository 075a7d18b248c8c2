"""Machines on which the package is read-only, or which cannot run a pipeline."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import peerdrift
from peerdrift.errors import UsageError

KERNEL = """
import os, sys
exec(sys.argv[1])
import numpy as np
from peerdrift.detectors.estimators.network import affine
assert affine(np.ones((1, 2), np.float32), np.ones((2, 1), np.float32), np.ones(1, np.float32)) == 3
folder = os.environ["NUMBA_CACHE_DIR"]
print(folder, oct(os.stat(folder).st_mode & 0o777), len(os.listdir(folder)))
"""


@pytest.fixture
def run_read_only(tmp_path):
    """Files stand where numba would make its folders, which stops the superuser too."""
    package = tmp_path / "site" / "peerdrift"
    shutil.copytree(Path(peerdrift.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for marker in package.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()
    (tmp_path / "blocked").touch()
    (tmp_path / "temporary").mkdir()

    def run(prelude="", **variables):
        places = {"HOME": "blocked", "TMPDIR": "temporary", "PYTHONPATH": "site"} | variables
        environment = {name: str(tmp_path / place) for name, place in places.items()}
        command = [sys.executable, "-P", "-c", KERNEL, prelude]
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).split()

    return run


@pytest.mark.parametrize(
    "options", [{}, {"prelude": "import numba", "NUMBA_CACHE_DIR": "blocked/numba"}], ids=["plain", "image"]
)
def test_with_no_cache_folder_kernels_go_to_a_private_one_that_is_removed(run_read_only, tmp_path, options):
    folder, mode, entries = run_read_only(**options)
    assert (Path(folder).parent, mode, entries) == (tmp_path / "temporary", "0o700", "1")
    assert not any((tmp_path / "temporary").iterdir())


def test_a_cache_folder_that_the_user_chose_is_kept(run_read_only, tmp_path):
    assert run_read_only(NUMBA_CACHE_DIR="mine/numba")[0] == str(tmp_path / "mine/numba")


def test_on_windows_the_command_and_the_function_say_what_they_need(monkeypatch):
    script = "import sys; sys.modules['fcntl'] = None; from peerdrift.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "demo"], capture_output=True, text=True)
    assert done.returncode == UsageError.exit_status
    assert "needs Linux, macOS or WSL" in done.stderr and "Traceback" not in done.stderr
    with monkeypatch.context() as windows, pytest.raises(UsageError, match="Linux, macOS or WSL"):
        windows.setattr(sys, "platform", "win32")
        peerdrift.scan([])
