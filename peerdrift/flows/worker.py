"""A worker process: it gets its job from the supervisor over a socket, and reports back the same way."""

import gc
import logging
import os
import signal
import sys
import traceback
from importlib import import_module
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import NoReturn

from peerdrift.errors import Crash, PeerdriftError
from peerdrift.flows.job import Job, Place, Signal


class Link:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._lock = connection, Lock()

    def put_nowait(self, message: object) -> None:
        with self._lock:
            self._connection.send(message)

    def fail(self, error: BaseException) -> NoReturn:
        if not isinstance(error, PeerdriftError):
            details = "".join(traceback.format_exception(error))
            error = Crash(f"{type(error).__name__}: {error}", details)
        self.put_nowait(error)
        os._exit(1)

    def listen(self, orders: SimpleQueue[tuple[Job, Place]], stopping: Event) -> None:
        try:
            orders.put(self._connection.recv())
            while self._connection.recv() is Signal.STOP:
                stopping.set()
        finally:
            os._exit(1)  # the supervisor is gone


def main(descriptor: int, preload: list[str]) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # the supervisor decides how to stop
    link, stopping = Link(Connection(descriptor)), Event()
    orders: SimpleQueue[tuple[Job, Place]] = SimpleQueue()
    Thread(target=link.listen, args=(orders, stopping), daemon=True).start()
    logging.getLogger().addHandler(QueueHandler(link))  # type: ignore[arg-type]  # it only puts
    logging.getLogger("peerdrift").setLevel(logging.INFO)
    try:
        _work(link, orders, stopping, preload)
    except BaseException as error:  # a Rust panic is no Exception
        link.fail(error)
    link.put_nowait(Signal.DONE)
    os._exit(0)


def _work(link: Link, orders: SimpleQueue[tuple[Job, Place]], stopping: Event, preload: list[str]) -> None:
    """The heavy imports come here, where they overlap the supervisor's reading of the input."""
    from peerdrift.flows.context import Context
    from peerdrift.flows.execution import execute

    for module in preload:
        import_module(module)
    gc.freeze()  # or each full collection walks all that was imported
    link.put_nowait(Signal.READY)
    job, place = orders.get()
    execute(Context(job, link.put_nowait, link.fail, stopping), place)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
