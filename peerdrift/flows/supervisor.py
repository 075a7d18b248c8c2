"""Starting the worker processes, and ending them all when one fails: left alone, the others would hang."""

import logging
import os
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from signal import SIGKILL
from tempfile import TemporaryFile
from typing import Any, Self, TypeVar

from peerdrift.errors import Crash, PeerdriftError
from peerdrift.flows.job import Handshake, Job, Logged, Place, Status

COMMAND = [sys.executable, "-P", "-m", "peerdrift.flows.worker"]
FORK_IS_SAFE = sys.platform == "linux"  # macOS's libraries do not survive it
TICK_SECONDS = 0.2
QUEUED_TASKS = 2  # for each worker, so that it has the next while this process is busy
STOP_SECONDS = 6  # for a last snapshot. After that the one before it serves, and nothing is lost either.
STAGGER_SECONDS = 0.03  # Bytewax sleeps a whole second if an earlier worker is not yet listening

# Results must not depend on how many threads a library finds, and more cores are used by more workers.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# glibc otherwise hands each large array back to the system, and faults the next one in anew.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(16 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Workers:
    """They start at once and import what they need, while the caller prepares their job."""

    def __init__(self, count: int, *, lock: int | None = None, reads_stdin: bool = False) -> None:
        self._exits = ExitStack()
        self._output = self._exits.enter_context(TemporaryFile())  # noqa: SIM115
        self._links: list[Connection] = []
        self._deadline: float | None = None
        for size in [count] if FORK_IS_SAFE else [1] * count:
            ours, theirs = zip(*(Pipe() for _ in range(size)), strict=True)
            descriptors = [end.fileno() for end in theirs]
            process = subprocess.Popen(
                [*COMMAND, ",".join(map(str, descriptors))],
                stdin=None if reads_stdin else subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=descriptors if lock is None else [*descriptors, lock],
                env=_environment(),
                start_new_session=True,
            )
            self._links += ours
            self._exits.callback(_end, process, ours)
            for end in theirs:
                end.close()
        self._starting = list(self._links)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def share(self, tasks: Iterable[Callable[[], Result]]) -> list[Result]:
        """Do tasks before the job, and give their results in order. None is no result.

        This process takes the first worker's place, and does each task for which no other is free.
        """
        results: list[Any] = []
        owed: dict[Any, deque[int]] = {link: deque() for link in self._links}

        def collect(links: list[Any]) -> None:
            for link in links:
                if (message := self._receive(link)) is Handshake.READY:
                    self._starting.remove(link)
                elif message is not None:
                    results[owed[link].popleft()] = message

        for task in tasks:
            while answering := wait(owed, 0):
                collect(answering)
            ready = (link for link in self._links[1:] if link not in self._starting)
            free = [link for link in ready if len(owed[link]) < QUEUED_TASKS]
            if free:
                link = min(free, key=lambda link: len(owed[link]))
                owed[link].append(len(results))
                self._send(link, task)
            results.append(None if free else task())
        while any(owed.values()):
            collect(wait(owed))
        return results

    def run(self, job: Job, places: Sequence[Place] = ()) -> Iterator[Status | Logged | None]:
        """Their reports until all are done, with None whenever there has been none for a moment."""
        yield from self._until_none(self._starting)
        if self._deadline is None:
            for link, place in zip(self._links, places or _on_loopback(len(self._links)), strict=True):
                time.sleep(STAGGER_SECONDS * (not place.leads))
                self._send(link, (job, place))
            yield from self._until_none(list(self._links))

    def stop(self) -> None:
        """Call it between two reports."""
        if self._deadline is None:
            self._deadline = time.monotonic() + STOP_SECONDS
            for link in self._links:
                self._send(link, Handshake.STOP)

    @staticmethod
    def _send(link: Connection, message: object) -> None:
        with suppress(OSError):  # a dead worker shows when it is next heard
            link.send(message)

    def _until_none(self, busy: list[Any]) -> Iterator[Status | Logged | None]:
        """Each worker leaves `busy` with its next signal."""
        while busy and not (self._deadline and busy is self._starting):
            if self._deadline and time.monotonic() > self._deadline:
                log.warning("stopped without a last snapshot; the next run resumes from the one before")
                return
            ready: list[Any] = wait(busy, TICK_SECONDS)
            if not ready:
                yield None
            for link in ready:
                if isinstance(message := self._receive(link), Handshake):
                    busy.remove(link)
                else:
                    yield message

    def _receive(self, link: Connection) -> Any:
        """The next message. An error is raised, and a log record is logged and gives None."""
        try:
            message = link.recv()
        except (EOFError, OSError):
            raise self._loss() from None
        if isinstance(message, PeerdriftError | OSError):
            raise message
        if isinstance(message, logging.LogRecord):
            return logging.getLogger(message.name).handle(message)
        return message

    def _loss(self) -> PeerdriftError:
        self._output.seek(0)
        if output := self._output.read().decode(errors="replace"):
            return Crash("a worker was killed or has crashed", output)
        return PeerdriftError("a worker was killed, perhaps for lack of memory. Free some and run again.")


def _environment() -> dict[str, str]:
    """Bytewax's own variables are meant for other dataflows, and one opens a server on every interface."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BYTEWAX_")}
    return KEEP_MEMORY | inherited | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def _end(process: subprocess.Popen[bytes], links: Sequence[Connection]) -> None:
    with suppress(OSError):
        os.killpg(process.pid, SIGKILL)
    process.wait()
    for link in links:
        link.close()


def _on_loopback(count: int) -> list[Place]:
    if count == 1:
        return [Place(0, ())]
    with ExitStack() as probes:
        sockets = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        addresses = tuple(f"127.0.0.1:{probe.getsockname()[1]}" for probe in sockets)
    return [Place(number, addresses) for number in range(count)]
