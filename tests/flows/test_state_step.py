from random import Random
from types import SimpleNamespace

import pytest

from peerdrift.flows.pool import Pool
from peerdrift.flows.state_step import StateStep, recall
from peerdrift.state import shard_parts
from peerdrift.state.migrations.blobs import BlobStore


@pytest.mark.parametrize("seed", range(5))
def test_states_of_any_size_are_recalled_whole_and_by_shard(seed, monkeypatch, tmp_path):
    monkeypatch.setattr(shard_parts, "PART", 1000)
    random = Random(seed)
    states = {
        name: [random.randbytes(random.choice([1, 900, 12_000])) for _ in range(3)] for name in ("", "a/0")
    }
    saved = {
        shard_parts.key_of(name, shard, number): part
        for name, own in states.items()
        for shard, state in enumerate(own)
        for number, part in enumerate(shard_parts.cut({"learned": state}, name, shard))
    }
    job, pool = SimpleNamespace(recovery=SimpleNamespace(blobs=BlobStore(tmp_path))), Pool()
    keys = random.sample([*saved, "discarded"], len(saved) + 1)
    recalling = recall(SimpleNamespace(job=job, pool=pool, stored_keys=keys))
    next(recalling)
    for _, key, request in pool.take():
        pool.resolve(*StateStep(None, saved.get(key)).handle(request))
    with pytest.raises(StopIteration) as ended:
        next(recalling)
    stored = ended.value.value
    assert {
        name: [shard_parts.join(parts)["learned"] for parts in own] for name, own in stored.items()
    } == states
