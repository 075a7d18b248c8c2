"""A worker process: it gets its job from the supervisor over a socket, and reports back the same way.

It is started with one socket or more. After the heavy imports it forks a worker for each further one.
"""

import gc
import logging
import os
import sys
import traceback
from collections.abc import Callable
from enum import Enum
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from queue import SimpleQueue
from signal import SIG_IGN, SIGTERM, signal
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, NoReturn

from peerdrift.errors import Crash, PeerdriftError

if TYPE_CHECKING:
    from peerdrift.flows.job import Job, Place

SWITCH_SECONDS = 0.0003  # a batch gives up the interpreter dozens of times, and must get it back soon
YOUNG_OBJECTS = 50_000  # a batch makes thousands of lists and dicts, none of them in a cycle


class Link:
    def __init__(self, descriptor: int) -> None:
        self._connection, self._lock = Connection(descriptor), Lock()
        self.orders: SimpleQueue[Callable[[], object] | tuple[Job, Place]] = SimpleQueue()
        self.stopping = Event()
        Thread(target=self._listen, daemon=True).start()

    def put_nowait(self, message: object) -> None:
        with self._lock:
            self._connection.send(message)

    def fail(self, error: BaseException) -> NoReturn:
        if not isinstance(error, PeerdriftError):
            error = Crash(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))
        self.put_nowait(error)
        os._exit(1)

    def _listen(self) -> None:
        try:
            while True:
                order = self._connection.recv()
                self.stopping.set() if isinstance(order, Enum) else self.orders.put(order)
        finally:
            os._exit(1)  # the supervisor is gone


def main(descriptors: list[int]) -> NoReturn:
    signal(SIGTERM, SIG_IGN)  # a service manager signals every process; the supervisor decides how to stop
    link = first = Link(descriptors[0])
    try:
        _preload()  # while the supervisor reads the input
        own, forks = _fork(descriptors)
        link = first if own == descriptors[0] else Link(own)
        _work(link, forks)
    except BaseException as error:  # a Rust panic is no Exception
        link.fail(error)
    os._exit(0)


def _preload() -> None:
    """All that takes long to load, so that it is loaded only once for all workers."""
    gc.disable()  # imports make little garbage and many objects
    from numba import njit

    import peerdrift.flows.execution  # noqa: F401
    from peerdrift.detectors.registry import ENTITY_DETECTORS, entity_detector

    for name in ENTITY_DETECTORS:
        entity_detector(name)
    njit("void()", cache=True)(_empty_kernel)
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    gc.enable()


def _empty_kernel() -> None:
    """numba imports most of itself only for its first kernel."""


def _fork(descriptors: list[int]) -> tuple[int, list[int]]:
    """In each process: its own socket, and the processes that it must wait for."""
    own, forks = descriptors[0], []
    for descriptor in descriptors[1:]:
        forks.append(os.fork())
        if not forks[-1]:
            own, forks = descriptor, []
            break
    for descriptor in set(descriptors) - {own}:
        os.close(descriptor)
    return own, forks


def _work(link: Link, forks: list[int]) -> None:
    from peerdrift.flows.context import Context
    from peerdrift.flows.execution import execute
    from peerdrift.flows.job import Handshake

    logging.getLogger().addHandler(QueueHandler(link))  # type: ignore[arg-type]  # it only puts
    logging.getLogger("peerdrift").setLevel(logging.INFO)
    sys.setswitchinterval(SWITCH_SECONDS)
    link.put_nowait(Handshake.READY)
    while callable(order := link.orders.get()):
        try:
            link.put_nowait(order())
        except OSError as error:  # whoever gave the task knows what it means
            link.put_nowait(error)
    job, place = order
    execute(Context(job, link.put_nowait, link.fail, link.stopping), place)
    for fork in forks:
        os.waitpid(fork, 0)
    link.put_nowait(Handshake.DONE)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1].split(","))))
