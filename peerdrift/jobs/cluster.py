"""Several hosts in one run. Their supervisors stay connected, so that none outlives another's failure."""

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
from peerdrift.flows.hub import listen
from peerdrift.flows.job import Place

GO, MISMATCH, STOP, LEAVE = b"g", b"m", b"s", b"p"
WAIT_SECONDS = 0.25
DEAD_SECONDS = 20  # of unanswered probes, after which a host counts as gone

log = logging.getLogger(__name__)


class Cluster:
    """With one host or none, there is nobody to wait for."""

    def __init__(self, settings: Settings, host: int, workers: int) -> None:
        self._hosts = [Address.parse(text) for text in settings.cluster.hosts]
        self._host, self._workers, self._is_spread = host, workers, settings.cluster.is_spread
        self._peers: list[socket.socket] = []
        self._exits = ExitStack()
        self._told_to_stop = False
        shared = settings.model_dump(mode="json", exclude={"source", "state", "web", "sinks"})
        agreed = [version("peerdrift"), workers, settings.state.name, shared]
        self._fingerprint = xxh3_64_digest(orjson.dumps(agreed))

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
            self._connect(stopping) if self._host else self._accept_hosts(stopping)
        return not stopping.is_set()

    def is_stopping(self, stopping: Event) -> bool:
        """Whether this host or another was told to stop. It raises if one has failed."""
        for peer in select.select(self._peers, [], [], 0)[0]:
            message = _receive(peer)
            if message == LEAVE:
                self._peers.remove(peer)
            elif message == STOP:
                stopping.set()
            else:
                raise PeerdriftError("another host has failed or cannot be reached. Start them all again.")
        if stopping.is_set() and not self._told_to_stop:
            self._told_to_stop = True
            self._broadcast(STOP)
        return stopping.is_set()

    def leave(self) -> None:
        self._broadcast(LEAVE)

    def _accept_hosts(self, stopping: Event) -> None:
        with listen(self._hosts[0]) as server:
            while len(self._peers) < len(self._hosts) - 1 and not stopping.is_set():
                if select.select([server], [], [], WAIT_SECONDS)[0]:
                    peer = self._keep_alive(server.accept()[0])
                    if _receive(peer, len(self._fingerprint)) == self._fingerprint:
                        self._peers.append(peer)
                    else:
                        log.warning("turned away a host with other settings, workers or version")
                        _send(peer, MISMATCH)
        self._broadcast(STOP if stopping.is_set() else GO)

    def _connect(self, stopping: Event) -> None:
        while not (self._peers or stopping.wait(WAIT_SECONDS)):
            with suppress(OSError):  # host 0 is not up yet
                self._peers.append(self._keep_alive(socket.create_connection(self._hosts[0], timeout=2)))
        self._broadcast(self._fingerprint)
        while not (stopping.is_set() or select.select(self._peers, [], [], WAIT_SECONDS)[0]):
            pass
        message = STOP if stopping.is_set() else _receive(self._peers[0])
        if message == MISMATCH:
            raise UsageError(
                "host 0 has other settings, another --workers or another version. Make them equal."
            )
        if message == STOP:
            stopping.set()

    def _keep_alive(self, peer: socket.socket) -> socket.socket:
        peer.settimeout(2)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name in ("TCP_KEEPIDLE", "TCP_KEEPINTVL"):
            if hasattr(socket, name):
                peer.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), DEAD_SECONDS // 10)
        return self._exits.enter_context(peer)

    def _broadcast(self, message: bytes) -> None:
        for peer in self._peers:
            _send(peer, message)


def _send(peer: socket.socket, message: bytes) -> None:
    with suppress(OSError):  # a broken connection shows when it is next read
        peer.sendall(message)


def _receive(peer: socket.socket, length: int = 1) -> bytes:
    try:
        return peer.recv(length)
    except OSError:
        return b""
