"""Real programs for tests to talk to, on loopback."""

import os
import shutil
import socket
import subprocess
import time

import pytest


def require(program, package):
    """The program's path. Without it the test is skipped, except in CI, where that would hide a gap."""
    path = shutil.which(program)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs {program}: apt-get install {package}")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class RedisServer:
    """It keeps nothing on disk, so a restart is also a wipe."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [require("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen([*command, "--save", ""], stdout=subprocess.DEVNULL)
        wait_until(lambda: listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()
