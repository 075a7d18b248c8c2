"""Whether a field says anything of behaviour, and whether as a category or as a quantity."""

from peerdrift.core.windows import DAY
from peerdrift.sources.inference import vocabulary as known
from peerdrift.sources.inference.profiles import Profile

NEAR = 400 * DAY  # a number that is a time so close to the events' own is no quantity


def is_time(profile: Profile) -> bool:
    """A number is a time only if its name says so too: a count of bytes can look like one."""
    return profile.holds_times and (not profile.holds_numbers or not known.TIME.isdisjoint(profile.words))


def is_named_like_entity(profile: Profile) -> bool:
    return any(profile.kind in words for words in known.ENTITIES)


def is_category(profile: Profile) -> bool:
    is_code = not known.CODES.isdisjoint(profile.words[-1:]) or (
        is_named_like_entity(profile) and profile.words[-1][-1] != "s"
    )
    return not profile.holds_numbers or (is_code and profile.holds_whole_numbers)


def why_unfit(profile: Profile, time: Profile) -> str:
    """Why a field says nothing of behaviour, or "" if it may."""
    if known.METADATA.fullmatch(profile.name):
        return "the export's own"
    if not profile.present:
        return "nearly always empty"
    if _tells_time(profile, time):
        return "a time or part of one"
    last = set(profile.last_words)
    if last & known.LABELS or (last & known.VERDICTS and len(profile.counts) <= 2):
        return "a label"
    if _is_passing(profile):
        return "it marks one process or connection"
    if profile.numbers_the_rows:
        return "a row id"
    return "" if profile.holds_numbers or profile.is_readable else "not plain values"


def _tells_time(profile: Profile, time: Profile) -> bool:
    last = set(profile.last_words)
    is_part = last & known.TIME_PARTS and last <= known.TIME_PARTS | known.TIME | {"of", "is", "local"}
    if is_part or is_time(profile) or profile.holds_clocks or profile.holds_digit_clocks:
        return True
    mine, theirs = profile.typical_time, time.typical_time
    is_named = not (known.LATER_TIME | {"seen"}).isdisjoint(last)
    return bool(is_named and mine and theirs and abs(mine - theirs) < NEAR)


def _is_passing(profile: Profile) -> bool:
    last = "".join(profile.words[-1:])
    is_id = profile.kind in known.PASSING and last in ("id", "uuid", "guid")
    return (
        is_id or last in known.PROCESS_IDS or bool(known.CLIENT_PORT.fullmatch(" ".join(profile.words[-2:])))
    )
