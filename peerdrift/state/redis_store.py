"""The reference store in Redis: one hash for each population, from keys to generations."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import redis

from peerdrift.state.redis_client import connect, safe_url
from peerdrift.state.store import StoreUnreachable

CURRENT = "current"  # the field that holds the key of the current generation
TEMPORARY_SECONDS = 3600  # how long the generations of a scan outlive it


class RedisStore:
    def __init__(self, url: str, name: str, *, temporary: bool) -> None:
        self._url, self._name, self._temporary = url, name, temporary
        self._redis = connect(url)

    def publish(self, population: str, key: str, generation: bytes) -> None:
        with self._reaching() as client, client.pipeline() as commands:
            commands.hset(self._hash(population), mapping={key: generation, CURRENT: key})
            if self._temporary:
                commands.expire(self._hash(population), TEMPORARY_SECONDS)
            commands.execute()

    def get(self, population: str, key: str) -> bytes | None:
        with self._reaching() as client:
            value: bytes | None = client.hget(self._hash(population), key)
        return value

    def current(self, population: str = "") -> bytes | None:
        while key := self.get(population, CURRENT):
            generation = self.get(population, key.decode())
            if generation or key == self.get(population, CURRENT):  # else it was replaced meanwhile
                return generation
        return None

    def retain(self, population: str, keys: Collection[str]) -> set[str]:
        with self._reaching() as client:
            stored = {key.decode() for key in client.hkeys(self._hash(population))} - {CURRENT}
            if old := stored.difference(keys):
                client.hdel(self._hash(population), *old)
        return set(keys) - stored

    def close(self) -> None:
        self._redis.close()

    def _hash(self, population: str) -> str:
        return f"peerdrift:{self._name}:generations:{population}".removesuffix(":" * (not population))

    @contextmanager
    def _reaching(self) -> Iterator[Any]:
        try:
            yield self._redis
        except redis.RedisError as error:
            raise StoreUnreachable(
                f"cannot use Redis at {safe_url(self._url)}: {error} Check the server and the store's URL."
            ) from None
