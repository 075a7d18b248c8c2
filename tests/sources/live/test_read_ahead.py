"""Rows that other workers are decoding count as unread."""

import pickle
from concurrent.futures import Executor, Future
from random import Random

import pytest

from peerdrift.sources.live import read_ahead
from tests.servers import wait_until
from tests.sources.live.reading import append, lines, row
from tests.sources.live.test_registry import framed, login, registry  # noqa: F401

ROWS, LIMIT, ALL = 400, 20, 10**9


class Elsewhere(Executor):
    """Calls travel as pickles, and are done in any order, once the test says so."""

    def __init__(self):
        self.calls = []

    def submit(self, *call):
        self.calls.append((Future(), pickle.dumps(call)))
        return self.calls[-1][0]

    def work(self, random):
        for _ in range(random.randrange(len(self.calls) + 1)):
            future, call = self.calls.pop(random.randrange(len(self.calls)))
            function, *arguments = pickle.loads(call)
            future.set_result(pickle.loads(pickle.dumps(function(*arguments))))


@pytest.fixture(params=["file", "stdin", "kafka", "avro"])
def start(request, monkeypatch):
    """Opens a source of `ROWS` rows at some positions, and gives it with its partition."""
    monkeypatch.setattr(read_ahead, "LEAST_SHARED", 5)
    get, kind, keys = request.getfixturevalue, request.param, {}
    if kind == "file":
        append(get("logs") / "app.log", lines(0, ROWS))
    elif kind == "stdin":
        reader, writer = get("pipe")()
        writer.write(lines(0, ROWS))
        reader.source.caught_up("stdin-1")
    else:
        keys = {"schema_registry": get("registry").url} if kind == "avro" else {}
        get("kafka").produce(get("topic"), [framed(5, login(n)) if keys else row(n) for n in range(ROWS)])

    def opened(positions, pool):
        reader = get({"file": "follow", "stdin": "pipe"}.get(kind, "consume"))(
            positions=positions, pool=pool, **keys
        )
        source = (reader[0] if kind == "stdin" else reader).source
        name = source.partitions()[0]
        if kind in ("kafka", "avro"):
            buffers = source.rows._buffers
            wait_until(lambda: buffers.fill() or buffers.by_name[name].fetched == ROWS)
        return source, name

    return opened


def numbers(chunk):
    return chunk.events.numbers[:, 0].astype(int).tolist() if chunk else []


def test_a_restart_at_any_moment_gives_each_row_once(start):
    random, pool, given = Random(0), Elsewhere(), []
    (source, name), restarts = start(None, pool), 0

    def step():
        nonlocal source, restarts
        pool.work(random)
        lag = source.lag()
        chunk = source.read(name, LIMIT, ALL)
        assert source.lag() < lag if chunk else source.lag() == lag
        assert not chunk or f":{numbers(chunk)[-1]}" in chunk.origin(len(chunk) - 1)[1]
        given.extend(numbers(chunk))
        if len(given) == ROWS:
            return True
        assert not (source.caught_up(name) or source.ended(name))
        if source.lag() > source.rows.lag() and len(given) > 90 * restarts:
            positions, restarts = source.positions(), restarts + 1
            source.close()
            source, _ = start(positions, pool)
        return False

    wait_until(step)
    assert (given, source.lag(), restarts > 2) == (list(range(ROWS)), 0, True)


def test_it_reads_no_further_than_asked_and_an_urgent_read_waits_for_no_worker(start):
    source, name = start(None, pool := Elsewhere())
    wait_until(lambda: source.read(name, LIMIT, 2 * LIMIT + 3) or len(pool.calls) == 2)
    given = [numbers(source.read(name, LIMIT)) for _ in range(3)]
    assert given == [list(range(20)), list(range(20, 40)), [40, 41, 42]]
    assert numbers(source.read(name, 4, ALL)) == [43, 44, 45, 46]
    assert len(pool.calls) == 2


def test_a_file_that_is_deleted_does_not_end_before_its_last_rows_are_given(logs, follow, monkeypatch):
    monkeypatch.setattr(read_ahead, "LEAST_SHARED", 5)
    append(logs / "app.log", lines(0, 2 * LIMIT))
    source = follow(follow=False, pool=Elsewhere()).source
    [name] = source.partitions()
    assert source.read(name, LIMIT, ALL) is None
    (logs / "app.log").unlink()
    assert (source.partitions(), source.ended(name)) == ([name], False)
    assert numbers(source.read(name, LIMIT)) + numbers(source.read(name, LIMIT)) == list(range(2 * LIMIT))
    assert source.ended(name)
