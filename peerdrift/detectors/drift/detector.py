"""The drift detector: it judges each window's entities against their own past and their peers."""

from dataclasses import replace

import numpy as np

from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import Floats, State
from peerdrift.core.events import Events
from peerdrift.core.findings import Assessment
from peerdrift.core.risk import risk_of
from peerdrift.core.texts import Texts
from peerdrift.core.verdicts import NO_GROUP, Verdict
from peerdrift.core.windows import Window
from peerdrift.detectors.contract import Detector, Moment, PeerGroups, Scope
from peerdrift.detectors.drift import outcome as why
from peerdrift.detectors.drift.changes import values_held
from peerdrift.detectors.drift.coded_window import Census, CodedWindow
from peerdrift.detectors.drift.explanations import explain
from peerdrift.detectors.drift.model import DriftModel
from peerdrift.detectors.drift.naming import describe_groups, top_values
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.drift.totals import GroupTotals


class DriftDetector(Detector):
    def __init__(
        self, scope: Scope, state: State | None = None, tuning: DriftParameters | None = None
    ) -> None:
        self._begin(DriftModel.of(scope, tuning or DriftParameters(), state))

    def update(self, events: Events, window: Window) -> None:
        self._window.add(events)

    def score(self, moment: Moment) -> Assessment:
        model = self._model
        if not (moment.is_final or model.rule.can_look):
            return Assessment()
        census = self._window.census(model.shard, moment.time - moment.window.between_looks)
        return self._close(moment, census) if moment.is_final else self._look(moment, census)

    def commit(self, assessment: Assessment) -> None:
        self._begin(assessment.learned)

    def state(self) -> State:
        return self._model.state()

    def weigh(self, alert: Alert, events: Events) -> Floats:
        held = values_held(events, _gained(alert))
        # Without a gained value, the mix is odd and all records count.
        return held - 1 if held.any() else held

    def peers(self) -> PeerGroups:
        return self._model.table.groups_of

    def _begin(self, model: DriftModel) -> None:
        self._model, self._window = model, CodedWindow(model.table, model.dictionary)

    def _look(self, moment: Moment, census: Census) -> Assessment:
        model = self._model
        if model.looks_due(census.records) == model.looks_due(census.earlier):
            return Assessment()
        usage = model.read(self._window, census, is_whole=False)
        found = model.rule.look(usage)
        return Assessment(explain(moment, usage, found, None) if found else [])

    def _close(self, moment: Moment, census: Census) -> Assessment:
        """What is `learned` is the model for the next window."""
        model, window = self._model, moment.window
        if not census.records or not model.dictionary.field_names:
            return Assessment(verdict=self._unjudged(window) if census.rows else None, learned=model)
        extent = [(census.latest - window.start) / (window.end - window.start), census.records]
        usual = zip(extent, model.usual_extent, strict=True)
        is_cut_short = all(now < model.tuning.cut_short * before for now, before in usual)
        usage = model.read(self._window, census, is_whole=True)
        found, rule = model.rule.close(usage, model.next_group, is_cut_short=is_cut_short)

        totals = GroupTotals.of(usage, found.table, ~np.isnan(found.scores))
        groups = describe_groups(totals, usage.dictionary, is_current=True)
        findings, past = explain(moment, usage, found, groups), usage.past
        drifts = [finding.alert for finding in findings if finding.alert.entity is not None]
        gained = {int(past.names.searchsorted(str(alert.entity))): _gained(alert) for alert in drifts}
        active = usage.records.nonzero()[0]
        verdict = Verdict(
            window,
            past.names[active],
            usage.records[active],
            found.scores[active],
            found.table.groups[active],
            found.reasons[active],
            top_values(usage, totals, active, gained),
            [group for group in groups.values() if group.size],
            past.groups[active],
        )
        learned = replace(model, rule=rule).after(usage, found, totals, census, extent)
        risks = risk_of(found.excess[active])
        return Assessment(findings, verdict.entities, risks, verdict=verdict, learned=learned)

    def _unjudged(self, window: Window) -> Verdict:
        table, owners = self._window.entities()
        active = owners.lengths.nonzero()[0]
        names, records = table.names[active], owners.lengths[active].astype(np.int64)
        scores, groups = np.full(len(names), np.nan), np.full(len(names), NO_GROUP)
        reasons = np.full(len(names), why.NO_VALUES, object)
        return Verdict(window, names, records, scores, groups, reasons, Texts.blank(len(names)), [], groups)


def _gained(alert: Alert) -> list[str]:
    return [item["value"] for item in alert.evidence["values_gained"]]
