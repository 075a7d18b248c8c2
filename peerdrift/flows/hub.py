"""The one place through which shards exchange their statistics. A dataflow has no cycle that could do it."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from threading import Thread
from time import sleep
from typing import NamedTuple

from peerdrift.config.runtime import Address
from peerdrift.core.arrays import State
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.state.codec import decode, encode

GREETING_SECONDS = 10  # for which a stranger can keep the shards waiting
ENDING_SECONDS = 10  # longer than the supervisor lets a stop take


class Invitation(NamedTuple):
    """It reaches a shard through the dataflow, and nobody gets in without one."""

    address: tuple[str, int]
    token: bytes


def listen(address: Address) -> socket.socket:
    try:
        family = socket.getaddrinfo(*address)[0][0]
        return socket.create_server(address, family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        raise UsageError(f"cannot listen on {address}: {error.strerror}. Check [cluster] hosts.") from None


def open_hub(address: tuple[str, int], shards: int) -> list[Invitation]:
    """It listens until all have come. In each round it then passes every shard's part to every shard."""
    server, tokens = listen(Address(*address)), [secrets.token_bytes() for _ in range(shards)]
    Thread(target=_serve, args=(server, tokens), name="hub", daemon=True).start()
    return [Invitation((address[0], server.getsockname()[1]), token) for token in tokens]


class HubClient:
    def __init__(self, invitation: Invitation, count: int) -> None:
        self._count = count
        with _reporting_loss():
            link = socket.create_connection(invitation.address)
            link.sendall(invitation.token)
            self._link = _framed(link)

    def gather(self, part: State) -> list[State]:
        with _reporting_loss():
            self._link.send_bytes(encode(part))
            return [decode(self._link.recv_bytes()) for _ in range(self._count)]


@contextmanager
def _reporting_loss() -> Iterator[None]:
    """A stop does not wait for a judgement, and a worker that fails gives its own cause.

    In both cases this worker ends soon too. So a lost link is an error only if it goes on living.
    """
    try:
        yield
    except (EOFError, OSError):
        sleep(ENDING_SECONDS)
        raise PeerdriftError("another worker was killed or cannot be reached. Run again.") from None


def _serve(server: socket.socket, tokens: list[bytes]) -> None:
    arrived: dict[bytes, Connection] = {}
    with server:
        while len(arrived) < len(tokens):
            with server.accept()[0] as guest, suppress(OSError):
                guest.settimeout(GREETING_SECONDS)
                if (token := guest.recv(len(tokens[0]))) in tokens:
                    arrived[token] = _framed(guest)
    links = [arrived[token] for token in tokens]
    with suppress(EOFError, OSError):  # a worker has ended, and so will the others
        while True:
            parts = [link.recv_bytes() for link in links]
            for link in links:
                for part in parts:
                    link.send_bytes(part)


def _framed(link: socket.socket) -> Connection:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.settimeout(None)
    return Connection(link.detach())
