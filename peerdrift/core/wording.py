"""Phrases that messages and summaries share."""


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(2000, "row")
    ('1 row', '2,000 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spell(value: object) -> str:
    """
    >>> spell({"bytes": 12345.6, "tags": ["a", "b"], "note": None})
    'bytes 12,346; tags a, b; note -'
    """
    match value:
        case None | [] | "":
            return "-"
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
        case list():
            return ", ".join(map(spell, value))
        case dict():
            return "; ".join(f"{key} {spell(inner)}" for key, inner in value.items())
    return str(value)
