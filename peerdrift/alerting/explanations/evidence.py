"""An alert's evidence as blocks. Known parts get their own tables, and the rest is laid out as it comes."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from peerdrift.alerting.explanations.blocks import (
    Cell,
    Span,
    TableBlock,
    entity_links,
    field_value,
    group_link,
    joined,
    share,
    when,
)
from peerdrift.core.wording import counted, spell

Evidence = dict[str, Any]

SIGNAL_FIGURES = {"observed": "tone", "usual": "faint", "peers": "faint"}  # with the colour of each bar
IN_SECONDS = ("silence", "waking")  # the signals whose figures are lengths of time
SIGNALS_NOTE = (
    "The strongest comes first. The observed figures are those up to the alert. "
    "A usual count or total is that of a whole window."
)
# What the figures of each signal count or measure.
MEASURES = {
    "count": "records",
    "rate": "records in its busiest stretch",
    "distinct": "distinct values of",
    "sum": "total",
    "largest": "largest",
    "level": "typical",
    **dict.fromkeys(["spread", "stuck"], "relative spread of"),
    "new": "unfamiliar values, such as",
    "mix": "values more typical of others, such as",
    **dict.fromkeys(["rare", "burst"], "records with"),
    "hour": "records in the hour from",
    "weekday": "records on a",
    **dict.fromkeys(IN_SECONDS, "hours without a record, beside its longest earlier pause"),
}
SHARES_NOTE = (
    "The share of records that hold each value, in this window up to the alert. "
    "The estimate is of earlier windows, of which the recent count most."
)


class Names(NamedTuple):
    """The user's own, which stay as they are."""

    entity_fields: Collection[str] = ()
    other_fields: Collection[str] = ()
    zone: str = "UTC"


def evidence_blocks(evidence: Evidence, names: Names) -> list[TableBlock]:
    """
    >>> [block.rows for block in evidence_blocks({"times_seen": 3}, Names())]
    [[['Times seen', 3]]]
    """
    blocks: list[TableBlock] = []
    evidence = {key: value for key, value in evidence.items() if key != "causes"}  # only labels read them
    for explain in (_flood, _signals, _record, _shares, partial(_events, whole=evidence)):
        rest = dict(evidence)
        try:
            blocks += list(explain(rest, names))
        except (LookupError, TypeError, AttributeError, ValueError):
            continue  # the evidence lacks this part, or another detector gives its keys another meaning
        evidence = rest
    return [*blocks, *_any_evidence(evidence, {*names.entity_fields, *names.other_fields})]


# Each of the next five takes out of the evidence what it explains.


def _flood(evidence: Evidence, names: Names) -> Iterator[TableBlock]:
    named, count = evidence.pop("entities"), evidence.pop("count")
    rows: list[list[Cell]] = [["Who", entity_links(named)]]
    if worst := evidence.pop("worst", None):
        rows += [["Since", when(evidence.pop("since"), names.zone)], ["The worst", entity_links([worst])]]
    yield TableBlock(
        f"{count:,} entities at once",
        rows,
        note="The figures below are those of one of them. The events may be of any.",
    )


def _signals(evidence: Evidence, names: Names) -> Iterator[TableBlock]:
    signals = evidence.pop("signals")
    rows: list[list[Cell]] = []
    others = [key for key in _keys(signals) if key not in ("signal", "field", "value", *SIGNAL_FIGURES)]
    for signal in signals:
        subject = "=".join(spell(signal[key]) for key in ("field", "value") if signal.get(key) is not None)
        name, figures = signal["signal"].replace("_", " "), {key: signal[key] for key in SIGNAL_FIGURES}
        if name in IN_SECONDS:
            figures = {key: n and n / 3600 for key, n in figures.items()}
        more = (_cell(signal.get(key)) for key in others)
        measure = f"{name.capitalize()}: {MEASURES.get(name.partition(' ')[0], '')} "
        rows.append(
            [[measure, field_value(subject)] if subject else measure.rstrip(": "), *_bars(figures), *more]
        )
    count = evidence.pop("peers", 0)
    peers = f"Most extreme of {counted(count, 'peer')}" if count else "Most extreme peer"
    columns = ["Signal", "Observed", "Usual (estimate)", peers, *map(_words, others)]
    yield TableBlock("What is unusual", rows, columns, SIGNALS_NOTE)


def _bars(figures: Evidence) -> list[Cell]:
    """Numbers of one row, on one scale."""
    numbers = {key: value for key, value in figures.items() if isinstance(value, int | float) and value >= 0}
    most = max(numbers.values(), default=0)
    return [
        Span(text=spell(value), value=value, bar=value / most, colour=SIGNAL_FIGURES[key])
        if most and key in numbers
        else _cell(value)
        for key, value in figures.items()
    ]


