"""What explanations are made of: plain data, which the terminal and the browser only draw."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypedDict
from zoneinfo import ZoneInfo

from peerdrift.core.alerts import AlertType


@dataclass(frozen=True, slots=True)
class AlertKind:
    title: str
    noun: str  # for counting
    tone: str  # its colour's name in the dashboard
    scans: tuple[str, ...] = ()  # the values of `--only` that look for it

    def is_sought(self, only: str | None, *, has_entities: bool) -> bool:
        """Whether a run looks for it, so that none being found is worth saying."""
        return (only in self.scans or (not only and bool(self.scans))) and (
            has_entities or "records" in self.scans
        )


# The pipeline's own alerts are one kind, whatever their type.
KINDS: dict[str, AlertKind] = {
    AlertType.ENTITY_UNUSUAL.value: AlertKind(
        "Unusual activity", "activity alert", "activity", ("entities", "activity")
    ),
    AlertType.ENTITY_DRIFTED.value: AlertKind("Drifter", "drifter", "drift", ("entities", "drift")),
    AlertType.RECORD_OUTLIER.value: AlertKind("Odd record", "odd record", "record", ("records",)),
    AlertType.GROUP_SHIFTED.value: AlertKind("Group shift", "group shift", "shift"),
    "pipeline": AlertKind("Pipeline", "pipeline alert", "pipeline"),
}


class Span(TypedDict, total=False):
    """A piece of text, and what a browser may add to it."""

    text: str
    value: object  # what an export holds in place of the text; for a share, its bar
    style: Literal["mark", "quiet", "field"]  # the last is for a `field=value`
    link: tuple[Literal["alerts", "entities", "groups"], str | int]
    field: str  # the entity field of the link, if it may be another than that of the page
    bar: float  # from 0 to 1
    colour: str | int  # of the bar: `faint`, `tone` for that of the alert, or a group's id


Cell = str | float | Span | list["Cell"] | None


@dataclass(frozen=True, slots=True)
class TableBlock:
    """A table. Without `columns`, each row is a name and its content."""

    title: Cell
    rows: Sequence[Sequence[Cell]]
    columns: Sequence[str] = ()
    note: str = ""


def when(iso: str, zone: str) -> str:
    """The local time, without the parts that are zero.

    >>> when("2026-03-18T15:00:00Z", "Asia/Tokyo"), when("2026-03-18T15:00:00Z", "UTC")
    ('2026-03-19', '2026-03-18 15:00')
    """
    local = datetime.fromisoformat(iso).astimezone(ZoneInfo(zone)).isoformat(" ")[:19]
    return local.removesuffix(":00").removesuffix(" 00:00")


def share(part: float, colour: str | int) -> Span:
    text = "<1%" if 0 < part < 0.005 else f"{part:.0%}"
    return {"text": text, "bar": part, "colour": colour}


def field_value(text: str) -> Span:
    return {"text": text, "style": "field"}


def group_link(id: int) -> Span:
    return {"text": f"Group {id}", "link": ("groups", id)}


def entity_links(names: Iterable[str]) -> Cell:
    return joined(Span(text=name, link=("entities", name)) for name in names)


def joined(cells: Iterable[Cell]) -> Cell:
    """
    >>> joined(["a", "b"])
    ['a', ', ', 'b']
    """
    return [part for cell in cells for part in (", ", cell)][1:]
