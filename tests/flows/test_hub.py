import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from peerdrift.detectors.shards import Shard
from peerdrift.errors import PeerdriftError
from peerdrift.flows import hub
from peerdrift.flows.hub import HubClient, open_hub
from peerdrift.flows.supervisor import STOP_SECONDS


def test_each_shard_gets_every_part_in_order_and_a_stranger_gets_nothing():
    invitations = open_hub(("127.0.0.1", 0), 3)

    def work(number):
        shard = Shard(number, 3, HubClient(invitations[number], 3).gather)
        parts = shard.gather({"large": np.full(10**6, number)})
        return [int(part["large"][0]) for part in parts], shard.sum(number + 1), shard.fit(len_of, {})

    def len_of(parts):
        return {"parts": len(parts)}

    with socket.create_connection(invitations[0].address) as stranger, ThreadPoolExecutor(3) as threads:
        stranger.sendall(bytes(32))
        assert list(threads.map(work, [2, 0, 1])) == [([0, 1, 2], [6], {"parts": 3})] * 3
        assert stranger.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(invitations[0].address)


def test_a_shard_that_is_left_alone_fails_only_after_a_stop_would_have_ended_it(monkeypatch):
    naps = []
    monkeypatch.setattr(hub, "sleep", naps.append)
    first, second = open_hub(("127.0.0.1", 0), 2)
    HubClient(second, 2)  # nothing holds it, so its link closes
    staying = HubClient(first, 2)
    for late in (lambda: staying.gather({}), lambda: HubClient(first, 2)):
        with pytest.raises(PeerdriftError, match="another worker"):
            late()
        assert naps.pop() > STOP_SECONDS
