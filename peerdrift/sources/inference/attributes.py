"""Which fields are judged, as attributes or as numbers, and which are only shown."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from peerdrift.core.wording import counted
from peerdrift.sources.formats.tables import TEMPLATE
from peerdrift.sources.inference.draft import Draft, listed
from peerdrift.sources.inference.entities import FEW_ENTITIES
from peerdrift.sources.inference.field_kinds import is_category, why_unfit
from peerdrift.sources.inference.known_logs import Alternatives
from peerdrift.sources.inference.profiles import Profile
from peerdrift.sources.inference.spelling import MOST
from peerdrift.sources.inference.vocabulary import PLACES

KINDS = {"attributes": "categories whose values recur", "numbers": "fields that hold quantities"}
CONSTANT = "always the same"
REPEATED = 0.25  # an attribute shows who is alike only if this share of its values occur again
MANY_ATTRIBUTES = 12  # with more, chance agreements drown the few that matter
FEW_ATTRIBUTES = 6  # are then taken


def choose_measures(draft: Draft) -> None:
    if draft.given.issuperset(KINDS):
        return
    log, free = draft.log, draft.free()
    entities = list(map(draft.profile, draft.fields.entities))
    passed_over = [place for place in log.entities if set(place).isdisjoint(draft.fields.entities)]
    known = {
        "attributes": draft.varied([*log.attributes, *passed_over], or_gaps=True),
        "numbers": [p for p in draft.varied(log.numbers, or_gaps=True) if p.holds_numbers],
    }
    taken = [profile for profiles in known.values() for profile in profiles]
    others = [p for p in free if p not in taken and not (taken and draft.ignores(p))]
    for key, kind in KINDS.items():
        if key in draft.given:
            continue
        of_kind = [p for p in others if is_category(p) == (key == "attributes")]
        unfit = {p: why for p in of_kind if (why := _why_not(draft, p, entities))}
        chosen = [p for p in of_kind if p not in unfit]
        if key == "attributes":
            if entities and len(known[key]) + len(chosen) > MANY_ATTRIBUTES:
                kind = f"few of {len(known[key]) + len(chosen)} categories that best tell entities apart"
                chosen = _most_telling(chosen, entities[0], known[key])
            chosen += _of_each_other(entities)
            draft.constants = _constants(draft, [*log.attributes, *passed_over], taken, unfit)
            unfit = {p: why for p, why in unfit.items() if p.name not in draft.constants}
        why = f"{'the' if chosen else 'there are no'} {kind}"
        if known[key]:
            why = f"what tells most in {log.name} logs" + (
                f", and {why}" if set(chosen) - set(entities) else ""
            )
        if key == "attributes" and (ignored := len(free) - len(taken) - len(others)):
            why += f"; {counted(ignored, 'further field')} of such logs not used"
        if unfit:
            why += f"; left out: {listed(f'{p.name} ({reason})' for p, reason in unfit.items())}"
        draft.choose(key, tuple(profile.name for profile in (*known[key], *chosen)), why)


def choose_kept(draft: Draft) -> None:
    """Whoever looks into an alert wants its addresses. Any other unused field might hold a secret."""
    if draft.given.isdisjoint(("keep", "attributes")):
        unused = (p for p in draft.free() if p.name not in draft.constants)
        if kept := [p.name for p in unused if p.holds_addresses and p.is_readable][:FEW_ATTRIBUTES]:
            draft.choose(
                "keep", tuple(kept), "addresses, which are not judged but shown with an alert's events"
            )


def _why_not(draft: Draft, profile: Profile, entities: Sequence[Profile]) -> str:
    if (unfit := why_unfit(profile, draft.profile(draft.fields.time))) or not is_category(profile):
        return unfit
    if 2 * draft.sample.names()[f"{profile.name}.{TEMPLATE}"] > len(profile.present):
        return "its template stands for it"
    if len(profile.counts) < 2:
        return CONSTANT
    if profile.repeated_share < REPEATED:
        return "an id or free text"
    if entities and len(profile.counts) >= FEW_ENTITIES and profile.determines(entities[0]) >= MOST:
        return "not shared between entities"
    return ""


def _constants(
    draft: Draft, places: list[Alternatives], taken: list[Profile], unfit: dict[Profile, str]
) -> tuple[str, ...]:
    """A few of the categories that have one value in the sample. A second one would be news."""
    free, known = draft.free(), []
    for place in places:
        if not any(p.name in place for p in taken):
            known += [p for p in map(draft.profile, place) if p in free and p.present][:1]
    others = sorted(
        (p for p, why in unfit.items() if why == CONSTANT), key=lambda p: PLACES.isdisjoint(p.words)
    )
    return tuple(dict.fromkeys(p.name for p in known + others))[:FEW_ATTRIBUTES]


def _of_each_other(entities: Sequence[Profile]) -> list[Profile]:
    """Which hosts a user reaches says much of the user, and which users it has says much of the host."""
    return [p for p in entities if p.repeated_share >= REPEATED] if len(entities) > 1 else []


def _most_telling(candidates: Sequence[Profile], entity: Profile, known: list[Profile]) -> list[Profile]:
    telling = {profile: _tells_apart(profile, entity) for profile in candidates}
    chosen: list[Profile] = []
    for profile in sorted(candidates, key=lambda profile: -telling[profile]):
        if len(known + chosen) < FEW_ATTRIBUTES and not any(map(profile.is_twin_of, known + chosen)):
            chosen.append(profile)
    return [profile for profile in candidates if profile in chosen]


def _tells_apart(profile: Profile, entity: Profile) -> float:
    """How much more often two rows share a value if they are of one entity, in nats."""
    pairs = Counter(
        (owner, value)
        for owners, cell in zip(entity.cells, profile.cells, strict=True)
        for owner in owners[:1]
        for value in cell or [""]
    )
    owners, values = Counter[str](), Counter[str]()
    for (owner, value), count in pairs.items():
        owners[owner] += count
        values[value] += count
    within = _pairs(pairs.values()) / max(1, _pairs(owners.values()))
    by_chance = _pairs(values.values()) / max(1, _pairs([values.total()]))
    return within * math.log(within / by_chance) if within else 0.0


def _pairs(counts: Iterable[int]) -> int:
    return sum(count * (count - 1) for count in counts)
