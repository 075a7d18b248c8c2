"""`peerdrift scan`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from peerdrift.cli.options import (
    BATCH_SIZE,
    BatchSize,
    Derive,
    Out,
    Scores,
    Text,
    Texts,
    Where,
    Workers,
    option,
)


class Only(StrEnum):
    ENTITIES = "entities"
    DRIFT = "drift"
    ACTIVITY = "activity"
    RECORDS = "records"


def scan(
    files: Annotated[Texts, typer.Argument(help="Files, globs, or - for standard input.")] = None,
    time: Annotated[Text, option("F", "The event-time field.")] = None,
    entity: Annotated[Text, option("F,G", "Whose record it is: one field, or several kinds.")] = None,
    record_id: Annotated[Text, option("F", "Rows with one id are one record.")] = None,
    attributes: Annotated[Text, option("A,B", "Categorical fields; each may hold a list.")] = None,
    numbers: Annotated[Text, option("X,Y", "Numeric fields.")] = None,
    counters: Annotated[Text, option("X,Y", "Numbers that only count up; their steps are judged.")] = None,
    peers: Annotated[Text, option("F", "A field that declares each entity's peer group.")] = None,
    keep: Annotated[Text, option("A,B", "More fields to show with an alert's events; * for all.")] = None,
    where: Where = None,
    derive: Derive = None,
    window: Annotated[Text, option("SIZE", "A number and one of s m h d w mo y, such as 1h.")] = None,
    out: Out = Path("peerdrift-out"),
    scores: Scores = False,
    only: Annotated[
        Only | None, typer.Option(help="Run one detector; entities is drift and activity.")
    ] = None,
    sensitivity: Annotated[
        float | None, option("X", "Above 1, every detector alerts more; below 1, less.")
    ] = None,
    partition_by: Annotated[Text, option("F", "Judge each value of this field on its own.")] = None,
    lateness: Annotated[Text, option("SPAN", "Take rows in file order, as a live run would.")] = None,
    timezone: Annotated[Text, option("ZONE", "Of bare times and of calendar windows.")] = None,
    time_format: Annotated[Text, option("HOW", "day-first, month-first, ms, %Y%m%d and the like.")] = None,
    year: Annotated[Text, option("YYYY", "In which a log begins, if its times name none.")] = None,
    format: Annotated[Text, option("NAME", "syslog, access, logfmt, csv and the like.")] = None,
    pattern: Annotated[Text, option("REGEX", "Read each line by its named groups.")] = None,
    header: Annotated[Text, option("LINE", "Of a W3C, Zeek or VPC flow log that lacks it.")] = None,
    decimal: Annotated[Text, option("MARK", "The decimal mark: . or ,")] = None,
    lists: Annotated[Text, option("A,B", "Fields whose text holds several values.")] = None,
    list_separator: Annotated[Text, option("TEXT", "What stands between those values.")] = None,
    missing: Annotated[Text, option("A,B", "Spellings of a missing value.")] = None,
    encoding: Annotated[Text, option("NAME", "Of text files, such as cp1251.")] = None,
    separator: Annotated[Text, option("MARK", "Between the cells of a CSV file.")] = None,
    sheet: Annotated[Text, option("NAME", "The sheet of a workbook.")] = None,
    config: Annotated[Path | None, option("FILE", "A settings file. Options win over it.")] = None,
    store: Annotated[Text, option("URL", "Keep the reference set in Redis.")] = None,
    workers: Workers = 1,
    batch_size: BatchSize = BATCH_SIZE,
) -> None:
    """Find unusual activity, drifting entities and odd records in finished files.

    An option that is left out is inferred, and the choice is printed. An empty string means none.
    """
    options = dict(locals())
    from peerdrift.cli.findings import print_choices, print_findings
    from peerdrift.cli.terminal import progress_bar
    from peerdrift.jobs import scan as job

    request = job.ScanRequest(
        files or None,
        out,
        job.field_options(options),
        window=window,
        lateness=lateness,
        only=only.value if only else None,
        scores=scores,
        config=config,
        store=store,
        sensitivity=sensitivity,
        workers=workers,
        batch_size=batch_size,
    )
    with progress_bar() as progress:
        summary = job.scan(request, print_choices, progress)
    print_findings(summary, out)
