"""`peerdrift init`: a settings file, from what a file of events holds."""

from pathlib import Path
from typing import Annotated

import typer

from peerdrift.cli.options import Derive, Where


def init(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file of events, or a glob in quotes.")],
    out: Annotated[Path, typer.Option(help="The settings file to write.")] = Path("peerdrift.toml"),
    time: Annotated[str | None, typer.Option(help="The event-time field.")] = None,
    entity: Annotated[str | None, typer.Option(help="Whose record it is.")] = None,
    where: Where = None,
    derive: Derive = None,
    window: Annotated[str | None, typer.Option(help="The length of a window, such as 1h.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The zone of times that name none.")] = None,
    time_format: Annotated[str | None, typer.Option(help="Such as day-first, ms or %Y%m%d.")] = None,
    year: Annotated[str | None, typer.Option(help="In which a log begins, if its times name none.")] = None,
    format: Annotated[str | None, typer.Option(help="Such as syslog, access or logfmt.")] = None,
    pattern: Annotated[str | None, typer.Option(help="Read each line by its named groups.")] = None,
    header: Annotated[str | None, typer.Option(help="Of a W3C, Zeek or VPC flow log that lacks it.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The file's encoding.")] = None,
    separator: Annotated[str | None, typer.Option(help="The character between cells.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
) -> None:
    """Write a commented settings file from what FILE holds. An option left out is inferred."""
    options = dict(locals())
    from peerdrift.jobs.init import write_settings
    from peerdrift.jobs.scan import field_options

    write_settings(file, out, field_options(options), window)
    typer.echo(
        f"Wrote {out}. It gives the reason for each choice. Give it to `check`, `run` or `scan --config`."
    )
