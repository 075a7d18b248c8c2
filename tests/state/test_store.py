import pytest

from peerdrift.errors import UsageError
from peerdrift.state.redis_client import connect
from peerdrift.state.store import StoreUnreachable, open_store
from tests.servers import free_port


@pytest.fixture(params=["sqlite", "redis"])
def opener(request, tmp_path):
    url = request.getfixturevalue("redis_server").url if request.param == "redis" else None
    return lambda: open_store(url, "shop", tmp_path)


def test_another_client_finds_each_generation_and_the_current_one(opener):
    writer, reader = opener(), opener()
    assert reader.current() is None
    for key in ("a", "b", "c", "b"):
        writer.publish("", key, key.encode() * 3)
    assert (reader.get("", "a"), reader.get("", "z"), reader.current()) == (b"aaa", None, b"bbb")


def test_retaining_removes_old_generations_of_one_population_and_names_the_missing(opener):
    store = opener()
    for population, key in (("", "old"), ("", "new"), ("acme:*", "old")):
        store.publish(population, key, b"x")
    assert store.retain("", ["new", "lost"]) == {"lost"}
    assert (store.get("", "old"), store.current(), store.get("acme:*", "old")) == (None, b"x", b"x")


def test_pipelines_on_one_redis_do_not_meet(redis_server):
    open_store(redis_server.url, "shop").publish("", "a", b"x")
    assert open_store(redis_server.url, "bank").current() is None


def test_a_server_that_is_down_is_named_without_its_password():
    with pytest.raises(StoreUnreachable, match=r"redis://127\.0\.0\.1") as raised:
        open_store(f"redis://:hunter2@127.0.0.1:{free_port()}/0", "shop").current()
    assert "hunter2" not in str(raised.value)


def test_a_misspelt_option_in_the_url_is_refused_without_its_value():
    with pytest.raises(UsageError, match="options") as raised:
        open_store(f"redis://127.0.0.1:{free_port()}/0?pasword=hunter2", "shop").current()
    assert "hunter2" not in str(raised.value)


def test_a_full_server_is_named_without_the_values_in_the_generation(redis_server):
    connect(redis_server.url).config_set("maxmemory", 1)
    with pytest.raises(StoreUnreachable, match="maxmemory") as raised:
        open_store(redis_server.url, "shop").publish("", "a", b"ann@example.com")
    assert "ann@" not in str(raised.value)


def test_the_connection_to_a_server_that_has_become_a_replica_is_given_up(redis_server):
    store, admin = open_store(redis_server.url, "shop"), connect(redis_server.url)
    store.publish("", "a", b"x")
    admin.replicaof("127.0.0.1", free_port())
    with pytest.raises(StoreUnreachable, match="read only"):
        store.publish("", "b", b"y")
    admin.replicaof("no", "one")
    before = admin.info()["total_connections_received"]
    store.publish("", "b", b"y")
    assert admin.info()["total_connections_received"] == before + 1
