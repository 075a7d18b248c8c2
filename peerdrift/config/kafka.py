"""The `options` that the Kafka source and sink pass to librdkafka."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, SecretStr

SECRET_OPTION = re.compile(r"password|secret|passphrase|\.pem$|\.config$")


def _flat_text(options: Any) -> Any:
    """TOML reads `sasl.username = "a"` as a table within a table, and librdkafka takes only text."""
    if not isinstance(options, dict):
        return options
    flat: dict[str, Any] = {}
    for key, value in options.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": text for inner, text in _flat_text(value).items()}
        else:
            flat[key] = str(value).lower() if isinstance(value, bool | int | float) else value
    return flat


KafkaOptions = Annotated[dict[str, SecretStr], BeforeValidator(_flat_text)]


def revealed(options: Mapping[str, SecretStr]) -> dict[str, str]:
    return {key: value.get_secret_value() for key, value in options.items()}


def without_secrets(text: str, options: Mapping[str, SecretStr]) -> str:
    """librdkafka and brokers may quote an option's value."""
    for key, value in revealed(options).items():
        if value and SECRET_OPTION.search(key):
            text = text.replace(value, "***")
    return text
