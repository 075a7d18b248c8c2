"""The state step holds what the shards have learned, in parts.

Bytewax writes the whole state of each key that got a message. These keys get one only once a window.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from peerdrift.core.events import State
from peerdrift.flows.context import Context
from peerdrift.flows.pool import Reply, Request
from peerdrift.state.codec import decode, encode

STEP_ID = "judge"
PART = 256_000_000  # bytes; a row of Bytewax's database holds at most a billion

Stored = dict[str, list[bytes]]  # for each population, the state of each shard


class Part(NamedTuple):
    start: int
    length: int  # of the whole
    content: bytes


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


def in_parts(population: str, shard: int, state: State) -> Iterator[tuple[str, bytes]]:
    """Each with its key. The very first has the population's, as the whole state had up to format 2."""
    place = {"population": population, "shard": shard}
    whole = encode(state | place)
    for start in range(0, len(whole), PART):
        key = f"{xxh3_128_hexdigest(population.encode())}/{shard}/{start}" if shard or start else population
        if len(whole) <= PART:
            yield key, whole
        else:
            yield (
                key,
                encode(place | {"start": start, "length": len(whole), "part": whole[start : start + PART]}),
            )


def recall(context: Context) -> Generator[None, None, Stored]:
    """Fetch all states to the read step, which hands them out to the shards. It yields while it waits."""
    recovery = context.job.recovery
    if not recovery:
        return {}
    replies = {key: context.pool.ask("state", key) for key in context.stored_keys}
    while context.pool.is_busy:
        yield
    found: defaultdict[str, defaultdict[int, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for key, reply in replies.items():
        if stored := reply.result() and recovery.blobs.get(reply.result()):
            state = decode(stored)
            part = Part(state.get("start", 0), state.get("length", len(stored)), state.get("part", stored))
            found[state.get("population", key)][state.get("shard", 0)].append(part)
    return {name: [_joined(sorted(own[shard])) for shard in range(len(own))] for name, own in found.items()}


def _joined(parts: list[Part]) -> bytes:
    """A state that has shrunk leaves parts behind, which lie past its length."""
    return b"".join(part.content for part in parts if part.start < parts[0].length)
