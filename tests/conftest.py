import pytest
from hypothesis import HealthCheck, settings

from peerdrift.flows import supervisor
from tests.fork_server import FORKING
from tests.servers import RedisServer

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

if supervisor.FORK_IS_SAFE:  # for the scans that tests start from Python
    supervisor.subprocess = FORKING


@pytest.fixture
def redis_server():
    server = RedisServer()
    server.start()
    yield server
    server.stop()
