"""Where entities are judged. A single population is divided among the workers, and tenants stay whole."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from math import ceil

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.config.runtime import Address
from peerdrift.core.events import Events
from peerdrift.core.windows import span_length
from peerdrift.detectors.shards import Shard
from peerdrift.flows.context import Context
from peerdrift.flows.hub import Invitation, open_hub
from peerdrift.flows.job import Job, Scan
from peerdrift.flows.messages import Start
from peerdrift.flows.state_step import Stored, recall

FEWEST_ROWS = 40_000  # in a window of a scan; with fewer, the exchange costs more than the workers save


@dataclass
class Sharding:
    fields: Fields
    stored: Stored
    shard_keys: list[str] = field(default_factory=list)  # none if populations are not divided
    invitations: list[Invitation] = field(default_factory=list)

    def keys(self, population: str) -> list[str]:
        """Of its shards in the entity step."""
        return self.shard_keys or [population]

    def starts(self, population: str) -> Iterator[tuple[str, Start]]:
        """A shard begins with its parent's state, and its detectors drop the entities of its siblings."""
        keys, parents = self.keys(population), self.stored.pop(population, None)
        for number, key in enumerate(keys):
            parts = parents[number % len(parents)] if parents else []
            invitation = self.invitations[number] if self.invitations else None
            yield key, Start(population, number, len(keys), invitation, parts)

    def split(self, events: Events) -> list[Events]:
        """For each shard. The rows of one record id may have several entities, so all get those."""
        count = len(self.shard_keys) or 1
        if count == 1 or self.fields.record_id:
            return [events] * count
        is_needed = np.zeros((count, len(events)), bool)
        for entities in map(events.texts, self.fields.entities):
            is_needed[Shard.of(entities.keys, count)[entities.codes], entities.owners] = True
        is_needed[0] |= ~is_needed.any(axis=0)  # a window of rows without an entity has a verdict too
        return [events[rows] for rows in is_needed]


def plan(context: Context) -> Generator[None, None, Sharding]:
    """Shards are split until there is one for each worker, and never merged. It yields while it waits."""
    job, pool = context.job, context.pool
    settings = job.settings
    yield from pool.locate()
    stored = yield from recall(context)
    count = len(stored[""]) if "" in stored else 1
    if _is_worth_dividing(job):
        count *= ceil(pool.workers / count)
    if count == 1:
        return Sharding(settings.fields, stored)
    keys = (pool.keys + [f"more {number}" for number in range(count)])[:count]
    # The supervisors have met on host 0's port by now, so it is free.
    address = Address.parse(settings.cluster.hosts[0]) if job.spans_hosts else ("127.0.0.1", 0)
    return Sharding(settings.fields, stored, keys, open_hub(address, count))


def _is_worth_dividing(job: Job) -> bool:
    """Only a scan knows beforehand how large its windows are."""
    settings = job.settings
    if isinstance(job.task, Scan):
        windows = max(job.task.spool.duration / span_length(settings.window.size), 1)
        if job.task.spool.rows < FEWEST_ROWS * windows:
            return False
    return job.judges_entities and settings.entities.rule != "paper" and not settings.fields.partition_by
