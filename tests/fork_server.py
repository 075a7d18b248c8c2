"""Quick starts of the command and its workers, as forks of a server that has already done their imports.

Imports are most of what a short run costs. A fork is still a process of its own, with its own arguments,
environment and descriptors. But all forks share one hash seed, so a test that results repeat needs a fresh
interpreter on one side.
"""

import atexit
import fcntl
import os
import runpy
import signal
import socket
import subprocess
import sys
import traceback
from contextlib import ExitStack
from importlib import import_module
from multiprocessing.connection import Client, Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory, TemporaryFile
from types import SimpleNamespace

from peerdrift.flows import supervisor

WORKER = "peerdrift.flows.worker"
HIGH_DESCRIPTOR = 900  # above all that a fork is given

address = ""


class Fork:
    """As much of `subprocess.Popen` as the supervisor uses, for a command with `-m MODULE`."""

    def __init__(self, command, *, stdin, stdout, stderr, pass_fds=(), env=None, cwd=".", **_):
        self._link = Client(address or _start_server())
        arguments = list(map(str, command[command.index("-m") + 1 :]))
        self._link.send((arguments, dict(env or os.environ), Path(cwd).absolute(), [0, 1, 2, *pass_fds]))
        with Path(os.devnull).open() as nothing:
            streams = {None: sys.__stdin__, subprocess.DEVNULL: nothing}.get(stdin, stdin), stdout, stderr
            for descriptor in (*(stream.fileno() for stream in streams), *pass_fds):
                send_handle(self._link, descriptor, None)
        self.pid = self._link.recv()

    def wait(self, timeout=None):
        with self._link:
            if not self._link.poll(timeout):
                os.killpg(self.pid, signal.SIGKILL)
            return self._link.recv()


# To put in place of the supervisor's module `subprocess`.
FORKING = SimpleNamespace(Popen=Fork, DEVNULL=subprocess.DEVNULL)


def run_forked(command, *, timeout, input="", cwd="."):
    """As `subprocess.run` with text and captured output."""
    with ExitStack() as files:
        stdin, stdout, stderr = (files.enter_context(TemporaryFile("w+")) for _ in range(3))
        stdin.write(input)
        stdin.seek(0)
        status = Fork(command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=cwd).wait(timeout)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


def _start_server():
    global address
    server = subprocess.Popen(
        [sys.executable, "-c", "from tests.fork_server import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[1],
        env=supervisor._environment(),
        text=True,
    )
    atexit.register(server.communicate)
    address = server.stdout.readline().strip()
    return address


def serve():
    """Until standard input closes, which it also does if the tests are killed."""
    global address
    for name in ("peerdrift.cli.main", "peerdrift.jobs.live"):
        import_module(name)
    import_module(WORKER)._preload()
    del sys.modules[WORKER]  # or a fork that runs it as a script would warn
    supervisor.subprocess = FORKING
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody has to wait for the parents of forks
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        print(address, flush=True)
        while sys.stdin not in select([sys.stdin, listener], [], [])[0]:
            with Connection(listener.accept()[0].detach()) as link:
                if not os.fork():
                    _be_parent(link)


def _be_parent(link):
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if not (pid := os.fork()):
            _be_fork(link)
        link.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def _be_fork(link):
    status = 0
    try:
        sys.argv, environment, folder, places = link.recv()
        received = [recv_handle(link) for _ in places]
        os.setsid()
        link.send(os.getpid())
        moved = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, HIGH_DESCRIPTOR) for descriptor in received]
        for descriptor in received:
            os.close(descriptor)
        for descriptor, place in zip(moved, places, strict=True):
            os.dup2(descriptor, place)
            os.close(descriptor)
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        runpy.run_module(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        status = end.code or 0
    except BaseException:
        status = 1
        traceback.print_exc()
    sys.stdout.flush()
    os._exit(status)
