"""The open window's events, from which each finding takes the few that are behind it."""

from collections import ChainMap
from collections.abc import Collection
from itertools import compress

import numpy as np

from peerdrift.core.events import Events
from peerdrift.core.findings import Finding
from peerdrift.core.texts import keys_of
from peerdrift.detectors.contract import Scope

MEMBERS, LATEST_OF_EACH = 10, 400  # whose events are searched for a finding about no single entity
SIEVE = 2**16  # each look searches the whole window, at first by the last bits of the keys


class WindowEvents:
    def __init__(self) -> None:
        self._parts: list[Events] = []

    def add(self, events: Events) -> None:
        self._parts.append(events)

    def behind(self, findings: list[Finding], scope: Scope) -> list[Events | None]:
        names = {name for each in findings for name in _about(each)}
        found = self._of(scope.fields.entity, names) if names else {}
        found = {name: events.about(scope.fields) for name, events in found.items()}
        return [
            found.get(each.alert.entity) if each.alert.entity is not None else _of_members(each, found, scope)
            for each in findings
        ]

    def _of(self, field: str, entities: Collection[str]) -> dict[str, Events]:
        """The events of each of these entities that has any."""
        wanted = keys_of(np.array(list(entities), object))
        is_likely = np.zeros(SIEVE, bool)
        is_likely[wanted & (SIEVE - 1)] = True
        pieces, owners = [], []
        for part in self._parts:
            texts = part.texts(field)
            if len(places := np.flatnonzero(is_likely[texts.keys & (SIEVE - 1)][texts.codes])):
                pieces.append(part[texts.offsets.searchsorted(places, "right") - 1])
                owners.append(texts.keys[texts.codes[places]])
        if not pieces:
            return {}
        events, keys = Events.concat(pieces), np.concatenate(owners)
        order = np.argsort(keys, kind="stable")
        starts, ends = (keys[order].searchsorted(wanted, side) for side in ("left", "right"))
        spans = zip(entities, starts, ends, strict=True)
        return {name: events[order[start:end]] for name, start, end in spans if end > start}


def _about(finding: Finding) -> list[str]:
    return list(finding.members[:MEMBERS]) if finding.alert.entity is None else [finding.alert.entity]


def _of_members(finding: Finding, found: dict[str, Events], scope: Scope) -> Events | None:
    """Each member's come from the shard that owns it. A row that two members share stands once."""
    members = _about(finding)
    is_own = scope.shard.owns(keys_of(np.array(members, object)))
    own = {name: found[name][-LATEST_OF_EACH:].state() for name in compress(members, is_own) if name in found}
    states = ChainMap(*scope.shard.gather(own))
    parts = [Events.from_state(states[name]) for name in members if name in states]
    if not parts:
        return None
    events = Events.concat(parts)
    return events[np.unique([events.time, events.row, events.line], axis=1, return_index=True)[1]]
