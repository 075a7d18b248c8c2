"""The sentence of an alert."""

from peerdrift.core.windows import SECOND
from peerdrift.core.wording import counted
from peerdrift.detectors.activity.signals import Figures, Signal

UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
LONGEST_VALUE, MOST_CLAUSES = 80, 3

Seen = tuple[Signal, Figures]

# What an entity did, and how its usual figure reads.
PHRASES = {
    "count high": ("had {stretch} in {span}", "usually {count} {per}"),
    "count low": ("had {records}", "usually {count} {per}"),
    "rate high": ("had {stretch} within {span}", "usually {count} at the busiest"),
    "distinct high": ("had {observed} distinct values of {field} in {span}", "usually {count} {per}"),
    "sum high": ("had {field} add up to {observed} in {span}", "usually about {usual} {per}"),
    "largest high": ("had a record with {field}={observed}", "usually up to about {usual}"),
    "level high": ("had {field} around {observed}", "usually around {usual}"),
    "level low": ("had {field} around {observed}", "usually around {usual}"),
    "spread high": ("had {field} vary with a spread of {observed}", "usually about {usual}"),
    "spread low": ("had {field} vary with a spread of only {observed}", "usually about {usual}"),
    "stuck": ("had the same {field} in every record", "usually a spread of about {usual}"),
    "new": ("had {values} of {field} that it is not used to, {such_as} {value}", ""),
    "mix": ("had an odd mix of {field}, with {values} more typical of others, {such_as} {value}", ""),
    "rare": ("had {records} with the rare {field}={value}", "{before}"),
    "burst": ("had {stretch} with {field}={value} in {span}", "{before}"),
    "hour": ("had {records} in the hour from {value} {zone}", "usually active from {usual}"),
    "weekday": ("had {records} on a {value}, when it is seldom active", ""),
    "waking": ("came back after {time}", "usually away for up to {usual_time}"),
    "silence": ("went silent for {time}", "usually for up to {usual_time}"),
}
# Of the signals about one field, or about the count, the sentence tells the one that says the most.
MOST_TELLING = ("count high", "rate high", "burst", "distinct high", "new", "rare")


def sentence(name: str, seen: list[Seen], window: int, zone: str, peers: int, is_new: bool = False) -> str:
    """
    >>> seen = Signal("burst", 0, "outcome"), Figures(312, 0.2, "failure", (312, 600 * SECOND), 3)
    >>> print(sentence("u249", [seen], 86_400 * SECOND, "UTC", 44).replace(" (", "\\n("))
    u249 had 312 records with outcome=failure in 10 minutes
    (usually 0 to 1 a day, and at most 3 among 44 active peers).
    """
    told = _most_telling(seen)[:MOST_CLAUSES]
    (did, usual), *others = (_clauses(*each, window, zone) for each in told)
    signal, figures = told[0]
    notes = [] if figures.usual is None else [usual]
    if is_new:
        notes = ["it is new", *(note.replace("usually", "others usually have") for note in notes)]
    if figures.peers is not None:
        extreme = f"at {'least' if signal.name.endswith('low') else 'most'} {number(figures.peers)}"
        notes.append(f"{'none' if extreme == 'at most 0' else extreme} among {counted(peers, 'active peer')}")
    aside = f" ({', and '.join(notes)})" if notes else ""
    also = f" It also {', and '.join(did for did, _ in others)}." if others else ""
    return f"{name} {did}{aside}.{also}"


def _most_telling(seen: list[Seen]) -> list[Seen]:
    def rank(each: Seen) -> int:
        is_telling = each[0].name in MOST_TELLING and (each[0].name != "new" or each[1].observed > 1)
        return MOST_TELLING.index(each[0].name) if is_telling else len(MOST_TELLING)

    topics: dict[object, list[Seen]] = {}
    for each in seen:
        topics.setdefault(each[0].field or each[0].family, []).append(each)
    told = [min(topic, key=rank) for topic in topics.values()]
    if told[0][0].name not in MOST_TELLING[:3]:
        return told
    # Where most of a burst has one value, the least usual such value says what it was.
    bursts = [
        each for each in told if each[0].name == "burst" and 2 * each[1].observed >= told[0][1].observed
    ]
    others = [each for each in told if each not in bursts and (each[0].field or not bursts)]
    return (
        sorted(bursts, key=lambda each: (len(each[1].value or "") > LONGEST_VALUE, each[1].usual or 0))
        + others
    )


def _clauses(signal: Signal, figures: Figures, window: int, zone: str) -> list[str]:
    length, value, observed = duration(window / SECOND), figures.value or "", int(figures.observed)
    per = f"{'an' if 'hour' in length else 'a'} {length[2:]}" if length.startswith("1 ") else f"in {length}"
    usual = 0 if isinstance(figures.usual, str) else figures.usual or 0
    count = f"about {usual:,.0f}" if usual >= 1 else "0 to 1"
    words = {
        "field": signal.field,
        "value": value if len(value) <= LONGEST_VALUE else f"{value[:LONGEST_VALUE]}…",
        "observed": number(figures.observed),
        "records": counted(observed, "record"),
        "values": counted(observed, "value"),
        "such_as": "such as" if observed > 1 else "namely",
        "stretch": counted(figures.stretch[0], "record"),
        "span": duration(figures.stretch[1] / SECOND),
        "time": duration(figures.observed),
        "usual": figures.usual if isinstance(figures.usual, str) else number(usual),
        "count": count,
        "usual_time": duration(usual),
        "before": f"usually {count} {per}" if usual else "never before",
        "per": per,
        "zone": zone,
    }
    is_stuck = signal.name == "spread low" and not figures.observed
    return [phrase.format_map(words) for phrase in PHRASES["stuck" if is_stuck else signal.name]]


def number(value: float) -> str:
    """
    >>> number(1234567.8), number(21.37), number(0.04567), number(3e40)
    ('1,234,568', '21.4', '0.0457', '3e+40')
    """
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def duration(seconds: float) -> str:
    """
    >>> duration(0), duration(3600), duration(5000), duration(90_000), duration(19.4 * 86_400)
    ('1 second', '1 hour', '83 minutes', '25 hours', '19 days')
    """
    fitting = (unit for unit in UNITS.items() if seconds >= 2 * unit[1] or seconds == unit[1])
    name, length = next(fitting, ("second", 1))
    return counted(max(round(float(seconds) / length), 1), name)
