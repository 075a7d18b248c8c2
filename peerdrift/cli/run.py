"""`peerdrift run`."""

import logging
import signal
from threading import Event, Thread
from typing import Annotated

import typer

from peerdrift.cli.options import BATCH_SIZE, BatchSize, Config, Texts, Workers, option
from peerdrift.cli.terminal import start_logging
from peerdrift.errors import UsageError

log = logging.getLogger(__name__)


def run(
    config: Config,
    workers: Workers = 1,
    warm_from: Annotated[Texts, option("FILE", "Learn from this history first, notifying nobody.")] = None,
    host: Annotated[int, option("N", "This machine's place in [cluster] hosts.", min=0)] = 0,
    json_logs: Annotated[bool, typer.Option("--json-logs", help="Write logs as JSON Lines.")] = False,
    batch_size: BatchSize = BATCH_SIZE,
) -> None:
    """Run the live pipeline. It resumes where it stopped, and leaves an unfinished window open."""
    stopping = stop_on_signals()
    start_logging(logging.INFO, as_json=json_logs)
    from peerdrift.config.settings import load_settings
    from peerdrift.jobs import live

    settings = load_settings(config)
    if host >= max(len(settings.cluster.hosts), 1):
        raise UsageError(f"--host counts from 0, and [cluster] hosts lists {len(settings.cluster.hosts)}.")
    if host:
        live.assist(settings, stopping, host=host, workers=workers)
        return
    rows = live.run(settings, stopping, workers=workers, warm_from=warm_from, batch_size=batch_size)
    log.info(
        "stopped; rows so far: %s", ", ".join(f"{count} {name}" for name, count in rows.items()) or "none"
    )


def stop_on_signals() -> Event:
    stopping = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # On a thread, because the handler may interrupt code that holds the event's lock.
        signal.signal(number, lambda *_: Thread(target=stopping.set).start())
    return stopping
