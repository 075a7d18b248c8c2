"""`peerdrift serve` and `peerdrift report`."""

import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from peerdrift.cli.options import LISTEN, Folder, option
from peerdrift.cli.terminal import plain

TOKEN_VARIABLE = "PEERDRIFT_TOKEN"  # not an option, which other users of the machine could read


def serve(
    folder: Folder,
    listen: Annotated[
        str, option("HOST:PORT", f"Any host but loopback needs a token in ${TOKEN_VARIABLE}.")
    ] = LISTEN,
    url: Annotated[str, typer.Option(help="Its address as users see it, if that is another name.")] = "",
) -> None:
    """Serve the dashboard, which updates while a run goes on."""
    from peerdrift.config.runtime import WebSettings
    from peerdrift.config.settings import validate
    from peerdrift.errors import UsageError
    from peerdrift.state.queries.overview import status
    from peerdrift.state.queries.reader import reading
    from peerdrift.web.server import Dashboard

    try:
        web = validate(WebSettings, {"listen": listen, "url": url, "token": os.environ.get(TOKEN_VARIABLE)})
    except UsageError as error:
        advice = f"\nPut it in the environment variable {TOKEN_VARIABLE}." if "token" in str(error) else ""
        raise UsageError(f"{error}{advice}") from None
    with reading(folder) as db:
        status(db)  # so that a wrong folder is told here, and not in the browser
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Dashboard(folder, web) as dashboard:
        print(f"The dashboard is at {dashboard.url} until Ctrl-C.", flush=True)
        while True:
            signal.pause()


def report(folder: Folder) -> None:
    """Write DIR/report.html: the dashboard's views in one file that needs no network."""
    from peerdrift.web.report import write_report

    print(plain(str(write_report(folder))))
