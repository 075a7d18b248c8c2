"""The `[source]` section: where a live run reads its rows."""

import glob
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationInfo

from peerdrift.config.fields import Fields
from peerdrift.config.kafka import KafkaOptions
from peerdrift.config.section import Section


def _glob_from_settings_folder(pattern: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return glob.escape(str(folder)) / pattern.expanduser()


def _split_at_commas(names: Any) -> Any:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names


Names = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas), Field(min_length=1)]


class TextSource(Section):
    """What files and standard input share."""

    format: Literal["auto", "jsonl", "csv"] = "auto"
    """The same as `format` of `[fields]`, which knows more formats and wins over this."""
    max_row_bytes: Annotated[int, Field(ge=1024)] = 8_000_000
    """A longer row is rejected, so that one endless line cannot fill the memory."""

    def with_format(self, fields: Fields) -> Fields:
        is_open = not (fields.format or fields.pattern)
        return fields.changed(format=self.format) if is_open and self.format != "auto" else fields

    def is_csv(self, name: str) -> bool:
        """Whether the file's first line is likely a header, which does not tell it from other files."""
        by_name = re.search(r"\.[ct]sv(?![a-z])[^/]*$", name, re.IGNORECASE)
        return self.format == "csv" or (self.format == "auto" and by_name is not None)


class FileSource(TextSource):
    type: Literal["file"] = "file"
    """Files of JSON Lines, CSV or a log format, plain or in gzip, zstd, bzip2, xz or zip."""
    path: Annotated[Path, AfterValidator(_glob_from_settings_folder)]
    """A file or a glob, in which `**` matches folders at any depth."""
    follow: bool = True
    """Wait for more rows and more files. If false, `run` stops at the end of the input."""
    if_gone: Literal["stop", "skip"] = "stop"
    """What to do if a file has vanished with rows known to be unread: stop, or log the loss and go on."""


class KafkaSource(Section):
    type: Literal["kafka"] = "kafka"
    """Kafka topics of JSON or log lines, or of Avro, Protobuf or JSON in the Schema Registry's framing."""
    brokers: Names
    """`host:port` of one broker or more."""
    topics: Names
    """The topics. All their partitions are read, also those that are added later."""
    group: Annotated[str, Field(min_length=1)] = "peerdrift"
    """The consumer group under which offsets are committed for lag monitors. They are never read back."""
    start: Literal["earliest", "latest"] = "earliest"
    """Where the very first run begins. Later runs resume."""
    follow: bool = True
    """Wait for more messages. If false, `run` stops at the end that each partition had at its start."""
    if_gone: Literal["stop", "skip"] = "stop"
    """What to do if unread messages have expired, or a topic was cut back: stop, or log it and go on."""
    schema_registry: SecretStr | None = None
    """The Schema Registry's URL, which Avro and Protobuf need. It may hold `user:password@`."""
    options: KafkaOptions = Field(default_factory=dict)
    """Passed to librdkafka, for TLS and SASL among others."""


class StdinSource(TextSource):
    type: Literal["stdin"] = "stdin"
    """JSON Lines, CSV or a log format on standard input."""
    follow: bool = False
    """Keep running after standard input has closed. If false, `run` stops there."""


SourceSettings = Annotated[FileSource | KafkaSource | StdinSource, Field(discriminator="type")]
