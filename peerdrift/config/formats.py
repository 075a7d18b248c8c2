"""The values of `[fields]` that say how an input is written, each with its check."""

import re
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator

from peerdrift.config.patterns import checked_pattern
from peerdrift.core.windows import EPOCH

NAMED_TIME_FORMATS = ("day-first", "month-first", "year-first", "s", "ms", "us", "ns", "excel")
FORMATS = (
    *("jsonl", "csv", "syslog", "journald", "access", "w3c", "zeek", "vpc-flow", "logfmt", "cef", "otlp"),
    *("docker", "cri"),
)
FORMAT_ALIASES = {
    "auto": "",
    "json": "jsonl",
    "tsv": "csv",
    "apache": "access",
    "nginx": "access",
    "iis": "w3c",
}


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone: write a name such as Europe/Berlin") from None
    return name


def _known_time_format(text: str) -> str:
    if not text or text in NAMED_TIME_FORMATS:
        return text
    try:
        read = datetime.strptime(EPOCH.replace(month=11, day=22).strftime(text), text)  # noqa: DTZ007
        usable = read.year == EPOCH.year or (read.month, read.day) == (11, 22)
    except Exception:  # strptime lets the errors of its regular expression through
        usable = False
    if not usable:
        raise ValueError(
            f"{text!r} is not a time format: write one of {', '.join(NAMED_TIME_FORMATS)}, "
            "or a strptime pattern with a date, such as '%d/%m/%Y %H:%M'"
        )
    return text


def _year_or_month(year: Any) -> str:
    if not re.fullmatch(r"([12][0-9]{3}(-0[1-9]|-1[012])?)?", str(year)):
        raise ValueError(f"{year!r} is not a year: write one such as 2017, or a month such as 2017-11")
    return str(year)


def _known_format(name: str) -> str:
    if (known := FORMAT_ALIASES.get(name.lower(), name.lower())) not in ("", *FORMATS):
        raise ValueError(f"{name!r} is not a format: write one of {', '.join(FORMATS)}, or give a pattern")
    return known


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not an encoding: write a name such as utf-8 or cp1252") from None
    return name


def _one_character(text: str) -> str:
    mark = "\t" if text in ("tab", "\\t") else text
    if len(mark) > 1 or mark in ('"', "\n", "\r"):
        raise ValueError(f"{text!r} cannot separate cells: write one character, or tab")
    return mark


Zone = Annotated[str, AfterValidator(_known_zone)]
TimeFormat = Annotated[str, AfterValidator(_known_time_format)]
Year = Annotated[str, BeforeValidator(_year_or_month)]
FormatName = Annotated[str, AfterValidator(_known_format)]
LinePattern = Annotated[str, AfterValidator(checked_pattern)]
EncodingName = Annotated[str, AfterValidator(_known_encoding)]
Separator = Annotated[str, AfterValidator(_one_character)]
