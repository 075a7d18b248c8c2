"""Findings that explain themselves."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.findings import Finding
from peerdrift.core.risk import risk_of
from peerdrift.core.verdicts import NO_GROUP, Group
from peerdrift.core.wording import counted
from peerdrift.detectors.contract import Moment
from peerdrift.detectors.drift.changes import Change, Changes
from peerdrift.detectors.drift.naming import IN_NAME, brief, describe_groups
from peerdrift.detectors.drift.outcome import Outcome
from peerdrift.detectors.drift.shifts import Shift
from peerdrift.detectors.drift.usage import Usage

EXAMPLES = 10  # members named in a notice


def explain(moment: Moment, usage: Usage, found: Outcome, after: dict[int, Group] | None) -> list[Finding]:
    """The notices, and then the drifts from the highest score down. `after` has the reclustered groups."""
    if not found.may_alert and not found.shifts:
        return []
    is_active, groups = usage.records > 0, found.table.groups
    taken, counts = usage.shard.counts(_route(usage.past.groups[is_active], groups[is_active]))
    if not len(found.flagged) and not found.shifts:
        return []
    before = describe_groups(found.before, usage.dictionary, is_current=False)
    routes = Counter(dict(zip(taken.tolist(), counts.tolist(), strict=True)))
    changes = Changes(usage, found.before)
    wording = DriftWording(moment, usage, found, changes, before, before if after is None else after, routes)
    drifts = found.flagged[np.argsort(-found.scores[found.flagged], kind="stable")]
    return [*map(wording.notice, found.shifts), *map(wording.drift, drifts)]


@dataclass(frozen=True, slots=True)
class DriftWording:
    moment: Moment
    usage: Usage
    found: Outcome
    changes: Changes
    before: dict[int, Group]
    after: dict[int, Group]
    routes: Counter[int]  # the active entities of all shards, by their `_route`

    def drift(self, row: int) -> Finding:
        past, found, group = self.usage.past, self.found, self.found.table.groups[row]
        left, joined = self.before[past.groups[row]], self.after.get(group)
        change = self.changes.of(np.array([row]), left.id, self._known(joined))
        # They are counted by their groups, as on the group's page.
        stayed, alike = self.routes[_route(left.id, left.id)], self.routes[_route(left.id, group)] - 1

        so_far = "" if self.moment.is_final else " so far"
        origin = f"group {left.id} ({left.name}; {counted(stayed, 'peer')} stayed{so_far})"
        target = _title(joined) if joined else "no known group"
        has_left = change.touching > 2 * (change.records - change.touching)
        route = f"left {origin} for {target}" if has_left else f"is drifting from {origin} toward {target}"
        evidence = {
            "left": _reference(left),
            "joined": _reference(joined),
            **_values(change),
            "peers": {
                "stayed": stayed,
                "moved_the_same_way": alike,
                "moved_elsewhere": left.size - 1 - stayed - alike,
            },
            "times_moved": int(past.moves[row]) + 1,
            "threshold": round(found.limit, 3),
        }
        alert = Alert.create(
            AlertType.ENTITY_DRIFTED,
            time=self.moment.time,
            entity=past.names[row],
            window_start=self.moment.window.start,
            score=found.scores[row],
            summary=f"{past.names[row]} {route}: {_clause(change, 'its', 'it')}.",
            evidence=evidence,
            risk=risk_of(found.excess[row]),
        )
        return Finding(alert, {_cause(joined, change): 1})

    def notice(self, shift: Shift) -> Finding:
        shard, group = self.usage.shard, self.before[shift.group]
        joined = self.after.get(shift.landing)
        change = self.changes.of(shift.followers, group.id, self._known(joined), shard)
        [examples] = shard.join(self.usage.past.names[shift.followers[:EXAMPLES]])

        members = f"{shift.moved:,} of its {shift.members:,} members"
        if shift.kind == "split":
            event = f"split, as {members} left" + (f" for {_title(joined)}" if joined else "")
        elif joined:
            event = (
                f"{'merged into' if joined.id in self.before else 'became'} {_title(joined)} with {members}"
            )
        else:
            event = f"moved together, with {members}"
        evidence = {
            "group": _reference(group),
            "change": shift.kind,
            "joined": _reference(joined),
            "members": shift.members,
            "members_that_moved": shift.moved,
            "examples": sorted(examples)[:EXAMPLES],
            **_values(change),
        }
        alert = Alert.create(
            AlertType.GROUP_SHIFTED,
            time=self.moment.time,
            entity=None,
            window_start=self.moment.window.start,
            score=shift.moved / shift.members,
            summary=f"Group {group.id} ({group.name}) {event}: {_clause(change, 'their', 'them')}.",
            evidence=evidence,
            identity=group.id,
            risk=risk_of(1.0),
        )
        return Finding(alert, {f"group {group.id} {_cause(joined, change)}": 1}, members=evidence["examples"])

    def _known(self, group: Group | None) -> int:
        """Its id, if it had members before this window."""
        return group.id if group and group.id in self.before else NO_GROUP


def _route(former: Any, group: Any) -> Any:
    """One number for each pair of groups."""
    return (former << 32) + group


def _cause(joined: Group | None, change: Change) -> str:
    return f"to group {joined.id}" if joined else f"to {next(iter(change.gained), 'no known group')}"


def _reference(group: Group | None) -> dict[str, Any] | None:
    return {"id": group.id, "name": group.name, "size": group.size} if group else None


def _values(change: Change) -> dict[str, Any]:
    return {
        "records": change.records,
        "records_with_gained_values": change.touching,
        "values_gained": [{"value": value, "records": count} for value, count in change.gained.items()],
        "values_lost": change.lost,
        "values": change.compared,
    }


def _title(group: Group) -> str:
    return f"group {group.id} ({group.name})"


def _clause(change: Change, possessive: str, pronoun: str) -> str:
    if not change.gained:
        return f"{possessive} usual values come in an unusual mix over {counted(change.records, 'record')}"
    values = ", ".join(brief(value) for value in list(change.gained)[:IN_NAME])
    verb = "holds" if change.touching == 1 else "hold"
    share = f"{change.touching:,} of {possessive} {counted(change.records, 'record')}"
    return f"{share} {verb} values that were unusual for {pronoun} ({values})"
