"""The state step holds what the shards have learned, in parts.

Bytewax writes the whole state of each key that got a message. These keys get one only once a window.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator

from peerdrift.flows.context import Context
from peerdrift.flows.pool import Reply, Request
from peerdrift.state.shard_parts import place_of

STEP_ID = "judge"

Stored = dict[str, list[list[bytes]]]  # for each population and each of its shards, the parts


class StateStep:
    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._part = saved

    def __bool__(self) -> bool:
        return self._part is not None

    def handle(self, message: bytes | Request | None) -> Iterator[Reply]:
        if isinstance(message, Request):
            yield Reply(message.number, self._part)
        else:
            self._part = message

    def save(self) -> bytes | None:
        return self._part


def recall(context: Context) -> Generator[None, None, Stored]:
    """Fetch all parts to the read step, which hands them out to the shards. It yields while it waits."""
    recovery = context.job.recovery
    if not recovery:
        return {}
    replies = {key: context.pool.ask("state", key) for key in context.stored_keys}
    while context.pool.is_busy:
        yield
    parts = [recovery.blobs.get(part) if (part := reply.result()) else None for reply in replies.values()]
    placed = {place_of(key, part): part for key, part in zip(replies, parts, strict=True) if part}
    stored: defaultdict[str, defaultdict[int, list[bytes]]] = defaultdict(lambda: defaultdict(list))
    for (population, shard, _), part in sorted(placed.items()):
        stored[population][shard].append(part)
    return {population: list(shards.values()) for population, shards in stored.items()}
