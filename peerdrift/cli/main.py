"""The `peerdrift` command, and how its failures are told."""

import atexit
import errno
import gc
import logging
import os
import signal
import sys
import traceback
from tempfile import NamedTemporaryFile
from typing import Annotated, NoReturn

import typer

from peerdrift.cli import check, dashboard, demo, explain, feedback, init, replay, run, scan
from peerdrift.cli.terminal import complain, start_logging
from peerdrift.environment import require_posix
from peerdrift.errors import Crash, PeerdriftError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    *(demo.demo, scan.scan, init.init, check.check, run.run, replay.replay),
    *(dashboard.serve, dashboard.report, explain.explain, explain.events, feedback.label, feedback.silence),
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("peerdrift"))
        raise typer.Exit


@app.callback()
def _peerdrift(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Who stopped behaving like their peers or like themselves, which records are odd, and why."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # decoding makes millions of short-lived dicts, none of them in a cycle
    atexit.register(gc.freeze)  # or Python searches all objects once more as it ends
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and only workers compute
    start_logging(logging.WARNING)
    # An exit, unlike the default, removes the scratch files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        require_posix()
        app(prog_name="peerdrift")
    except Crash as crash:
        _crash(*crash.args)
    except PeerdriftError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        advice = "Make room" if error.errno == errno.ENOSPC else "Check the path and its permissions"
        _fail(f"{error}. {advice}, and run it again.", 1)
    except Exception as error:
        _crash(f"{type(error).__name__}: {error}", traceback.format_exc())


def _crash(cause: str, details: str) -> NoReturn:
    try:
        with NamedTemporaryFile(
            "w", prefix="peerdrift-", suffix=".log", delete=False, errors="replace"
        ) as file:
            file.write(details)
    except OSError:
        _fail(f"{cause}. Check that the disk has room.", 1)
    _fail(f"{cause}. This may be a fault in peerdrift: please report it, with the details in {file.name}.", 1)


def _fail(message: str, status: int) -> NoReturn:
    complain(message)
    sys.exit(status)
