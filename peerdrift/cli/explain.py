"""`peerdrift explain` and `peerdrift events`."""

import json
from typing import Annotated

import typer

from peerdrift.cli.options import AlertId, Folder, Text, option
from peerdrift.cli.terminal import plain
from peerdrift.errors import UsageError


def explain(
    folder: Folder,
    subject: Annotated[str, typer.Argument(metavar="ENTITY_OR_ALERT_ID")],
    window: Annotated[Text, option("TIME", "Explain the window that holds this time.")] = None,
    population: Annotated[Text, option("NAME", "Look only in this one.")] = None,
    field: Annotated[Text, option("NAME", "Look only in this entity field.")] = None,
) -> None:
    """Say why an entity or a record was flagged, or why not, or why it was not judged."""
    from peerdrift.cli.explain_pages import explain_subject

    print(*map(plain, explain_subject(folder, subject, window, population, field)), sep="\n")


def events(folder: Folder, alert_id: AlertId) -> None:
    """Print the events behind an alert as JSON Lines, the most telling first."""
    from peerdrift.state.queries.reader import reading
    from peerdrift.web.names_and_times import require_alert

    with reading(folder) as db:
        evidence = require_alert(db, alert_id)["evidence"]
    if "events" not in evidence:
        raise UsageError(
            f"No events are stored with {alert_id}. An alert has none if its entity had no record in the "
            "window, if it is about the pipeline, or if it was raised before version 0.3.0. "
            "`peerdrift explain` shows its other evidence."
        )
    for event in evidence["events"]:
        print(json.dumps(event))  # in ASCII, so that no value can command the terminal
