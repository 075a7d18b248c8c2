"""A commented settings file, from what a file of events holds."""

import glob
import json
import os
import textwrap
import tomllib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.config.runtime import WindowSettings
from peerdrift.config.settings import Settings, validate
from peerdrift.core.arrays import Ints
from peerdrift.core.events import Events
from peerdrift.core.windows import DAY, LONGEST_SPAN, span_length
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.jobs.check import source_stamps
from peerdrift.ordering.lateness_advice import fitting_lateness, straggler_share
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.inference.choices import Choices, choose
from peerdrift.sources.inference.draft import ROLES, option_of
from peerdrift.sources.inputs import Inputs

# Written even where they have their default, since a scan would otherwise infer them anew.
SETTLED = (*ROLES, "timezone", "time_format", "decimal", "lists")
COMMENT_WIDTH = 100
LEAST_DAYS, LEAST_WINDOWS = 90, 100  # of the retention


def write_settings(file: str, out: Path, given: dict[str, Any], window: str | None) -> None:
    if file == "-":
        raise UsageError("The settings must name a file. Save the input to one, and give its path.")
    if os.path.lexists(out):
        raise UsageError(f"{out} exists already, and is left as it is. Name another file with --out.")
    with TemporaryDirectory() as scratch:
        inputs = Inputs([file], Path(scratch))
        choices = choose(inputs, given)
        if not choices.fields.attributes + choices.fields.numbers:
            raise UsageError(f"{inputs.name} has no categories or numbers to judge by. Export more fields.")
        # The rows that a live run will get may differ where these do not.
        choices = choices.watching(choices.constants).with_window(window, _events(inputs, choices.fields))
    lines = [*_source(file, out, inputs), *_chosen(choices, inputs)]
    stamps = _stamps("\n".join(lines), out)
    text = "\n".join([*lines, *_lateness(stamps), *_state(stamps, choices.window)]) + "\n"
    try:
        with out.open("xb") as settings:
            settings.write(text.encode(errors="replace"))
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror}. Name another file with --out.") from None


def _events(inputs: Inputs, fields: Fields) -> Iterator[Events]:
    decoder, rows = Decoder(fields.changed(attributes=(), numbers=(), counters=(), keep=())), 0
    for batch, _ in inputs.batches(fields):
        yield decoder.decode(batch, rows).kept
        rows += len(batch)


def _stamps(draft: str, out: Path) -> list[Ints]:
    """There are none if `run` cannot read the file."""
    try:
        settings = validate(Settings, tomllib.loads(draft), out)
        return [stamps for stamps in source_stamps(settings) if len(stamps)]
    except PeerdriftError:
        return []


def _source(file: str, out: Path, inputs: Inputs) -> Iterator[str]:
    path = Path(file).expanduser()
    relative = path if path.is_absolute() else Path(os.path.relpath(path, out.parent.resolve()))
    yield "[source]"
    yield 'type = "file"'
    yield "# A file or a glob, relative to this file. `run` reads only JSON Lines, CSV and logs."
    yield _line("path", glob.escape(relative.as_posix()) if path.exists() else relative.as_posix())
    if all("separator" in part.detected for part in inputs.parts):
        yield 'format = "csv"'
    yield "# With true, `run` waits for more rows and more files."
    yield "follow = false"


def _chosen(choices: Choices, inputs: Inputs) -> Iterator[str]:
    why = {reason.option: reason.why for reason in choices.reasons}
    # A live run detects less than a scan, so it is told what all the files have in common.
    first, *others = (part.detected for part in inputs.parts)
    detected = {key: value for key, value in first.items() if all(o.get(key) == value for o in others)}
    chosen = choices.fields.model_dump()
    yield "\n[fields]"
    for key, field in Fields.model_fields.items():
        reason = why.get(option_of(key), "")
        value = chosen[key]
        if reason and key in detected and key != "format":  # named, it would reject the lines of others
            value = detected[key]
        if key in SETTLED or (value != field.default and value != {}):
            yield from _comment(field.description or "", reason)
            yield _line(key, value)
    yield "\n[window]"
    yield from _comment(
        "Entities are compared with their past and their peers window by window.", why.get("--window", "")
    )
    yield _line("size", choices.window)


def _lateness(stamps: list[Ints]) -> Iterator[str]:
    lateness = fitting_lateness(stamps)
    reason = f"{1 - straggler_share(stamps, lateness):.1%} of the rows come within it" if stamps else ""
    yield from _comment(WindowSettings.model_fields["lateness"].description or "", reason)
    yield _line("lateness", lateness)


def _state(stamps: list[Ints], window: str) -> Iterator[str]:
    # A few wrong stamps must not stretch it, and a first run must keep all that it finds in the file.
    first, last = np.quantile(np.concatenate(stamps), [0.01, 0.99]) if stamps else (0, 0)
    retention = min(
        max(LEAST_DAYS * DAY, LEAST_WINDOWS * span_length(window), 2 * (last - first)), LONGEST_SPAN
    )
    yield "\n[state]"
    yield "# Where `run` keeps what it has learned, its alerts and its rejected rows."
    yield 'dir = "state"'
    yield "# Alerts, verdicts and rejected rows are deleted once they are this old, in event time."
    yield _line("retention", f"{int(retention // DAY)}d")


def _comment(meaning: str, reason: str) -> Iterator[str]:
    for text in (meaning, reason and f"Inferred: {reason}."):
        printable = "".join(char if char.isprintable() else " " for char in text)
        yield from (f"# {line}" for line in textwrap.wrap(" ".join(printable.split()), COMMENT_WIDTH))


def _line(key: str, value: Any) -> str:
    return f"{key} = {_toml(value)}"


def _toml(value: Any) -> str:
    """JSON's strings and lists are TOML's too, but for one character."""
    if isinstance(value, dict):
        return "{ " + ", ".join(_line(_toml(name), each) for name, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
