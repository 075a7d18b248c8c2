"""One population's way from findings to alerts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from peerdrift.alerting.floods import Floods
from peerdrift.alerting.incidents import Incidents
from peerdrift.alerting.labels import Labels
from peerdrift.alerting.stories import Stories
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.arrays import State
from peerdrift.core.feedback import Silence
from peerdrift.core.findings import Finding, WindowReport
from peerdrift.core.verdicts import MARKED_FALSE
from peerdrift.core.windows import SECOND, Window, Windows, from_iso, span_length

# Findings count as simultaneous within this share of a window, or within this time if that is more.
AT_ONCE_SHARE, AT_ONCE_LEAST = 1 / 24, 600 * SECOND


class Raised(NamedTuple):
    alert: Alert
    is_muted: bool  # it is stored, and no sink hears of it


class Alerter:
    """A finding passes the labels, the silences, its entity's incident and its flood, and joins a story."""

    def __init__(self, windows: Windows, silences: Sequence[Silence], state: State | None = None) -> None:
        state = state or {}
        at_once = max(int(AT_ONCE_SHARE * span_length(windows.size)), AT_ONCE_LEAST)
        # Feedback is kept in the history, and given again after a restart.
        self.labels, self._silences = Labels(), silences
        self._incidents = Incidents(windows, state)
        self._floods = Floods(at_once, state)
        self._stories = Stories(at_once, state)
        # The highest of each entity, under `window start/entity field`.
        self._record_risks: dict[str, dict[str, float]] = state.get("record_risks", {})

    @property
    def is_blank(self) -> bool:
        """Whether a new one would do as well."""
        return not (self.labels or self._incidents or self._floods or self._stories or self._record_risks)

    def consider(self, finding: Finding, *, is_muted: bool = False) -> Iterator[Raised]:
        alert = finding.alert
        is_muted = is_muted or any(silence.mutes(alert) for silence in self._silences)
        if not finding.causes:  # a notice about the pipeline
            yield Raised(alert, is_muted)
            return
        is_confirmed = self.labels.is_true(alert)
        if not is_confirmed and self.labels.excuse(finding):
            if self.labels.has(alert):  # or the next look would tell the same thing under another id
                self._incidents.is_news(finding, is_muted=is_muted)
            return
        self._note_risk(alert)
        alert = replace(alert, evidence={**alert.evidence, "causes": finding.causes})
        is_news = self._incidents.is_news(finding, is_muted=is_muted)
        if is_confirmed:
            yield Raised(self._stories.link(alert), is_muted)
        elif is_news and (due := self._floods.add(finding._replace(alert=alert), is_muted=is_muted)):
            yield Raised(self._stories.link(due), is_muted)

    def release(self, time: int | None = None) -> list[Raised]:
        """What floods have been collecting. `time` is how far the stream has come, where that is known."""
        return [Raised(self._stories.link(alert), is_muted) for alert, is_muted in self._floods.release(time)]

    def complete(self, report: WindowReport) -> WindowReport:
        """A closed window's report, with the risks of its records, and with the drifts that labels excuse."""
        verdict = report.verdict
        assert verdict
        risks, reasons = report.risks.copy(), verdict.reasons.copy()
        of_records = self._record_risks.get(f"{verdict.window.start}/{report.field}", {})
        for entity, risk in of_records.items():
            row = int(verdict.entities.searchsorted(entity))
            if entity in verdict.entities[row : row + 1]:
                risks[row] = max(risks[row], risk)
        for finding in report.findings:
            if finding.alert.type == AlertType.ENTITY_DRIFTED and self.labels.excuse(finding):
                reasons[np.searchsorted(verdict.entities, finding.alert.entity or "")] = MARKED_FALSE
        return report._replace(verdict=replace(verdict, reasons=reasons), risks=risks)

    def close(self, window: Window) -> list[Raised]:
        """Release what is waiting, and forget what no later window needs."""
        released = self.release(window.end)
        self._incidents.forget_before(window.start)
        self._stories.forget_before(window.end)
        self._record_risks = {
            key: risks
            for key, risks in self._record_risks.items()
            if int(key.partition("/")[0]) >= window.end
        }
        return released

    def state(self) -> State:
        risks = {"record_risks": self._record_risks}
        return self._incidents.state() | self._floods.state() | self._stories.state() | risks

    def _note_risk(self, alert: Alert) -> None:
        if alert.type == AlertType.RECORD_OUTLIER and alert.entity is not None:
            risks = self._record_risks.setdefault(f"{from_iso(alert.window_start)}/{alert.entity_field}", {})
            risks[alert.entity] = max(alert.risk or 0, risks.get(alert.entity, 0))
