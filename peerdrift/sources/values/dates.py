"""Days and times as people write them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from peerdrift.sources.values.column import BadValue
from peerdrift.sources.values.years import next_such

CACHED_DAYS = 20_000  # strptime is slow, and a shuffled file of decades keeps coming back to each day
LONGEST_TIME = 100  # characters; JavaScript's dates, the wordiest, have about 70
WEEKDAY = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", re.IGNORECASE
)
EVIDENT_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%Y %m")
ORDERED_DATES = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}
YEARLESS_DATES = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")
LEAP_YEAR = 2000  # in which a date with no year is read, before it is moved to its own
# A year among other digits, three short numbers, or a time of day with a number beside it.
DATE_LIKE = re.compile(
    r"(?<![\d.])(19|20)\d\d.*\d|\d\D+(19|20)\d\d\b|^\d\d?\D\d\d?\D\d\d(?![\d.])|\d[^\d:]+\d\d?:\d\d"
)
CLOCK = re.compile(
    r"(?:^|(?<=\d)[T:_]|[\s,]+(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r"(?: ?(?P<half>[AaPp])\.?[Mm]\b\.?)?"
    r"(?: ?(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: [A-Z]{3,5}| ?[(\[].*[)\]])?"
    r"| ?(?P<zone>Z|[A-Z]{3,5})\b)?"
)
NOT_A_TIME = "is not a time"
MOST_WORDS = 3  # in a time: a weekday, a month and a zone


class AmbiguousDate(BadValue):
    """One of `ORDERED_DATES` would read it."""


def may_be_time(text: str) -> bool:
    """Whether some strptime pattern could read it.

    >>> [may_be_time(text) for text in ("2024_031", "0131 14:05", "14:05:00", "10.0.0.1", "ann")]
    [True, True, False, False, False]
    """
    if len(text) > LONGEST_TIME or re.fullmatch(r"\d\d?:\d\d[\d:.,]*", text):
        return False
    return bool(DATE_LIKE.search(text)) and len(re.findall(r"[^\W\d]{2,}", text)) <= MOST_WORDS


def in_its_year(moment: datetime, earliest: int) -> datetime:
    """The 29th of February is the 1st of March in a year that lacks it."""
    year = next_such(moment.month - 1, earliest) // 12
    return moment.replace(year=year, day=1) + timedelta(days=moment.day - 1)


def written_time(text: str, order: str, zone: tzinfo, earliest: int) -> datetime:
    """It has no zone where it names none."""
    if not (clock := CLOCK.search(text)):
        return _written_day(text, order)
    hour, minute, second = int(clock["hour"]), int(clock["minute"]), int(clock["second"] or 0)
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] in "Pp" else 0)
    if (hour, minute, second) > (24, 0, 0) or minute > 59 or second > 60:
        raise BadValue(NOT_A_TIME)
    day = _written_day(f"{text[: clock.start()]} {text[clock.end() :]}", order, earliest)
    part = int((clock["part"] or "")[:6].ljust(6, "0"))
    moment = day + timedelta(seconds=hour * 3600 + minute * 60 + second, microseconds=part)
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return (moment - offset if clock["sign"] == "+" else moment + offset).replace(tzinfo=UTC)
    return _in_named_zone(moment, clock["zone"], zone) if clock["zone"] else moment


def _in_named_zone(moment: datetime, name: str, zone: tzinfo) -> datetime:
    """CST is in America and in China, so an abbreviation counts only if it is the chosen zone's."""
    if name in ("Z", "UTC", "GMT"):
        return moment.replace(tzinfo=UTC)
    for fold in (0, 1):
        if (zoned := moment.replace(tzinfo=zone, fold=fold)).tzname() == name:
            return zoned
    raise BadValue("names a zone by its abbreviation", "set --timezone to the zone that it stands for")


@lru_cache(maxsize=CACHED_DAYS)
def _written_day(text: str, order: str, earliest: int = 0) -> datetime:
    """Only with `earliest` may it lack a year: with no time of day, `Jan 24` is as likely a month."""
    words = " ".join(re.sub(r"[-/.,年月日]", " ", WEEKDAY.sub("", text.strip())).split())
    if day := _first_match(words, EVIDENT_DATES + ORDERED_DATES.get(order, ())):
        return day
    if earliest and (day := _first_match(f"{words} {LEAP_YEAR}", YEARLESS_DATES)):
        return in_its_year(day, earliest)
    if any(_first_match(words, patterns) for patterns in ORDERED_DATES.values()):
        if order in ORDERED_DATES:
            raise BadValue(f"is not a {order} date")
        raise AmbiguousDate("could be day-first or month-first", "set --time-format to one of them")
    raise ValueError(text)


@lru_cache(maxsize=CACHED_DAYS)
def _first_match(words: str, patterns: tuple[str, ...]) -> datetime | None:
    for pattern in patterns if re.search(r"\w \w.*\d$|^\d{4} \d\d$", words) else ():
        try:
            return datetime.strptime(words, pattern)  # noqa: DTZ007
        except ValueError:
            continue
    return None
