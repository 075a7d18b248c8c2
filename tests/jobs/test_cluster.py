from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from peerdrift.config.settings import Settings
from peerdrift.errors import UsageError
from peerdrift.jobs.cluster import Cluster
from tests.pipeline import FIELDS
from tests.servers import free_hosts


@pytest.mark.parametrize("change", [{"sensitivity": 2}, {"fields": FIELDS | {"peers": "team"}}])
def test_a_host_that_would_judge_otherwise_is_turned_away(change):
    state = {"store": "redis://127.0.0.1", "name": "shop"}
    table = {"fields": FIELDS, "state": state, "cluster": {"hosts": free_hosts(2)}}
    stopping = Event()

    def assemble(host, **changes):
        with Cluster(Settings(**table | changes), host, workers=1) as cluster:
            return cluster.assemble(stopping)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(assemble, 0)
        try:
            with pytest.raises(UsageError, match="other settings"):
                assemble(1, **change)
            assert assemble(1, state=state | {"dir": "elsewhere"}) and first.result()
        finally:
            stopping.set()
