"""Reaching Redis, and naming it without its password."""

from collections.abc import Iterator
from contextlib import contextmanager

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from peerdrift.errors import PeerdriftError, UsageError

TIMEOUT_SECONDS = 5  # to connect, and again to answer: a dead server is named within 15


def connect(url: str) -> redis.Redis:
    """The client connects at its first command, and again after an outage. Retrying is left to the caller."""
    try:
        client: redis.Redis = redis.Redis.from_url(
            url,
            socket_connect_timeout=TIMEOUT_SECONDS,
            socket_timeout=TIMEOUT_SECONDS,
            socket_keepalive=True,
            retry=Retry(NoBackoff(), 0),
        )
        pool = client.connection_pool
        pool.connection_class(
            **pool.connection_kwargs
        )  # it opens nothing, and tries the options in the query
    except (ValueError, TypeError, redis.RedisError):  # its message may quote the password
        raise UsageError(
            f"{safe_url(url)} is not a Redis URL. Write it as redis://user:password@host:6379/0, "
            "percent-encode any / ? # in the password, and check the options after a ?."
        ) from None
    return client


@contextmanager
def explained(client: redis.Redis, what: str, failure: type[PeerdriftError]) -> Iterator[None]:
    """The next try gets a new connection: after a failover, the old one leads to a read-only replica."""
    try:
        yield
    except redis.RedisError as error:
        client.connection_pool.disconnect(inuse_connections=False)
        raise failure(f"cannot use {what}: {str(error).rstrip('.')}. Check the server and its URL.") from None


def safe_url(url: str) -> str:
    """Without the user and password, and without the query, which may also hold them.

    >>> safe_url("redis://me:se/cret@db:6379/0"), safe_url("unix:///run/redis.sock?password=se@cret")
    ('redis://db:6379/0', 'unix://')
    """
    scheme, slashes, rest = url.partition("://") if "://" in url else ("", "", url)
    before_query = rest.partition("?")[0]
    if rest.count("@") > before_query.count("@"):  # either side of this @ could be a password
        return scheme + slashes
    return scheme + slashes + before_query.rpartition("@")[2]
