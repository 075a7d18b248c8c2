"""Starting the worker processes, and ending them all when one fails: left alone, the others would hang."""

import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from tempfile import TemporaryFile
from typing import Any, Self

from peerdrift.errors import Crash, PeerdriftError
from peerdrift.flows.job import Job, Logged, Place, Signal, Status

TICK_SECONDS = 0.2
STOP_SECONDS = 6  # for a last snapshot. After that the one before it serves, and nothing is lost either.
STAGGER_SECONDS = 0.03  # Bytewax sleeps a whole second if an earlier worker is not yet listening

# Results must not depend on how many threads a library finds, and more cores are used by more workers.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

log = logging.getLogger(__name__)


class Workers:
    """They start at once and import what they need, while the caller prepares their job."""

    def __init__(
        self, count: int, *, trains: bool, lock: int | None = None, reads_stdin: bool = False
    ) -> None:
        self._exits = ExitStack()
        self._noise = self._exits.enter_context(TemporaryFile())  # noqa: SIM115
        self._processes: dict[Connection, subprocess.Popen[bytes]] = {}
        self._deadline: float | None = None
        for number in range(count):
            ours, theirs = Pipe()
            with theirs:
                process = subprocess.Popen(
                    [
                        sys.executable,
                        "-P",
                        "-m",
                        "peerdrift.flows.worker",
                        str(theirs.fileno()),
                        *["torch"] * trains,
                    ],
                    stdin=None if reads_stdin and number == 0 else subprocess.DEVNULL,
                    stdout=self._noise,
                    stderr=self._noise,
                    pass_fds=[theirs.fileno()] if lock is None else [theirs.fileno(), lock],
                    env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                )
            self._processes[ours] = process
            for end in (ours.close, process.wait, process.kill):
                self._exits.callback(end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def run(self, job: Job, places: Sequence[Place] = ()) -> Iterator[Status | Logged | None]:
        """Their reports until all are done, with None whenever there has been none for a moment."""
        yield from self._until_all(Signal.READY)
        if self._deadline is None:
            for link, place in zip(
                self._processes, places or _on_loopback(len(self._processes)), strict=True
            ):
                time.sleep(STAGGER_SECONDS * (not place.leads))
                link.send((job, place))
            yield from self._until_all(Signal.DONE)

    def stop(self) -> None:
        """Call it between two reports."""
        if self._deadline is None:
            self._deadline = time.monotonic() + STOP_SECONDS
            for link in self._processes:
                with suppress(OSError):
                    link.send(Signal.STOP)

    def _until_all(self, signal: Signal) -> Iterator[Status | Logged | None]:
        busy: list[Any] = list(self._processes)
        while busy and not (self._deadline and signal is Signal.READY):
            if self._deadline and time.monotonic() > self._deadline:
                log.warning("stopped without a last snapshot; the next run resumes from the one before")
                return
            ready: list[Any] = wait(busy, TICK_SECONDS)
            if not ready:
                yield None
            for link in ready:
                match message := self._receive(link):
                    case Signal():
                        busy.remove(link)
                    case logging.LogRecord():
                        logging.getLogger(message.name).handle(message)
                    case PeerdriftError():
                        raise message
                    case _:
                        yield message

    def _receive(self, link: Connection) -> Any:
        try:
            return link.recv()
        except (EOFError, OSError):
            status = self._processes[link].wait()
        if status == -9:
            return PeerdriftError("a worker was killed, perhaps for lack of memory. Free some and run again.")
        self._noise.seek(0)
        return Crash(f"a worker ended with status {status}", self._noise.read().decode(errors="replace"))


def _on_loopback(count: int) -> list[Place]:
    with ExitStack() as probes:
        sockets = [
            probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count * (count > 1))
        ]
        addresses = tuple(f"127.0.0.1:{probe.getsockname()[1]}" for probe in sockets)
    return [Place(number, addresses) for number in range(count)]
