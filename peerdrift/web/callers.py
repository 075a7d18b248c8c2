"""Which user of this machine has opened a connection. Linux tells that, as it does to `ss`."""

import socket
import struct
from contextlib import suppress

Endpoint = tuple[str, int]

# From linux/sock_diag.h and linux/inet_diag.h.
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, IS_REQUEST = 4, 20, 1
QUESTION = struct.Struct("=IHH8xBB2x4s4s16s16s4x8s")
ANSWER = struct.Struct("=4xH10xxB62xII")  # its type, and the socket's state, user and inode
ANY, LISTENING = b"\xff" * 8, 10


def user_of(client: Endpoint, server: Endpoint) -> int | None:
    """None if the client has closed its end, or the system does not say."""
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    ports, hosts = struct.pack("!HH", client[1], server[1]), (client[0], server[0])
    head = QUESTION.size, SOCK_DIAG_BY_FAMILY, IS_REQUEST, family, socket.IPPROTO_TCP, ANY
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
            kernel.send(QUESTION.pack(*head, ports, *(socket.inet_pton(family, host) for host in hosts), ANY))
            kind, state, user, inode = ANSWER.unpack_from(kernel.recv(1024))
    except (AttributeError, OSError, struct.error):  # another system, or a short answer that is an error
        return None
    return int(user) if kind == SOCK_DIAG_BY_FAMILY and inode and state != LISTENING else None


def can_tell_users() -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        client.connect(server.getsockname())
        return user_of(client.getsockname(), server.getsockname()) is not None
    return False
