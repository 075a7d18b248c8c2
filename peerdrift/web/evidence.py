"""An alert's evidence as lines of text, whatever its shape."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

WIDEST_CELL = 40  # a longer one does not widen its column


def evidence_lines(evidence: dict[str, Any], fields: Sequence[str]) -> Iterator[str]:
    """`fields` are the user's names, which stay as they are.

    >>> evidence = {"left": {"id": 7}, "odd_fields": [{"field": "x", "value": 0.5}]}
    >>> print(*evidence_lines(evidence, []), sep="\\n")
    left: id 7
    odd fields:
      field  value
      x      0.5
    >>> print(*evidence_lines({"compared_with": {"who": "peers", "such_as": ["a", "b"]}}, []))
    compared with: peers (such as a, b)
    """
    for key, value in evidence.items():
        name = _words(key, fields)
        if key == "values" and isinstance(value, list):
            value = [{column: _as_percent(cell) for column, cell in row.items()} for row in value]
        if key == "compared_with" and key not in fields:
            size = {part: inner for part, inner in value.items() if part != "who"}
            yield f"{name}: {value['who']} ({spell(size, [])})"
        elif isinstance(value, dict) and any(isinstance(inner, dict) for inner in value.values()):
            yield f"{name}:"
            yield from indented(evidence_lines(value, fields))
        elif value and isinstance(value, list) and all(isinstance(item, dict) for item in value):
            keys = list(dict.fromkeys(key for item in value for key in item))
            yield f"{name}:"
            yield from indented(
                table(
                    [_words(k, fields) for k in keys],
                    [[spell(item.get(k), fields) for k in keys] for item in value],
                )
            )
        else:
            yield f"{name}: {spell(value, fields)}"


def table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    lines = [titles, *([*map(spell, row)] for row in rows)]
    widths = [min(WIDEST_CELL, max(map(len, column))) for column in zip(*lines, strict=True)]
    return ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def spell(value: object, fields: Sequence[str] | None = None) -> str:
    """
    >>> spell({"bytes": 12345.6, "tags": ["a", "b"], "note": None})
    'bytes 12,346; tags a, b; note -'
    """
    match value:
        case None | [] | "":
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
        case list():
            return ", ".join(map(spell, value))
        case dict():
            return "; ".join(f"{_words(key, fields)} {spell(inner, fields)}" for key, inner in value.items())
    return str(value)


def _words(key: str, fields: Sequence[str] | None) -> str:
    """A detector's own keys are words with underscores. Without `fields`, every key is the user's."""
    is_ours = fields is not None and key not in fields and re.fullmatch("[a-z_]+", key)
    return key.replace("_", " ") if is_ours else key


def _as_percent(cell: object) -> object:
    return f"{cell:.0%}" if isinstance(cell, float) else cell
