"""`peerdrift.scan`: the scan command as a function that returns tables."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import pandas as pd

from peerdrift.cli.explain_pages import explain_subject
from peerdrift.cli.terminal import plain
from peerdrift.config.entities import EntitySettings
from peerdrift.config.fields import Fields
from peerdrift.config.records import RecordSettings
from peerdrift.config.spans import span_text
from peerdrift.core.alerts import Alert
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.flows.job import BATCH_SIZE, Only
from peerdrift.jobs import scan as job
from peerdrift.state.history import History

SECTIONS = {"entities": EntitySettings.model_fields, "records": RecordSettings.model_fields}
KEYWORDS = (*Fields.model_fields, "window", "lateness", "only", "out", "config")
# A flag in a message, with its value if that is one of a few. In a user's text or path it follows no space.
CHOICES = "|".join((r"\w+-first", *job.OF_ENTITIES, r"[.,](?!\S)"))
FLAG = re.compile(rf"(?<!\S)--({'|'.join(KEYWORDS).replace('_', '-')})(?![\w-])(?: ({CHOICES}))?")


@dataclass(frozen=True)
class Results:
    """Each table has the columns of the file of that name in a scan's output."""

    alerts: pd.DataFrame
    entity_scores: pd.DataFrame
    record_scores: pd.DataFrame
    rejects: pd.DataFrame
    summary: dict[str, Any]
    bad_cells: pd.DataFrame
    _history: bytes = field(repr=False)  # held here, since a scan's folder may be gone or written over

    def explain(
        self,
        subject: object,
        *,
        window: str | datetime | None = None,
        population: str | None = None,
        field: str | None = None,
    ) -> str:
        """What `peerdrift explain` says of an entity or an alert's id. `window` is any time in one."""
        with TemporaryDirectory(prefix="peerdrift-") as folder, _naming_keywords():
            Path(folder, "history.db").write_bytes(self._history)
            time = None if window is None else str(window)
            return "\n".join(map(plain, explain_subject(Path(folder), str(subject), time, population, field)))


def scan(
    data: Any = None,
    *,
    window: str | timedelta | None = None,
    lateness: str | timedelta | None = None,
    only: Only | None = None,
    sensitivity: float | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    store: str | None = None,
    workers: int = 1,
    batch_size: int = BATCH_SIZE,
    **settings: Any,
) -> Results:
    """Scan a path, a glob, several of them, any iterable of dicts, or a pandas or Polars frame.

    Without `data`, the files of the `[source]` in `config` are scanned.
    `settings` are the keys of `[fields]`, `[entities]` and `[records]`. A key of `[fields]` that is left out
    is inferred, and `summary["fields"]` has the choice. With `out`, the files are kept.
    """
    if unknown := set(settings).difference(Fields.model_fields, SECTIONS, *SECTIONS.values()):
        raise TypeError(f"scan() got an unexpected keyword argument {min(unknown)!r}")
    if only not in (None, "records", *job.OF_ENTITIES):
        raise UsageError("only must be 'entities', 'drift', 'activity' or 'records'.")
    if min(workers, batch_size) < 1:
        raise UsageError("workers and batch_size must be at least 1.")
    with TemporaryDirectory(prefix="peerdrift-") as temporary, _naming_keywords():
        request = job.ScanRequest(
            _readable(data),
            Path(out or temporary),
            job.field_options(settings),
            window=None if window is None else span_text(window),
            lateness=None if lateness is None else span_text(lateness),
            only=only,
            scores=True,
            config=Path(config) if config else None,
            store=store,
            sensitivity=sensitivity,
            workers=workers,
            batch_size=batch_size,
            sections={name: _section(name, settings) for name in SECTIONS},
        )
        results = _tables(request.out, job.scan(request))
    if isinstance(data, pd.DataFrame):
        results.record_scores.index = data.index[results.record_scores["row"]]
    return results


def _section(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Its keys may also come as one dict, as `sensitivity` must, which has a second meaning."""
    if not isinstance(whole := settings.get(name, {}), Mapping):
        raise UsageError(f"{name} takes a dict with the keys of [{name}]. Fields are named by --entity.")
    return {**whole, **{key: settings[key] for key in SECTIONS[name] if key in settings}}


def _readable(data: Any) -> Any:
    """A scan reads its input several times, and an iterator can be read only once."""
    if not isinstance(data, Iterable) or isinstance(data, str | Mapping) or hasattr(data, "columns"):
        return data
    items = list(data)
    if not any(isinstance(item, Mapping) for item in items):
        return items
    if strays := [place for place, item in enumerate(items) if not isinstance(item, Mapping)]:
        raise UsageError(f"Item {strays[0]} of the input is not a dict. Give only dicts, or only paths.")
    return pd.DataFrame([item if isinstance(item, dict) else dict(item) for item in items], dtype=object)


@contextmanager
def _naming_keywords() -> Iterator[None]:
    try:
        yield
    except PeerdriftError as error:
        error.args = (_with_keywords(str(error)), *error.args[1:])
        raise


def _with_keywords(message: str) -> str:
    """Messages are written for the command line.

    >>> _with_keywords("Name --time, or choose --time-format day-first for '--time'.")
    "Name `time`, or choose `time_format='day-first'` for '--time'."
    """

    def keyword(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"`{name}={flag[2]!r}`" if flag[2] else f"`{name}`"

    return FLAG.sub(keyword, message)


def _tables(folder: Path, summary: dict[str, Any]) -> Results:
    alerts = _json_lines(folder / "alerts.jsonl", [key.name for key in fields(Alert)])
    with closing(History(folder / "history.db")) as history:  # the CSV file disarms names such as =1+1
        columns = ["entity", "window_start", "score", "group", "population", "field", "risk"]
        entities = pd.DataFrame(history.entity_scores(), columns=columns).astype(
            {"score": float, "group": "Int64"}
        )
    entities["group"] = entities["group"].mask(entities["group"] == NO_GROUP)
    for table, column in ((alerts, "time"), (alerts, "window_start"), (entities, "window_start")):
        table[column] = pd.to_datetime(table[column], format="ISO8601", utc=True)
    records = pd.read_csv(folder / "record_scores.csv", dtype={"row": int, "score": float, "flagged": bool})
    rejects = _json_lines(folder / "rejects.jsonl", ["position", "reason", "raw"])
    bad_cells = _json_lines(folder / "bad_cells.jsonl", ["position", "field", "reason", "raw"])
    for table in (rejects, bad_cells):
        table["reason"] = table["reason"].map(_with_keywords)
    return Results(
        alerts, entities, records, rejects, summary, bad_cells, (folder / "history.db").read_bytes()
    )


def _json_lines(path: Path, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(map(orjson.loads, path.read_bytes().splitlines())), columns=columns)
