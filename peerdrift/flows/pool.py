"""Calls that the read step has any worker make, by way of the dataflow."""

import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from itertools import count
from typing import Any, NamedTuple, ParamSpec, TypeVar

from peerdrift.flows.outbox import Routed

PROBES = 20  # keys for each worker; that none of them lands on it has a chance of 2 in a billion

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Request(NamedTuple):
    number: int
    work: Callable[[], Any] | None  # without any, it asks for what is stored under its key


class Reply(NamedTuple):
    number: int
    result: Any


class Pool(Executor):
    """The last step resolves its futures, on the read step's own thread. So never wait for one."""

    def __init__(self, workers: int = 1) -> None:
        self.workers = workers
        self.keys: list[str] = []  # that Bytewax gives to each worker in turn, once they are located
        self._numbers, self._turn = count(), 0
        self._unanswered: dict[int, Future[Any]] = {}
        self._unsent: list[Routed] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._unanswered)

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        """For several workers, once they are located. An error in the call ends the run."""
        self._turn = (self._turn + 1) % self.workers
        return self.ask("calls", self.keys[self._turn], partial(fn, *args, **kwargs))

    def ask(self, step: str, key: str, work: Callable[[], Any] | None = None) -> Future[Any]:
        number = next(self._numbers)
        self._unsent.append(Routed(step, key, Request(number, work)))
        return self._unanswered.setdefault(number, Future())

    def locate(self) -> Iterator[None]:
        """Bytewax places a key by a hash of its own, so keys are tried. It yields while it waits."""
        if self.workers == 1:
            return
        probes = {key: self.ask("calls", key, _process) for key in map(str, range(PROBES * self.workers))}
        while self.is_busy:
            yield
        places: dict[object, list[str]] = {}
        for key, probe in probes.items():
            places.setdefault(probe.result(), []).append(key)
        ranks = {key: (rank, at) for at, own in enumerate(places.values()) for rank, key in enumerate(own)}
        self.keys = sorted(ranks, key=ranks.__getitem__)

    def take(self) -> list[Routed]:
        unsent, self._unsent = self._unsent, []
        return unsent

    def resolve(self, reply: Reply) -> None:
        self._unanswered.pop(reply.number).set_result(reply.result)


class CallStep:
    def __init__(self, *_: object) -> None: ...

    def handle(self, request: Request) -> Iterator[Reply]:
        assert request.work
        yield Reply(request.number, request.work())

    def save(self) -> None: ...


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()
