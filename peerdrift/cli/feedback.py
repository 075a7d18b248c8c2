"""`peerdrift label` and `peerdrift silence`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from peerdrift.cli.options import AlertId, Folder, Text, option
from peerdrift.cli.terminal import plain
from peerdrift.errors import UsageError


class Truth(StrEnum):
    TRUE = "true"
    FALSE = "false"
    CLEAR = "clear"


def label(
    folder: Folder,
    alert_id: AlertId,
    truth: Annotated[Truth, typer.Argument(metavar="true|false|clear", case_sensitive=False)],
    everybody: Annotated[
        bool, typer.Option("--everybody", help="Let a false label cover the like alerts of all entities.")
    ] = False,
) -> None:
    """Say whether an alert was real. A false one stops its like from alerting for that entity."""
    from peerdrift.web.feedback import give_label

    is_true = None if truth == Truth.CLEAR else truth == Truth.TRUE
    print(plain(give_label(folder, alert_id, is_true, everybody)))


def silence(
    folder: Folder,
    entity: Annotated[Text, option("NAME", "Alerts about this entity, or a pattern such as 'svc-*'.")] = None,
    group: Annotated[
        int | None, option("N", "Its shifts, and who leaves or joins it.", min=0, max=10**9)
    ] = None,
    kind: Annotated[Text, typer.Option("--type", metavar="TYPE", help="Such as record.outlier.")] = None,
    population: Annotated[Text, option("NAME", "Alerts of this population.")] = None,
    field: Annotated[Text, option("NAME", "The entity field, such as host, if there are several.")] = None,
    until: Annotated[Text, option("TIME", "The event time at which it ends.")] = None,
    span: Annotated[Text, typer.Option("--for", metavar="SPAN", help="From now, such as 7d.")] = None,
    lift: Annotated[bool, typer.Option("--lift", help="End the silence that has these parts.")] = False,
) -> None:
    """Mute the alerts that match all the given parts; they are still stored. Alone, it lists silences."""
    from peerdrift.web.feedback import PARTS, give_silence, lift_silence

    parts: dict[str, Any] = dict(zip(PARTS, (entity, group, kind, population, field), strict=True))
    has_end = (until, span) != (None, None)
    if lift and has_end:
        raise UsageError("--lift ends a silence at once. Leave out --until and --for.")
    if lift:
        print(plain(lift_silence(folder, **parts)))
    elif has_end or any(part is not None for part in parts.values()):
        print(plain(give_silence(folder, until, span, **parts)))
    else:
        print(*map(plain, _silences(folder) or ["Nothing is silenced."]), sep="\n")


def _silences(folder: Path) -> list[str]:
    from peerdrift.state.queries.overview import status
    from peerdrift.state.queries.reader import reading
    from peerdrift.state.queries.silences import silences
    from peerdrift.web.feedback import describe

    with reading(folder) as db:
        run = status(db)
        return [f"until {silence['until']}: {describe(silence, run)}" for silence in silences(db)]
