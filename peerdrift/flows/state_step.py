"""The state step holds what the shards have learned, in parts.

Bytewax writes the whole state of each key that got a message. These keys get one only once a window.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator

from xxhash import xxh3_128_hexdigest

from peerdrift.core.events import State
from peerdrift.flows.context import Context
from peerdrift.flows.pool import Reply, Request
from peerdrift.state.codec import decode, encode

STEP_ID = "judge"
PART = 256_000_000  # bytes; a row of Bytewax's database holds at most a billion

Stored = dict[str, list[bytes]]  # for each population, the state of each shard


class StateStep:
    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._part = saved

    def handle(self, message: bytes | Request) -> Iterator[Reply]:
        if isinstance(message, Request):
            yield Reply(message.number, self._part)
        else:
            self._part = message

    def save(self) -> bytes | None:
        return self._part


def in_parts(population: str, shard: int, state: bytes) -> Iterator[tuple[str, bytes]]:
    """Each with its key. The very first has the population's, as the whole state had up to format 2."""
    for start in range(0, len(state), PART):
        key = f"{xxh3_128_hexdigest(population.encode())}/{shard}/{start}" if shard or start else population
        place = {"population": population, "shard": shard, "start": start, "length": len(state)}
        yield key, encode(place | {"part": state[start : start + PART]})


def recall(context: Context) -> Generator[None, None, Stored]:
    """Fetch all states to the read step, which hands them out to the shards. It yields while it waits."""
    recovery = context.job.recovery
    if not recovery:
        return {}
    replies = {key: context.pool.ask("state", key) for key in context.stored_keys}
    while context.pool.is_busy:
        yield
    parts: defaultdict[str, defaultdict[int, list[State]]] = defaultdict(lambda: defaultdict(list))
    stored: Stored = {}
    while replies:
        key, reply = replies.popitem()
        if reply.result():
            whole = recovery.blobs.get(reply.result())
            if "part" in (part := decode(whole)):
                parts[part["population"]][part["shard"]].append(part)
            else:
                stored[key] = [whole]
    return stored | {name: [_joined(own[n]) for n in range(len(own))] for name, own in parts.items()}


def _joined(parts: list[State]) -> bytes:
    """A state that has shrunk leaves a part behind, which lies past its length."""
    parts.sort(key=lambda part: part["start"])
    return b"".join(part["part"] for part in parts if part["start"] < parts[0]["length"])
