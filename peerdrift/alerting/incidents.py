"""An incident is one entity's run of like findings. It is told once, and again only if it gets worse."""

from typing import NamedTuple

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.arrays import State
from peerdrift.core.findings import MUCH_WORSE, Finding
from peerdrift.core.windows import Windows, from_iso, span_length

QUIET_RECORDS = 200  # without an entity to tell two incidents apart, this many ordinary records do
MOST_OPEN = 50_000  # causes that are remembered; past it the oldest may be told again
RISK_STEP = 10  # each severity begins at a multiple of it
CLEAR_RISE = 5  # a risk that only slips over a step, as from 79 to 81, is no news

Subject = tuple[str, str, str | None, str | None, bool]  # detector, type, entity field, entity, and if muted


class Incident(NamedTuple):
    """Of one cause. It takes in the findings whose times are from `since` to `until`."""

    size: float  # as it was last told
    since: int
    until: int
    row: int  # of its latest record


class Incidents:
    """A muted incident is kept apart, so that it takes in nothing of which somebody should hear."""

    def __init__(self, windows: Windows, state: State) -> None:
        self._windows = windows
        self._open: dict[tuple[Subject, str], list[Incident]] = {
            (tuple(who), cause): [Incident(*each) for each in own]
            for (who, cause), own in state.get("incidents", ())
        }
        # The window and the risk of the latest alert.
        self._told: dict[Subject, tuple[str, float]] = {
            tuple(who): tuple(told) for who, told in state.get("told", ())
        }

    def __len__(self) -> int:
        return len(self._open)

    def is_news(self, finding: Finding, *, is_muted: bool) -> bool:
        """Add the finding to its entity's incidents, and tell whether it says anything new."""
        alert, (since, until) = finding.alert, self._reach(finding.alert)
        subject: Subject = finding.detector, alert.type, alert.entity_field, alert.entity, is_muted
        fresh = Incident(0, since, until, finding.row)
        known = {cause: self._find(subject, cause, finding) or fresh for cause in finding.causes}
        has_grown = any(size > MUCH_WORSE * known[cause].size for cause, size in finding.causes.items())
        is_news = self._is_worth_telling(subject, alert, has_grown)
        if is_news:
            self._told[subject] = alert.window_start, alert.risk or 0
        for cause, old in known.items():
            size = max(finding.causes[cause], old.size) if is_news or old is fresh else old.size
            others = [other for other in self._open.pop((subject, cause), ()) if other is not old]
            new = Incident(size, min(since, old.since), max(until, old.until), finding.row)
            self._open[subject, cause] = [new, *others[:1]]  # a second one, for rows whose clock is off
        while len(self._open) > MOST_OPEN:
            del self._open[next(iter(self._open))]
        return is_news

    def forget_before(self, time: int) -> None:
        self._open = {key: own for key, own in self._open.items() if any(each.until >= time for each in own)}
        self._told = {who: self._told[who] for who, _ in self._open if who in self._told}

    def state(self) -> State:
        return {"incidents": list(self._open.items()), "told": list(self._told.items())}

    def _is_worth_telling(self, subject: Subject, alert: Alert, has_grown: bool) -> bool:
        if alert.type == AlertType.RECORD_OUTLIER:  # the highest risk in a burst rises by chance
            return has_grown
        (window, told), risk = self._told.get(subject, ("", 0)), alert.risk or 0
        # A sink with a `min_risk` may have been spared all that was told so far.
        is_graver = risk // RISK_STEP > told // RISK_STEP and risk >= told + CLEAR_RISE
        # Each look at a window sees an entity's same events again, with causes that come and go.
        if alert.entity is not None and alert.window_start == window:
            return is_graver and self._may_follow(alert)
        return is_graver or has_grown

    def _may_follow(self, alert: Alert) -> bool:
        """Within a window a move is told once, and the close tells only of events that no look has seen."""
        window = self._windows.around(from_iso(alert.window_start))
        times = [from_iso(event["time"]) for event in alert.evidence.get("events", ())[:1]]
        is_unseen = any(time >= window.end - window.between_looks for time in times)
        return alert.type != AlertType.ENTITY_DRIFTED and (from_iso(alert.time) < window.end or is_unseen)

    def _find(self, subject: Subject, cause: str, finding: Finding) -> Incident | None:
        time = from_iso(finding.alert.time)
        for incident in self._open.get((subject, cause), ()):
            is_over = finding.alert.entity is None and finding.row > incident.row + QUIET_RECORDS
            if incident.since <= time <= incident.until and not is_over:
                return incident
        return None

    def _reach(self, alert: Alert) -> tuple[int, int]:
        """An incident is over once a whole window has passed without it."""
        if alert.type == AlertType.RECORD_OUTLIER:
            time, length = from_iso(alert.time), span_length(self._windows.size)
            return time - length, time + length
        window = self._windows.around(from_iso(alert.window_start))
        return window.start, self._windows.around(window.end).end
