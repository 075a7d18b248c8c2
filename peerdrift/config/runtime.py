"""The sections that say how the pipeline runs: `[window]`, `[state]`, `[web]` and `[cluster]`."""

from ipaddress import ip_address
from pathlib import Path
from socket import gethostname
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from peerdrift.config.section import LocalPath, Section, Span
from peerdrift.core.windows import span_length


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """
        >>> Address.parse("[::1]:8080"), Address.parse("8080")
        (Address(host='::1', port=8080), Address(host='127.0.0.1', port=8080))
        """
        host, _, port = text.rpartition(":")
        if not (port.isdecimal() and int(port) < 2**16):
            raise ValueError(f"{text!r} is not an address: write host:port, such as 127.0.0.1:8080")
        return cls(host.strip("[]") or "127.0.0.1", int(port))

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _not_zero(span: str) -> str:
    if not span_length(span):
        raise ValueError("must be longer than zero")
    return span


PositiveSpan = Annotated[Span, AfterValidator(_not_zero)]
HostPort = Annotated[str, AfterValidator(lambda text: str(Address.parse(text)))]


class WindowSettings(Section):
    size: PositiveSpan = "1h"
    """The length of a window: a whole number and one of `s m h d w mo y`."""
    lateness: Span = "1m"
    """How long records wait, in event time, to be put in order. A later one may miss its window's verdict."""
    idle: PositiveSpan = "10s"
    """After this long without a row, a partition that is read to its end no longer holds back the others."""
    silence: PositiveSpan = "1h"
    """After this long without any row, one `pipeline.source_silent` alert goes out."""


class StateSettings(Section):
    dir: LocalPath = Field(default=Path("state"), validate_default=True)
    """The folder for recovery snapshots, history.db and rejects.jsonl."""
    store: SecretStr | None = None
    """The Redis URL of the reference store. Left out, it is SQLite in the state folder."""
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]*$")] = ""
    """This pipeline's part of Redis: keys start with `peerdrift:NAME:`. Left out, a random one is kept."""
    snapshot_seconds: float = Field(default=5, ge=0.01, le=3600)
    """How often the state is saved, which is also how much work a crash can repeat."""
    checkpoint_interval: PositiveSpan = "6h"
    """How often a copy of the state is kept, for a replay to start from."""
    checkpoints: int = Field(default=28, ge=0)
    """How many of those copies are kept."""
    retention: PositiveSpan | None = None
    """How long, in event time, the history keeps windows and alerts. Left out, it keeps them all."""

    @field_validator("store")
    @classmethod
    def _redis_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("must start with redis://, rediss:// or unix://; leave it out for SQLite")
        return url or None


class WebSettings(Section):
    listen: HostPort | None = None
    """Where `run` serves the dashboard, `/metrics`, `/healthz` and `/readyz`. Left out, nowhere."""
    token: SecretStr | None = None
    """What visitors must present. Any address but loopback needs one, of 16 characters or more."""
    url: Annotated[str, Field(pattern=r"^(https?://[^\s/]+\S*)?$")] = ""
    """The dashboard's address as users see it, for the links in alerts. Left out, it follows `listen`."""

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if self.listen and not Address.parse(self.listen).is_loopback and len(self.token or "") < 16:
            raise ValueError(
                f"{self.listen} can be reached from other machines, so it needs a token of 16 characters "
                "or more, such as the output of `openssl rand -hex 16`"
            )
        return self

    @property
    def link(self) -> str:
        if self.url or not self.listen:
            return self.url.rstrip("/")
        host, port = Address.parse(self.listen)
        # These stand for every interface, and would lead a reader to their own machine.
        return f"http://{Address(gethostname() if host in ('0.0.0.0', '::') else host, port)}"


class ClusterSettings(Section):
    hosts: tuple[HostPort, ...] = ()
    """`host:port` of each machine, on a private network. With W workers, a host uses W + 1 ports from it."""

    @property
    def is_spread(self) -> bool:
        return len(self.hosts) > 1
