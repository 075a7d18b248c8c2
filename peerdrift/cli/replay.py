"""`peerdrift replay`."""

from pathlib import Path
from typing import Annotated

import typer

from peerdrift.cli.options import (
    BATCH_SIZE,
    BatchSize,
    Out,
    Scores,
    Workers,
    option,
)


def replay(
    config: Annotated[Path, typer.Argument(help="The settings file of the live run.")],
    start: Annotated[str, typer.Option("--from", metavar="T", help="An ISO 8601 time in the first window.")],
    end: Annotated[str, typer.Option("--to", metavar="T", help="Windows that start before it are replayed.")],
    out: Out = Path("peerdrift-replay"),
    compare: Annotated[Path | None, option("OTHER_CONFIG", "Also try these settings.")] = None,
    scores: Scores = False,
    workers: Workers = 1,
    batch_size: BatchSize = BATCH_SIZE,
) -> None:
    """Run past windows again, without notifying a sink or changing live state."""
    from peerdrift.cli.findings import print_findings
    from peerdrift.cli.terminal import progress_bar
    from peerdrift.jobs import replay as job

    with progress_bar() as progress:
        summary = job.replay(
            job.ReplayRequest(config, start, end, out, compare, scores, workers, batch_size), progress
        )
    print_findings(summary, out)
