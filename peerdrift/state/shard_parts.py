"""A shard's state as the parts that are stored. A row of Bytewax's database holds at most a billion bytes."""

from collections.abc import Sequence

from backports import zstd
from xxhash import xxh3_128_hexdigest

from peerdrift.core.arrays import State
from peerdrift.state.codec import decode, encode

PART = 32_000_000  # bytes; a state of several parts is compressed, since it is copied so often on its way


def cut(state: State, population: str, shard: int) -> list[bytes]:
    place = {"population": population, "shard": shard}
    whole = memoryview(encoded := encode(state | place))
    if len(whole) <= PART:
        return [encoded]
    pieces = (zstd.compress(whole[start : start + PART], level=1) for start in range(0, len(whole), PART))
    return [encode(place | {"number": number, "piece": piece}) for number, piece in enumerate(pieces)]


def join(parts: Sequence[bytes]) -> State:
    if len(parts) == 1:
        return decode(parts[0])
    return decode(zstd.decompress(b"".join(decode(part)["piece"] for part in parts)))


def key_of(population: str, shard: int, number: int) -> str:
    """The very first part has the population's key, as the whole state had up to format 2."""
    return f"{xxh3_128_hexdigest(population.encode())}/{shard}/{number}" if shard or number else population


def place_of(key: str, part: bytes) -> tuple[str, int, int]:
    """What `key_of` was given."""
    state = decode(part)
    return state.get("population", key), state.get("shard", 0), state.get("number", 0)
