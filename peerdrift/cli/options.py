"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

MOST_WORKERS = 256  # more cores than a machine has, so a greater number is a slip
BATCH_SIZE = 4096  # as in flows/job.py, which is too slow to import for `--help`
LISTEN = "127.0.0.1:8080"


def option(metavar: str, meaning: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=meaning, **limits)


Text = str | None
Texts = list[str] | None  # of an option that can be repeated

Config = Annotated[Path, typer.Argument(help="The settings file.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A scan's output or a run's state folder.")]
AlertId = Annotated[str, typer.Argument(metavar="ALERT_ID")]
Out = Annotated[Path, option("DIR", "Where results go.")]
Workers = Annotated[int, option("N", "Worker processes.", min=1, max=MOST_WORKERS)]
BatchSize = Annotated[int, option("N", "Rows in a batch. It changes no result.", min=1)]
Scores = Annotated[bool, typer.Option("--scores", help="Also write entity_scores.csv and record_scores.csv.")]
Where = Annotated[Texts, option("SQL", "Skip rows for which this DuckDB expression is not true. Repeatable.")]
Derive = Annotated[Texts, option("NAME=SQL", "A field computed from others. Repeatable.")]
