"""Several hosts in one run. Their supervisors keep a line open, so that none outlives another's failure."""

import logging
import select
import socket
from contextlib import ExitStack, suppress
from importlib.metadata import version
from threading import Event
from typing import Self

import orjson
from xxhash import xxh3_64_digest

from peerdrift.config.runtime import Address
from peerdrift.config.settings import Settings
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.flows.job import Place

GO, MISMATCH, STOP, PART = b"g", b"m", b"s", b"p"
WAIT_SECONDS = 0.25
DEAD_SECONDS = 20  # of unanswered probes, after which a host counts as gone

log = logging.getLogger(__name__)


class Cluster:
    """With one host or none, there is nobody to wait for."""

    def __init__(self, settings: Settings, host: int, workers: int) -> None:
        self._hosts = [Address.parse(text) for text in settings.cluster.hosts]
        self._host, self._workers, self._is_spread = host, workers, settings.cluster.is_spread
        self._lines: list[socket.socket] = []
        self._exits = ExitStack()
        self._told_to_stop = False
        shared = settings.model_dump(mode="json", include={"entities", "records", "cluster"})
        terms = [version("peerdrift"), workers, settings.state.name, settings.foundations(), shared]
        self._terms = xxh3_64_digest(orjson.dumps(terms))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    @property
    def places(self) -> list[Place]:
        """Of this host's workers. None if there is no other host."""
        if not self._is_spread:
            return []
        local = range(self._workers)
        addresses = tuple(str(Address(host, port + 1 + n)) for host, port in self._hosts for n in local)
        return [Place(self._host * self._workers + n, addresses) for n in local]

    def assemble(self, stopping: Event) -> bool:
        """Wait for the other hosts, unless the run is stopped first."""
        if self._is_spread:
            log.info("waiting for the other hosts")
            self._join(stopping) if self._host else self._welcome(stopping)
        return not stopping.is_set()

    def is_stopping(self, stopping: Event) -> bool:
        """Whether this host or another was told to stop. It raises if one has failed."""
        for line in select.select(self._lines, [], [], 0)[0]:
            word = _hear(line)
            if word == PART:
                self._lines.remove(line)
            elif word == STOP:
                stopping.set()
            else:
                raise PeerdriftError("another host has failed or cannot be reached. Start them all again.")
        if stopping.is_set() and not self._told_to_stop:
            self._told_to_stop = True
            self._tell(STOP)
        return stopping.is_set()

    def part(self) -> None:
        self._tell(PART)

    def _welcome(self, stopping: Event) -> None:
        try:
            door = socket.create_server(self._hosts[0], family=socket.getaddrinfo(*self._hosts[0])[0][0])
        except OSError as error:
            raise UsageError(
                f"cannot listen on {self._hosts[0]}: {error.strerror}. Check [cluster] hosts."
            ) from None
        with door:
            while len(self._lines) < len(self._hosts) - 1 and not stopping.is_set():
                if select.select([door], [], [], WAIT_SECONDS)[0]:
                    line = self._keep(door.accept()[0])
                    if _hear(line, len(self._terms)) == self._terms:
                        self._lines.append(line)
                    else:
                        log.warning("turned away a host with other settings, workers or version")
                        _say(line, MISMATCH)
        self._tell(STOP if stopping.is_set() else GO)

    def _join(self, stopping: Event) -> None:
        while not (self._lines or stopping.wait(WAIT_SECONDS)):
            with suppress(OSError):  # host 0 is not up yet
                self._lines.append(self._keep(socket.create_connection(self._hosts[0], timeout=2)))
        self._tell(self._terms)
        while not (stopping.is_set() or select.select(self._lines, [], [], WAIT_SECONDS)[0]):
            pass
        word = STOP if stopping.is_set() else _hear(self._lines[0])
        if word == MISMATCH:
            raise UsageError(
                "host 0 has other settings, another --workers or another version. Make them equal."
            )
        if word == STOP:
            stopping.set()

    def _keep(self, line: socket.socket) -> socket.socket:
        line.settimeout(2)
        line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name in ("TCP_KEEPIDLE", "TCP_KEEPINTVL"):
            if hasattr(socket, name):
                line.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), DEAD_SECONDS // 10)
        return self._exits.enter_context(line)

    def _tell(self, word: bytes) -> None:
        for line in self._lines:
            _say(line, word)


def _say(line: socket.socket, word: bytes) -> None:
    with suppress(OSError):  # a broken line shows when it is next heard
        line.sendall(word)


def _hear(line: socket.socket, length: int = 1) -> bytes:
    try:
        return line.recv(length)
    except OSError:
        return b""
