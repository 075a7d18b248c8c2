"""Checking the names and times that a user types."""

from peerdrift.core.windows import EARLIEST, LATEST, from_iso
from peerdrift.errors import UsageError
from peerdrift.state.queries.alerts import alert
from peerdrift.state.queries.entities import names_like
from peerdrift.state.queries.overview import status
from peerdrift.state.queries.reader import Reader, Row


def require_text(*names: object) -> None:
    """An argument of a command may hold bytes that are no text, and so no name in the history."""
    for name in names:
        try:
            str(name).encode()
        except UnicodeError:
            raise UsageError(f"{name!r} is not UTF-8. Type it as the dashboard shows it.") from None


def require_alert(db: Reader, id: str) -> Row:
    require_text(id)
    found = alert(db, id=id)
    if not found or not found["was_raised"]:
        advice = "Copy the id from the alert or from the dashboard."
        raise UsageError(" ".join([f"No alert has the id {id!r}.", advice, *what_has_expired(status(db))]))
    return found


def require_field(db: Reader, field: str | None) -> None:
    if field is not None and field not in db.entity_fields:
        raise UsageError(
            f"{field!r} is not an entity field. There are: {', '.join(db.entity_fields) or 'none'}."
        )


def read_time(text: str, zone: str = "UTC") -> int:
    """ISO 8601. `zone` is that of a time which names none."""
    try:
        stamp = from_iso(text, zone)
    except ValueError:
        raise UsageError(
            f"{text!r} is not a time. Write one such as 2030-01-31 or 2030-01-31T08:00Z."
        ) from None
    if not EARLIEST <= stamp <= LATEST:
        raise UsageError(f"{text!r} is out of range. Write a time between the years 200 and 9800.")
    return stamp


def advice_on_name(db: Reader, unknown: str) -> str:
    if not db.entity_fields:
        return "It has no entity field, so only records were judged."
    fields = " and ".join(db.entity_fields)
    advice = f"Only the values of {fields} are entities, and each appears once its first window has closed."
    if alike := names_like(db, unknown):
        advice = f"Names like it: {', '.join(alike)}. Only the values of {fields} are entities."
    return " ".join([advice, *what_has_expired(status(db))])


def what_has_expired(run: Row) -> list[str]:
    """A sentence, or none. It goes with each answer that rests on something not being in the history."""
    since = run.get("kept_since")
    return [f"The windows before {since} are past the history's retention."] if since else []
