"""Alerts and the blocks of an explanation, as lines for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from peerdrift.alerting.explanations.blocks import Cell, TableBlock, when
from peerdrift.core.wording import spell
from peerdrift.state.queries.reader import Row
from peerdrift.web.answers import Answers

WIDEST_CELL = 80  # a longer one does not widen its column


def alert_line(answers: Answers, alert: Row, *, continues_story: bool = False) -> str:
    time = "  the same story" if continues_story else when(alert["happened"], answers.zone)
    about = "".join(f"[{part}] " for part in scope_words(answers, alert["population"], alert["entity_field"]))
    risk = "" if alert["risk"] is None else f"{risk_words(alert):16}  "
    remarks = "".join(f" [{remark}]" for remark in alert["remarks"])
    return f"  {alert['id']}  {time:19}  {risk}{about}{alert['summary']}{remarks}"


def risk_words(alert: Row) -> str:
    return f"risk {int(alert['risk'])} {alert['severity']}"


def scope_words(answers: Answers, population: str, field: str | None) -> list[str]:
    """What tells it from others of its name."""
    has_several = len(answers.db.entity_fields) > 1
    return [part for part in (field if has_several else None, population) if part]


def block_lines(blocks: Iterable[TableBlock]) -> Iterator[str]:
    for block in blocks:
        yield from ("", f"{_text(block.title)}: {block.note}".rstrip())
        yield from _table([block.columns, *block.rows] if block.columns else block.rows)


def _table(rows: Sequence[Sequence[Cell]]) -> Iterator[str]:
    lines = [list(map(_text, row)) for row in rows]
    widths = [min(WIDEST_CELL, max(map(len, column))) for column in zip(*lines, strict=True)]
    return (f"  {'  '.join(map(str.ljust, line, widths))}".rstrip() for line in lines)


def _text(cell: Cell) -> str:
    if isinstance(cell, list):
        return "".join(map(_text, cell))
    return cell["text"] if isinstance(cell, dict) else spell(cell)
