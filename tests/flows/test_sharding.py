import pytest

from peerdrift.config.settings import Settings
from peerdrift.core.windows import DAY
from peerdrift.flows.context import Context
from peerdrift.flows.job import Job, Live, Scan
from peerdrift.flows.sharding import plan
from peerdrift.sources.spool import Spool
from tests.pipeline import FIELDS


@pytest.mark.parametrize(
    ("task", "changes", "shards"),
    [
        (Live(), {}, 3),
        (Live(), {"fields": FIELDS | {"partition_by": "tenant"}}, 1),
        (Live(), {"entities": {"rule": "paper"}}, 1),
        (Scan(Spool(1_000_000, [], DAY), True), {}, 3),
        (Scan(Spool(1_000_000, [], 30 * DAY), True), {}, 1),
    ],
)
def test_one_population_is_divided_unless_a_scans_windows_are_small(
    task, changes, shards, tmp_path, monkeypatch
):
    settings = Settings(**{"fields": FIELDS, "window": {"size": "1h"}} | changes)
    context = Context(Job(settings, task, tmp_path, "", tmp_path), print, print)
    context.pool.workers = 3
    monkeypatch.setattr(context.pool, "locate", tuple)
    with pytest.raises(StopIteration) as planned:
        next(plan(context))
    assert len(set(planned.value.value.keys(""))) == shards
