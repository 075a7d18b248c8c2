"""The pages of an alert and of an entity, drawn as lines for a terminal."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from peerdrift.alerting.explanations.blocks import Cell, TableBlock, when
from peerdrift.alerting.explanations.verdicts import EntityWindow, most_telling, why_no_verdict
from peerdrift.cli.drawing import alert_line, block_lines, risk_words, scope_words
from peerdrift.core.verdicts import NO_GROUP
from peerdrift.core.windows import Windows, to_iso
from peerdrift.core.wording import spell
from peerdrift.errors import UsageError
from peerdrift.state.queries import alerts, entities, overview
from peerdrift.state.queries.reader import Row, reading
from peerdrift.web.answers import Answers
from peerdrift.web.names_and_times import (
    advice_on_name,
    read_time,
    require_field,
    require_text,
    what_has_expired,
)

WINDOWS_SHOWN = 12  # around the one that is explained
LISTED = 5  # of its alerts, and of its odd records


def explain_subject(
    folder: Path,
    subject: str,
    time: str | None = None,
    population: str | None = None,
    field: str | None = None,
) -> list[str]:
    """A name that several populations or fields hold is explained in each."""
    require_text(subject)
    with reading(folder) as db:
        require_field(db, field)
        answers = Answers(db)
        if alert := answers.alert(id=subject):
            return list(_alert(answers, alert))
        start = _window_start(answers, time) if time else None
        found = (
            entities.entity(db, entity=subject, **scope)
            for scope in entities.scopes_of(db, subject, population, field)
        )
        if lines := [line for known in found if known for line in ["", *_entity(answers, known, start)]]:
            return lines[1:] + what_has_expired(answers.run)
        if alert := answers.alert(id=alerts.about_record(db, subject) or ""):
            return list(_alert(answers, alert))
        where = (f" in population {population!r}" if population else "") + (f" in {field}" if field else "")
        words = [f"The history holds no entity or alert {subject!r}{where}.", advice_on_name(db, subject)]
        if answers.run.get("fields", {}).get("record_id"):
            words.append(
                "A record's id finds only an alert or one of the oddest; for others, name its entity."
            )
        raise UsageError(" ".join(words))


def _window_start(answers: Answers, time: str) -> str:
    return to_iso(Windows(answers.run["window"], answers.zone).around(read_time(time, answers.zone)).start)


def _alert(answers: Answers, alert: Row) -> Iterator[str]:
    about = [alert["type"], alert["id"], when(alert["happened"], answers.zone)]
    about += scope_words(
        answers, alert["population"] and f"population {alert['population']}", alert["entity_field"]
    )
    about += [] if alert["risk"] is None else [risk_words(alert), f"score {alert['score']}"]
    yield ", ".join(about + alert["remarks"])
    yield alert["summary"]
    yield from block_lines(alert["blocks"])
    if alert["story"]:
        yield from _alerts(answers, "The same story", story=alert["story"], besides=alert["id"])


def _entity(answers: Answers, known: Row, start: str | None) -> Iterator[str]:
    key, rows = {name: known[name] for name in ("entity", "population", "field")}, answers.windows(known)
    row = next((row for row in rows if row.start == start), None) if start or not rows else most_telling(rows)
    scope = scope_words(answers, known["population"] and f"population {known['population']}", known["field"])
    name = known["entity"] + (f" ({', '.join(scope)})" if scope else "")
    if row:
        yield from _verdict(answers, name, key, row, rows[: rows.index(row)][-1:])
    else:
        yield f"{name}, in the window of {when(start, answers.zone)}:" if start else f"{name}:"
        yield why_no_verdict(answers.run, start, is_closed=overview.is_closed(answers.db, start or ""))
    if rows:
        yield from block_lines([_windows(answers, rows, row or rows[-1])])
    yield from _alerts(answers, "Its alerts", sort="risk", **key)
    if records := known["records"][:LISTED]:
        title = _title("Its odd records", "latest", len(records), sum(known["odd"].values()))
        cells = [[when(odd["time"], answers.zone), odd["score"], spell(odd["record"])] for odd in records]
        yield from block_lines([TableBlock(title, cells, ["Time", "Score", "Record"])])
    elif "record.outlier" in answers.sought and known["field"] == answers.db.first_field:
        yield from ("", "None of its records was flagged.")
    if excused := entities.excused_records(answers.db, key)[:LISTED]:
        cells = [[when(each["time"], answers.zone), spell(each["record"])] for each in excused]
        title = "Its latest odd records that were excused as a habit"
        yield from block_lines([TableBlock(title, cells, ["Time", "Record"])])


def _verdict(
    answers: Answers, name: str, key: Row, row: EntityWindow, before: list[EntityWindow]
) -> Iterator[str]:
    verdict = answers.verdict_on(key, row)
    yield from (f"{name}: {verdict.question}", verdict.answer, *verdict.notes)
    raised = alerts.alerts(
        answers.db, sort="risk", since=row.start, before=f"{row.start}~", limit=LISTED, **key
    )
    yield from (alert_line(answers, alert) for alert in raised["rows"])
    highest = answers.alert(id=raised["rows"][0]["id"]) if raised["rows"] else None
    own = [[when(r.start, answers.zone), spell(list(r.values))] for r in (*before, row)]
    values = [TableBlock(verdict.values_title, own), *verdict.peers] if row.records else []
    yield from block_lines([*verdict.labels, *(highest["blocks"] if highest else values)])


def _windows(answers: Answers, rows: list[EntityWindow], chosen: EntityWindow) -> TableBlock:
    first = max(0, min(rows.index(chosen) - WINDOWS_SHOWN // 2, len(rows) - WINDOWS_SHOWN))
    shown = rows[first : first + WINDOWS_SHOWN]
    part = f" ({len(shown)} of {len(rows):,}; --window TIME moves on)" if len(shown) < len(rows) else ""
    cells: list[list[Cell]] = [
        [
            when(r.start, answers.zone),
            None if r.group == NO_GROUP else r.group,
            r.records,
            r.risk,
            r.score,
            r.outcome.words,
        ]
        for r in shown
    ]
    return TableBlock(
        f"Its windows{part}", cells, ["Window", "Group", "Records", "Risk", "Drift score", "Verdict"]
    )


def _alerts(answers: Answers, title: str, **filters: Any) -> Iterator[str]:
    listed = alerts.alerts(answers.db, limit=LISTED, **filters)
    if listed["total"]:
        yield from ("", f"{_title(title, 'highest', len(listed['rows']), listed['total'])}:")
    for alert in listed["rows"]:
        yield alert_line(answers, alert)


def _title(text: str, choice: str, shown: int, total: int) -> str:
    return f"{text} (the {choice} {shown} of {total:,})" if shown < total else text
