"""The `[[sinks]]` tables: who hears of which alerts."""

import base64
import re
from fnmatch import fnmatchcase
from typing import Annotated, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from peerdrift.config.kafka import KafkaOptions
from peerdrift.config.section import LocalPath, Section
from peerdrift.config.source import Names
from peerdrift.core.alerts import AlertType


def _known_types(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        if not any(fnmatchcase(kind, pattern) for kind in AlertType):
            raise ValueError(f"{pattern!r} matches no alert type; the types are {', '.join(AlertType)}")
    return patterns


def _url(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            whole = parts.path if parts.scheme == "unix" else parts.hostname and parts.port != 0
            if whole and parts.scheme in schemes and url.get_secret_value().isprintable():
                return url
        except ValueError:
            pass  # its message may quote a password
        raise ValueError(f"must be a URL that starts with {':// or '.join(schemes)}://")

    return AfterValidator(check)


def signing_key(secret: SecretStr) -> bytes:
    return base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)


def _signing_secret(secret: SecretStr) -> SecretStr:
    try:
        if signing_key(secret):
            return secret
    except ValueError:
        pass
    raise ValueError("must be whsec_ and then base64, such as the output of `openssl rand -base64 32`")


def _header_value(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value.get_secret_value()):
        raise ValueError("must be one line of ASCII with no space at either end")
    return value


HttpUrl = Annotated[SecretStr, _url("http", "https")]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Headers = dict[HeaderName, Annotated[SecretStr, AfterValidator(_header_value)]]
LabelName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Sink(Section):
    """The keys that every sink takes."""

    pages: ClassVar[bool] = False  # whether it calls on people, and so gets few of a story's alerts

    name: str = ""
    """What logs and metrics call it. Left out: its type, numbered if there are several."""
    types: Annotated[Names, AfterValidator(_known_types)] = ("*",)
    """The alert types that it gets, such as `["entity.drifted", "pipeline.*"]`."""
    min_risk: float | None = Field(default=None, ge=0, le=100)
    """It gets no finding with a lower risk, from 0 to 100. `pipeline.*` alerts have none, and pass."""
    min_score: float | None = Field(default=None, allow_inf_nan=False)
    """It gets no finding with a lower score. `pipeline.*` alerts pass whatever their score."""
    backfill: bool = False
    """When this sink is added to a pipeline that has run before, send it the earlier alerts too."""

    def wants(self, kind: str, score: float, risk: float | None) -> bool:
        high = self.min_score is None or score >= self.min_score or kind.startswith("pipeline.")
        risky = risk is None or risk >= (self.min_risk or 0)
        return high and risky and any(fnmatchcase(kind, pattern) for pattern in self.types)


class StdoutSink(Sink):
    """JSON Lines on standard output."""

    type: Literal["stdout"] = "stdout"


class FileSink(Sink):
    """JSON Lines appended to a file, each alert exactly once."""

    type: Literal["file"] = "file"
    path: LocalPath
    """The file. What it already holds is kept."""


class KafkaSink(Sink):
    """A message for each alert, keyed by entity."""

    type: Literal["kafka"] = "kafka"
    brokers: Names
    """`host:port`, or a list of them."""
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The topic to write to."""
    options: KafkaOptions = Field(default_factory=dict)
    """Passed to librdkafka's producer, for TLS and SASL."""


class RedisSink(Sink):
    """An entry in a Redis stream for each alert."""

    type: Literal["redis"] = "redis"
    url: Annotated[SecretStr, _url("redis", "rediss", "unix")]
    """Such as `redis://localhost:6379/0`."""
    stream: str = Field("peerdrift:alerts", min_length=1)
    """The stream's key."""
    max_length: int | None = Field(None, gt=0)
    """Trim the stream to about this many entries. Left out: keep them all."""


class WebhookSink(Sink):
    """A POST for each alert, as Standard Webhooks defines it."""

    type: Literal["webhook"] = "webhook"
    url: HttpUrl
    """Where to post."""
    secret: Annotated[SecretStr, AfterValidator(_signing_secret)] | None = None
    """`whsec_` and then base64. Left out: requests are not signed."""
    headers: Headers = Field(default_factory=dict)
    """Further request headers, such as `Authorization`."""


class SlackSink(Sink):
    """A message when a story begins or its severity rises, or a digest when several are waiting."""

    pages = True
    type: Literal["slack"] = "slack"
    url: HttpUrl
    """The incoming webhook's URL."""


class AlertmanagerSink(Sink):
    """Alerts for Prometheus Alertmanager, through its API v2, when a story begins or its severity rises."""

    pages = True
    type: Literal["alertmanager"] = "alertmanager"
    url: HttpUrl
    """Its base URL, such as `http://localhost:9093`. It may hold `user:password@`."""
    labels: dict[LabelName, str] = Field(default_factory=dict)
    """Added to every alert, for routing: `{team = "security"}`. A `severity` replaces the alert's own."""
    active_hours: float = Field(3, gt=0, le=24 * 366)
    """How long an alert stays active after delivery. Below `repeat_interval`, it notifies once."""
    headers: Headers = Field(default_factory=dict)
    """Further request headers, such as `Authorization`."""


SinkSettings = Annotated[
    StdoutSink | FileSink | KafkaSink | RedisSink | WebhookSink | SlackSink | AlertmanagerSink,
    Field(discriminator="type"),
]
