"""The last step restores the stream's order, turns findings into alerts, and writes the history."""

from collections import Counter, deque
from collections.abc import Iterable
from itertools import groupby
from typing import cast

from peerdrift.alerting.alerter import Alerter, Raised
from peerdrift.core.alerts import Alert
from peerdrift.core.feedback import Label, Silence
from peerdrift.core.findings import Finding, WindowReport
from peerdrift.core.windows import from_iso
from peerdrift.flows.context import Context
from peerdrift.flows.history_writer import HistoryWriter
from peerdrift.flows.job import Live, Logged, WarmUp
from peerdrift.flows.messages import Control, Judged, Outcome, Reached, ReadProgress, Scored, Volume
from peerdrift.flows.resequencer import Resequencer
from peerdrift.ordering.marks import Due, Look, Mark, Pause, Recalled, Withdraw
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.codec import decode, encode
from peerdrift.state.journal import Journal


class AlertStep:
    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._context, self._job = context, context.job
        state = decode(saved) if saved else {}
        self._log, self._journal = AlertLog(self._job.history), Journal(self._job.history)
        self._writer = HistoryWriter(context, self._log, state)
        self._silences: list[Silence] = []
        self._alerters = {
            population: Alerter(self._job.settings.windows, self._silences, own)
            for population, own in state.get("alerters", {}).items()
        }
        self._order: Resequencer[Outcome] = Resequencer()
        self._findings: deque[tuple[int, Finding]] = deque()  # of records that the stream has yet to pass
        self._reached: tuple[int, dict[str, int]] | None = None

    def handle(self, outcome: Outcome) -> None:
        for parts in self._order.add(outcome.sequence, outcome):
            match parts[0]:
                case Scored():
                    self._take_records(cast(list[Scored], parts))
                case Judged():
                    self._take_reports(cast(list[Judged], parts))
                case Control(_, contents):
                    for content in contents:
                        self._take(content)
        self._context.settled = self._order.next

    def save(self) -> bytes:
        alerters = {population: alerter.state() for population, alerter in self._alerters.items()}
        return encode(self._writer.state() | {"alerters": alerters})

    def close(self) -> None:
        for opened in (self._writer, self._log, self._journal):
            opened.close()

    def _take(self, content: ReadProgress | Reached | Volume | Mark) -> None:
        match content:
            case ReadProgress():
                self._reached = content.reached
                self._writer.take_progress(content)
            case Reached(ordinal):
                due = []
                while self._findings and self._findings[0][0] < ordinal:
                    due.append(self._findings.popleft()[1])
                self._consider(due, is_muted=isinstance(self._job.task, WarmUp))
            case Volume():
                self._writer.count(content)
            case _:
                self._follow(content.feedback if isinstance(content, Recalled) else content)

    def _follow(self, mark: Mark) -> None:
        match mark:
            case Look(_, time):
                self._release(time)
            case Pause():
                self._release(None)
            case Due(window):
                self._append(each for _, own in sorted(self._alerters.items()) for each in own.close(window))
                self._writer.close_window(window)
                self._alerters = {name: own for name, own in self._alerters.items() if not own.is_blank}
            case Withdraw(start):
                self._writer.withdraw(start)
            case Alert():
                self._consider([Finding(mark, {})], is_muted=False)
            case Label():
                self._alerter(mark.alert.population).labels.add(mark)
            case Silence():
                self._silences[:] = mark.added_to(self._silences)

    def _take_records(self, parts: list[Scored]) -> None:
        parts.sort(key=lambda part: part.population)
        for part in parts:
            self._writer.add_records(part)
        self._findings += sorted((pair for part in parts for pair in part.findings), key=lambda pair: pair[0])

    def _take_reports(self, parts: list[Judged]) -> None:
        parts.sort(key=lambda part: part.population)
        for population, shards in groupby(parts, lambda part: part.population):
            for report in map(WindowReport.merged, zip(*(shard.reports for shard in shards), strict=True)):
                self._consider(report.findings, is_muted=parts[0].is_muted)
                if report.verdict:
                    self._writer.add_verdict(population, self._alerter(population).complete(report))

    def _consider(self, findings: list[Finding], *, is_muted: bool) -> None:
        self._append(
            raised
            for finding in findings
            for raised in self._alerter(finding.alert.population).consider(finding, is_muted=is_muted)
        )

    def _release(self, time: int | None) -> None:
        self._append(raised for _, own in sorted(self._alerters.items()) for raised in own.release(time))

    def _alerter(self, population: str) -> Alerter:
        if population not in self._alerters:
            self._alerters[population] = Alerter(self._job.settings.windows, self._silences)
        return self._alerters[population]

    def _append(self, raised: Iterable[Raised]) -> None:
        covered = [each for each in raised if self._job.covers(from_iso(each.alert.window_start))]
        if not covered:
            return
        if isinstance(self._job.task, Live) and self._reached:
            self._journal.reach(*self._reached)
        added: Counter[str] = Counter()
        for (kind, is_muted), run in groupby(covered, lambda each: (each.alert.type, each.is_muted)):
            added[kind] += self._log.append([each.alert for each in run], notify=not is_muted)
        self._context.report(Logged(added))
