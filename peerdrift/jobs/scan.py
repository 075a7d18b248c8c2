"""The whole pipeline over finished files."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from peerdrift.config.fields import Fields
from peerdrift.config.settings import Settings, read_table, validate
from peerdrift.errors import UsageError
from peerdrift.flows.job import BATCH_SIZE, Job, Only, Scan, Status
from peerdrift.flows.supervisor import Workers
from peerdrift.jobs.output import Output
from peerdrift.jobs.preflight import check_store
from peerdrift.jobs.results import Summary
from peerdrift.sources.inference.choices import Choices, choose
from peerdrift.sources.inference.draft import ROLES, Reason
from peerdrift.sources.inputs import Inputs
from peerdrift.sources.spool import Spool, spool

OF_ENTITIES = ("entities", "drift", "activity")  # the values of `only` that score no records

Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class ScanRequest:
    """What is None, or not among `fields`, comes from the settings file or else from the input."""

    inputs: Sequence[str | Path] | Any | None
    out: Path
    fields: dict[str, Any] = field(default_factory=dict)
    window: str | None = None
    lateness: str | None = None
    only: Only | None = None
    scores: bool = False
    config: Path | None = None
    store: str | None = None
    sensitivity: float | None = None
    workers: int = 1
    batch_size: int = BATCH_SIZE
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)  # keys of `[entities]` and `[records]`


def field_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `options` that are keys of `[fields]`. A list may be given as text with commas,
    and a derived field as `name=expression`."""
    given = {key: value for key in Fields.model_fields if (value := options.get(key)) is not None}
    if isinstance(derive := given.get("derive"), str | list):
        pairs = (str(each).partition("=") for each in ([derive] if isinstance(derive, str) else derive))
        given["derive"] = {name.strip(): expression for name, _, expression in pairs}
        if not all(given["derive"].values()):
            raise UsageError("--derive takes a name, = and an expression, as in 'kb=bytes / 1000'.")
    if isinstance(where := given.get("where"), list):
        given["where"] = where[0] if len(where) == 1 else " and ".join(f"({each})" for each in where)
    for key, value in given.items():
        if isinstance(value, str) and isinstance(Fields.model_fields[key].default, tuple):
            given[key] = tuple(filter(None, map(str.strip, value.split(","))))
    return given


def scan(
    request: ScanRequest,
    explain: Callable[[list[Reason]], None] = lambda reasons: None,
    progress: Progress = lambda stage, share: None,
) -> Summary:
    table = _table(request)
    draft = validate(Settings, {**table, "fields": {"time": "time", "numbers": ["any"]}}, request.config)
    check_store(draft)
    with (
        Output(request.out) as output,
        Workers(request.workers) as workers,
    ):
        inputs = Inputs(_paths(request, draft), output.scratch)
        choices = choose(inputs, _given_fields(request, table))
        if request.only in OF_ENTITIES and not choices.fields.entity:
            explain(choices.reasons)
            raise UsageError(f"--only {request.only} needs an entity: name its field with --entity.")
        rows = spool(
            inputs,
            choices.watching(choices.constants).fields,
            output.scratch / "spool",
            sort=request.lateness is None,
            share=workers.share,
            progress=lambda share: progress("Reading", share),
        )
        choices, rows = settled_by(rows, choices, table["window"].get("size"))
        explain(choices.reasons)
        window = dict(draft.window) | {"size": choices.window}
        settings = validate(Settings, dict(draft) | {"fields": choices.fields, "window": window})
        job = Job(
            settings,
            Scan(rows, is_sorted=request.lateness is None),
            output.draft,
            f"scan-{secrets.token_hex(8)}",
            output.scratch,
            only=request.only,
            batch_size=request.batch_size,
            scores=output.scratch / "scores" if request.scores else None,
        )
        output.begin(job, mode="scan", source=inputs.name)
        for report in workers.run(job):
            if isinstance(report, Status):
                progress(
                    f"Judging windows of {_spoken(settings.window.size)}", report.rows["read"] / rows.rows
                )
        return output.finish(job)


def settled_by(rows: Spool, choices: Choices, window: str | None) -> tuple[Choices, Spool]:
    """These choices rest on all rows, so they wait for the spool, and no row is decoded twice."""
    final = choices.watching(rows.varying(choices.constants)).with_window(window, rows.events())
    return final, replace(rows, unused=tuple(set(choices.constants) - final.fields.needed))


def _spoken(span: str) -> str:
    """`1m` is easily taken for a month."""
    return span.removesuffix("m") + " min" if span.endswith("m") else span


def _table(request: ScanRequest) -> dict[str, Any]:
    """The settings file with the options laid over it. A scan has no use for sinks or servers."""
    unused = ["sinks", "web", "cluster", *(["source"] if request.inputs is not None else [])]
    table = read_table(request.config, skip=unused) if request.config else {}
    options: dict[str, dict[str, Any]] = {
        "window": {"size": request.window, "lateness": request.lateness},
        "state": {"store": request.store},
        "fields": {},
        **request.sections,
    }
    for section, keys in options.items():
        if not isinstance(table.setdefault(section, {}), dict):
            raise UsageError(
                f"{request.config}: {section} must be a table: write [{section}] above its keys."
            )
        table[section] |= {key: value for key, value in keys.items() if value is not None}
    return table if request.sensitivity is None else table | {"sensitivity": request.sensitivity}


def _given_fields(request: ScanRequest, table: dict[str, Any]) -> dict[str, Any]:
    """A file that names the time is taken as complete, as `run` takes it."""
    given: dict[str, Any] = table["fields"]
    if "time" in given:
        fields = validate(Fields, given, request.config)
        given = fields.model_dump(include={*ROLES, "counters"}) | given
    if isinstance(given.get("derive"), dict) and isinstance(more := request.fields.get("derive"), dict):
        return given | request.fields | {"derive": given["derive"] | more}
    return given | request.fields


def _paths(request: ScanRequest, draft: Settings) -> Sequence[str | Path] | Any:
    if request.inputs is not None:
        return request.inputs
    if draft.source and draft.source.type == "file":
        return [draft.source.path]
    raise UsageError("Name a file to scan, or give --config with a [source] of files.")
