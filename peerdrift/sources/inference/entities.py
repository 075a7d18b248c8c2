"""Which fields say whose record it is, and which one names the record itself."""

from collections.abc import Iterable, Sequence

from peerdrift.sources.inference.draft import Draft, listed
from peerdrift.sources.inference.field_kinds import is_category, is_named_like_entity, why_unfit
from peerdrift.sources.inference.profiles import Profile
from peerdrift.sources.inference.spelling import MOST
from peerdrift.sources.inference.vocabulary import ENTITIES, NOT_ENTITIES, RECORDS, TARGETS

MOST_FIELDS = 3  # each costs as much as the first
FEW_ENTITIES = 10  # fewer make no peer groups; an unfamiliar name needs twice as many
CLEAR_LEAD = 3  # times as many values as the next candidate
FLEETING = 8  # rows; a `uid` of letters that has fewer is a connection's


def choose_record_id(draft: Draft) -> None:
    """Rows that share it are merged, so it is chosen only if such rows always share their time."""
    time = draft.profile(draft.fields.time)
    for profile in draft.free() if "record_id" not in draft.given else ():
        named = "." not in profile.name and profile.words[-1:] in (["id"], ["uuid"], ["guid"], ["eventid"])
        if not (named and RECORDS.issuperset(profile.words[:-1]) and profile.present and profile.is_readable):
            continue
        single = all(len(cell) < 2 for cell in profile.cells) and len(profile.counts) > len(time.counts) / 2
        if single and (profile.repeated_share == 0 or profile.determines(time) == 1):
            why = "it is named like the id of a record, and no two times share a value"
            draft.choose("record_id", profile.name, why)
            return


def choose_entities(draft: Draft) -> None:
    if "entity" in draft.given:
        return
    log, time, known = draft.log, draft.profile(draft.fields.time), draft.varied(draft.log.entities)
    others = [p for p in draft.free() if not (known and draft.ignores(p))]
    able = [p for p in others if not why_unfit(p, time) and _may_be_entity(p)]
    chosen = _distinct(known, _named(able)) or _distinct([], _unnamed(able)) or _few_valued(able)
    counts = " and ".join(f"{len(profile.counts):,}" for profile in chosen)
    if known:
        constant = [place[0] for place in log.entities if len(draft.profile(place[0]).counts) == 1]
        why = f"who acts in {log.name} logs" + (f"; always the same: {listed(constant)}" if constant else "")
    elif not chosen:
        why = "no field has many values that each recur, so only records are scored"
    elif is_named_like_entity(chosen[0]):
        why = f"named like an entity, with {counts} sampled values that recur"
    else:
        why = f"{counts} sampled values recur, and no likelier field has as many"
    draft.choose("entity", tuple(profile.name for profile in chosen), why)


def _distinct(known: Sequence[Profile], candidates: Iterable[Profile]) -> list[Profile]:
    """A user's name or card would only tell the same story again."""
    chosen = list(known)
    for profile in candidates:
        if len(chosen) < MOST_FIELDS and all(profile.determines(other) < MOST for other in chosen):
            chosen.append(profile)
    return chosen


def _may_be_entity(profile: Profile) -> bool:
    least = FLEETING if profile.kind == "uid" and not profile.holds_numbers else 2
    return is_category(profile) and len(profile.counts) > 1 and profile.rows_per_value >= least


def _by_size(profiles: Sequence[Profile]) -> list[Profile]:
    """An id outlasts a name, and the alphabet keeps the order of the columns out of it."""
    return sorted(profiles, key=lambda p: (-len(p.counts), p.words[-1:] != ["id"], p.words))


def _leaders(profiles: Sequence[Profile]) -> list[Profile]:
    most = max((len(profile.counts) for profile in profiles), default=0)
    return [profile for profile in _by_size(profiles) if CLEAR_LEAD * len(profile.counts) > most]


def _named(able: Sequence[Profile]) -> list[Profile]:
    acting = [p for p in able if len(p.counts) >= FEW_ENTITIES and TARGETS.isdisjoint(p.words)]
    return [leader for words in ENTITIES for leader in _leaders([p for p in acting if p.kind in words])]


def _unnamed(able: Sequence[Profile]) -> list[Profile]:
    return _leaders([p for p in able if p.kind not in NOT_ENTITIES and len(p.counts) >= 2 * FEW_ENTITIES])


def _few_valued(able: Sequence[Profile]) -> list[Profile]:
    return [p for words in ENTITIES for p in _by_size(able) if p.kind in words][:1]
