"""`peerdrift demo`."""

import json
import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Annotated

import typer

from peerdrift import story
from peerdrift.cli.options import LISTEN, Out, option
from peerdrift.cli.run import stop_on_signals
from peerdrift.cli.terminal import progress_bar, say, start_logging

INTRODUCTION = """\
An access log of 480 users in 8 teams over 14 days. Three users start to work like another team, one has a
burst of requests, and three records are odd. A team that changes its tools, a fad, a holiday and a newcomer
must not blame anybody.
"""
LIVE_PACE = 100  # events in a tenth of a second, so that a day passes in five


def demo(
    out: Out = Path("peerdrift-demo"),
    live: Annotated[
        bool, typer.Option("--live", help="Stream it into a live run, with the dashboard up.")
    ] = False,
    listen: Annotated[str, option("HOST:PORT", "The dashboard's address.")] = LISTEN,
    events: Annotated[bool, typer.Option("--events", help="Only print the log, as JSON Lines.")] = False,
) -> None:
    """Generate an access log that tells a story, and find what happened in it."""
    lines = (json.dumps(event) + "\n" for event in story.events())
    if events:
        sys.stdout.writelines(lines)
        return
    say(INTRODUCTION)
    with TemporaryDirectory(prefix="peerdrift-") as folder:
        log = Path(folder, "access.jsonl")
        if live:
            _stream(list(lines), log, listen)
        else:
            log.write_text("".join(lines))
            _scan(log, out)


def _scan(log: Path, out: Path) -> None:
    from peerdrift.cli.findings import print_findings
    from peerdrift.jobs.scan import ScanRequest, scan

    with progress_bar() as progress:
        summary = scan(ScanRequest([log], out, story.FIELDS, story.WINDOW, scores=True), progress=progress)
    print_findings(summary, out)


def _stream(lines: list[str], log: Path, listen: str) -> None:
    stopping = stop_on_signals()
    start_logging(logging.INFO)
    from peerdrift.config.settings import Settings, validate
    from peerdrift.jobs import live

    table = {
        "source": {"type": "file", "path": log},
        "fields": story.FIELDS,
        "window": {"size": story.WINDOW},
        "state": {"dir": log.with_name("state")},
        "web": {"listen": listen},
    }
    settings = validate(Settings, table)
    log.touch()
    say("Alerts follow as JSON Lines. Ctrl-C ends the demo, and nothing is kept.")
    Thread(target=_write_slowly, args=(lines, log, stopping), daemon=True).start()
    live.run(settings, stopping)


def _write_slowly(lines: list[str], log: Path, stopping: Event) -> None:
    with log.open("a") as file:
        for start in range(0, len(lines), LIVE_PACE):
            file.writelines(lines[start : start + LIVE_PACE])
            file.flush()
            if stopping.wait(0.1):
                return
