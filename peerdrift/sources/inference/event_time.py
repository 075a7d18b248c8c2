"""Which field holds the event time, and how it is spelled."""

from contextlib import suppress

from peerdrift.core.windows import SECOND
from peerdrift.errors import UsageError
from peerdrift.sources import advice
from peerdrift.sources.formats.headers import is_unnamed
from peerdrift.sources.inference import spelling
from peerdrift.sources.inference.draft import Draft, Reason, listed
from peerdrift.sources.inference.field_kinds import is_time
from peerdrift.sources.inference.profiles import Profile
from peerdrift.sources.inference.vocabulary import LATER_TIME, OWN_TIME, TIME_PARTS
from peerdrift.sources.inference.year import choose_year
from peerdrift.sources.values.column import BadValue, Column, quoted
from peerdrift.sources.values.times import TimeReader

EPOCH_DIGITS = 9  # shorter numbers are too easily something else to be taken for times without a telling name
TRANSIT = 60 * SECOND  # times this close are those of one event on its way into the log


def choose_time(draft: Draft) -> None:
    if "time" not in draft.given:
        free = draft.free()
        time, why = _known_time(draft, free) or _likeliest(draft, free)
        clocks = [profile for profile in free if _is_clock_of(profile, time)]
        if len(clocks) == 1 and (joined := draft.profile(f"{time.name}+{clocks[0].name}")).holds_times:
            time, why = joined, "a date and a time of day, joined"
        draft.choose("time", time.name, why)
    time = draft.profile(draft.fields.time)
    if "time_format" not in draft.given:
        _choose_format(draft, time)
    _check_times(draft, time)
    year, begins, why = choose_year(draft.inputs, draft.fields, time.present)
    if why:
        draft.choose("year", year)
        draft.reasons.append(Reason("--year", begins, why))


def _known_time(draft: Draft, free: list[Profile]) -> tuple[Profile, str] | None:
    is_log = any("format" in part.detected for part in draft.inputs.parts)
    known = {name: f"the event time in {draft.log.name} logs" for place in draft.log.time for name in place}
    for name, why in (*known.items(), *([("time", "the time of each line")] if is_log else [])):
        if (profile := draft.profile(name)) in free and profile.holds_times:
            return profile, why
    return None


def _likeliest(draft: Draft, free: list[Profile]) -> tuple[Profile, str]:
    candidates = list(filter(is_time, free)) or [
        p for p in free if p.holds_times and min(map(len, p.counts), default=0) >= EPOCH_DIGITS
    ]
    if not candidates:
        raise _no_time(draft, free)
    fullest = max(len(profile.present) for profile in candidates)

    def rank(profile: Profile) -> tuple[bool, ...]:
        words = set(profile.words)
        return (
            len(profile.present) >= spelling.MOST * fullest,
            not profile.holds_numbers or words.isdisjoint(TIME_PARTS),
            words.isdisjoint(LATER_TIME),
            words <= OWN_TIME,
            words <= OWN_TIME and words != {"date"},
        )

    best = [profile for profile in candidates if rank(profile) == max(map(rank, candidates))]
    best.sort(key=lambda profile: profile.typical_time or 0)
    first, last = best[0].typical_time, best[-1].typical_time
    if not (first and last and last - first < TRANSIT) and any(p.cells != best[0].cells for p in best):
        names = " or ".join(repr(profile.name) for profile in best)
        raise UsageError(f"The event time could be {names}. Choose one with --time.")
    if len(candidates) == 1:
        return best[0], "the only field that holds times"
    return best[0], f"the likeliest of the fields that hold times ({listed(p.name for p in candidates)})"


def _no_time(draft: Draft, free: list[Profile]) -> UsageError:
    names, inputs = list(draft.sample.names()), draft.inputs
    is_split = len(names) > 1 and not is_unnamed(names)
    columns = {profile.name: profile.present for profile in free}
    what = advice.for_no_time(inputs.parts[0].first_line, columns, draft.fields, is_split)
    others = f" The fields are {listed(names)}." if is_split else ""
    return UsageError(
        f"No field of {inputs.name} holds times that can be recognised. {what}{others}{inputs.shown}"
    )


def _is_clock_of(profile: Profile, day: Profile) -> bool:
    """`time` belongs to `date`, and `order_time` to `order_date`, but `lap_time` does not."""
    return set(profile.words) <= OWN_TIME | {"of", "day", *day.words} and profile.holds_clocks


def _choose_format(draft: Draft, time: Profile) -> None:
    best, *rivals = spelling.time_formats(time.present, draft.fields)
    if rivals:
        doubtful = spelling.stamps(time.values, draft.fields, rivals[0]).items()
        index, _ = min(doubtful - spelling.stamps(time.values, draft.fields, best).items())
        raise UsageError(
            f"{draft.sample.position(index)}: {time.name} {quoted(time.values[index])} could be "
            f"{best} or {rivals[0]}, and the other rows do not settle it. "
            f"Choose with --time-format {best} or --time-format {rivals[0]}."
        )
    draft.choose("time_format", best, best and f"it fits the values of {time.name} best")


def _check_times(draft: Draft, time: Profile) -> None:
    reader, faults = TimeReader(draft.fields), dict[int, str]()
    reader.column(draft.sample, faults)
    if len(faults) == len(time.values):
        raise UsageError(
            f"No row has a usable time. {draft.sample.position(0)}: {faults[0]}.{draft.inputs.shown}"
        )
    for value in Column(time.present).coded()[0] if "timezone" not in draft.given else ():
        with suppress(BadValue):
            if reader.moment(value).tzinfo is None:
                draft.choose("timezone", "UTC", f"times such as {quoted(value)} name no zone")
                break