def _record(evidence: Evidence, names: Names) -> Iterator[TableBlock]:
    record, odd_fields = evidence.pop("record"), evidence.pop("odd_fields", [])
    nearest = evidence.pop("nearest_ordinary_records", [])
    if odd_fields:
        columns = [
            "Field",
            "Value",
            "Usual range",
            "Median",
            "In the nearest records",
            "Deviations from those",
        ]
        yield TableBlock("What is odd", list(map(_odd_field, odd_fields)), columns)
    blamed = {odd["field"] for odd in odd_fields + evidence.get("rare_values", [])}
    blamed |= set(evidence.get("unlikely_pair", {}).get("values", ()))
    rows = [
        [field, _marked(value) if field in blamed else _cell(value)]
        + [_cell(other["record"].get(field)) for other in nearest]
        for field, value in sorted(record.items(), key=lambda item: item[0] not in blamed)
    ]
    title = "The record, beside the nearest ordinary ones" if nearest else "The record"
    yield TableBlock(
        title, rows, ["Field", "This record", *(when(other["time"], names.zone) for other in nearest)]
    )
    if rare := evidence.pop("rare_values", None):
        rows = [[field_value(f"{r['field']}={r['value']}"), f"{r['share_of_records']:.2%}"] for r in rare]
        note = "The reference set is a sample of earlier records. A value may have become common since."
        yield TableBlock("Rare values", rows, ["Value", "Share of the reference set"], note)
    if compared := evidence.get("compared_with"):
        size = "; ".join(f"{key.replace('_', ' ')} {spell(n)}" for key, n in compared.items() if key != "who")
        evidence["compared_with"] = f"{compared['who']} ({size})"


def _odd_field(odd: Evidence) -> list[Cell]:
    usual = (
        "empty" if odd["usual_low"] is None else f"{spell(odd['usual_low'])} to {spell(odd['usual_high'])}"
    )
    beside = odd["usual"], odd["in_nearest_records"], odd["deviations_from_nearest"]
    return [odd["field"], _marked(odd["value"]), usual, *beside]


def _shares(evidence: Evidence, names: Names) -> Iterator[TableBlock]:
    """Of an entity that left a group, or of a group that shifted."""
    values, is_drift = evidence.pop("values"), "left" in evidence
    groups = {key: evidence.pop(key) for key in ("left" if is_drift else "group", "joined")}
    origin, destination = (group and group["id"] for group in groups.values())
    columns = {
        "before": ("Before (estimate)", "faint"),
        "now": ("Now", "tone"),
        "peers": (f"Its peers in group {origin}" if is_drift else "The rest of the group", origin),
        "joined": (f"Group {destination}", destination),
    }
    if values:
        keys = [key for key in columns if key in values[0]]
        rows = [[field_value(row["value"]), *(share(row[k], columns[k][1]) for k in keys)] for row in values]
        titles = ["Value", *(columns[key][0] for key in keys)]
        yield TableBlock("What changed", rows, titles, SHARES_NOTE)
    facts: Evidence = {
        key.capitalize(): [group_link(group["id"]), " ", Span(text=group["name"], style="quiet")]
        if group
        else "no known group"
        for key, group in groups.items()
        if group or is_drift
    }
    gained = [f"{row['value']} ×{row['records']}" for row in evidence.pop("values_gained", ())]  # noqa: RUF001
    facts["Such as"] = entity_links(evidence.pop("examples", ()))
    facts["Values gained"] = joined(map(field_value, gained))
    facts["Values lost"] = joined(map(field_value, evidence.pop("values_lost", ())))
    yield TableBlock("The move", [[name, cell] for name, cell in facts.items() if cell])


def _events(evidence: Evidence, names: Names, whole: Evidence) -> Iterator[TableBlock]:
    """The values that the `whole` evidence blames are marked."""
    events, blamed = evidence.pop("events"), set()
    with suppress(LookupError, TypeError):
        blamed |= {f"{signal['field']}={signal['value']}" for signal in whole.get("signals", ())}
        blamed |= {gained["value"] for gained in whole.get("values_gained", ())}
    fields = [key for key in _keys(events) if key not in ("time", "position")]

    def cell(field: str, value: Any) -> Cell:
        is_blamed = f"{field}={value}" in blamed and value is not None
        if isinstance(value, list):
            return joined(cell(field, each) for each in value)
        if field in names.entity_fields and isinstance(value, str):
            link = Span(text=value, link=("entities", value), field=field)
            return link | {"style": "mark"} if is_blamed else link
        value = f"{value:,.15g}" if isinstance(value, float) else value  # an event is shown unrounded
        return _marked(value) if is_blamed else _cell(value)

    rows = [
        [
            when(event["time"], names.zone),
            *(cell(field, event.get(field)) for field in fields),
            event["position"] or None,
        ]
        for event in events
    ]
    if rows:
        note = "The most telling come first." * (len(rows) > 1)
        yield TableBlock("The events behind it", rows, ["Time", *fields, "Position in the source"], note)


def _any_evidence(evidence: Evidence, fields: Collection[str]) -> Iterator[TableBlock]:
    """A list of like things is a table, and anything else is a line under its name."""

    def words(key: str) -> str:
        return key if key in fields else _words(key)

    def lines(part: Evidence, above: str = "") -> Iterator[tuple[str, Any]]:
        for key, value in part.items():
            name = f"{above}: {key if key in fields else words(key).lower()}" if above else words(key)
            yield from lines(value, name) if value and isinstance(value, dict) else [(name, value)]

    facts: list[list[Cell]] = []
    for name, value in lines(evidence):
        if value and isinstance(value, list) and all(item and isinstance(item, dict) for item in value):
            keys = _keys(value)
            yield TableBlock(
                name, [[_cell(item.get(key)) for key in keys] for item in value], [*map(words, keys)]
            )
        else:
            facts.append([name, _cell(value)])
    if facts:
        yield TableBlock("Evidence", facts)


def _keys(items: list[Evidence]) -> list[str]:
    return list(dict.fromkeys(key for item in items for key in item))


def _words(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _cell(value: object) -> Cell:
    return value if type(value) in (int, float) or value is None else spell(value)  # type: ignore[return-value]


def _marked(value: object) -> Span:
    return {"text": spell(value), "value": _cell(value), "style": "mark"}
