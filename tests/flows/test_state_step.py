from random import Random
from types import SimpleNamespace

import pytest

from peerdrift.flows import state_step
from peerdrift.flows.pool import Pool
from peerdrift.flows.state_step import StateStep, in_parts, recall
from peerdrift.state.codec import decode
from peerdrift.state.migrations.blobs import BlobStore


@pytest.mark.parametrize("seed", range(5))
def test_states_that_grow_shrink_and_split_are_recalled_as_they_last_were(seed, monkeypatch, tmp_path):
    monkeypatch.setattr(state_step, "PART", 1000)
    random, saved = Random(seed), {}
    for shards in (1, 1, 2, 2, 4, 4):
        latest = {
            name: [random.randbytes(random.randint(1, 3000)) for _ in range(shards)] for name in ("", "a/0")
        }
        for name, states in latest.items():
            for shard, state in enumerate(states):
                saved.update(in_parts(name, shard, {"learned": state}))

    job = SimpleNamespace(recovery=SimpleNamespace(blobs=BlobStore(tmp_path)))
    pool = Pool()
    recalling = recall(SimpleNamespace(job=job, pool=pool, stored_keys=[*saved, "discarded"]))
    next(recalling)
    for _, key, request in pool.take():
        pool.resolve(*StateStep(None, saved.get(key)).handle(request))
    with pytest.raises(StopIteration) as ended:
        next(recalling)
    assert {
        name: [decode(each)["learned"] for each in own] for name, own in ended.value.value.items()
    } == latest
