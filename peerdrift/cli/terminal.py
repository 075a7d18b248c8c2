"""Writing to a terminal: results on standard output, progress and logs on standard error."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from time import monotonic

PROGRESS_SECONDS = 20

# Control characters move the cursor, and the marks of writing direction reorder what follows.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    r"""Users' text, made unable to command the terminal.

    >>> print(plain("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    print(*map(plain, text.split("\n")), sep="\n", file=sys.stderr)


def complain(message: str) -> None:
    """The last words of a failure. Where logs are JSON, so are they."""
    logger = logging.getLogger("peerdrift")
    if any(isinstance(handler, _Lines) and handler.as_json for handler in logger.handlers):
        logger.error("%s", message)
    else:
        say(f"error: {message}")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a function of a stage's name and the share of it that is done."""
    if not sys.stderr.isatty():
        yield _ProgressLines()
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda stage, share: bar.update(task, description=stage, completed=share)


class _ProgressLines:
    """Without a terminal, a long wait still gives a sign of life."""

    def __init__(self) -> None:
        self._last = monotonic()

    def __call__(self, stage: str, share: float) -> None:
        if monotonic() > self._last + PROGRESS_SECONDS:
            self._last = monotonic()
            say(f"{stage}: {share:.0%}")


class _Lines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        time = f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%SZ}"
        entry = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        print(json.dumps(entry) if self.as_json else plain(" ".join(entry.values())), file=sys.stderr)


def start_logging(level: int, *, as_json: bool = False) -> None:
    """Only peerdrift's own logs: those of an HTTP client would show a webhook's secret URL."""
    logger = logging.getLogger("peerdrift")
    logger.handlers, logger.propagate = [_Lines(as_json)], False
    logger.setLevel(level)
