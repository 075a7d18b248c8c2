"""Past windows again. The live run's state is only read, and no sink is started."""

import logging
from dataclasses import dataclass
from pathlib import Path

from peerdrift.config.settings import Settings, load_settings
from peerdrift.core.windows import EARLIEST, LATEST, Window, from_iso, span_length, to_iso
from peerdrift.errors import UsageError
from peerdrift.flows.job import BATCH_SIZE, Job, Replay, Status
from peerdrift.flows.supervisor import Workers
from peerdrift.jobs.comparison import compare
from peerdrift.jobs.output import Output
from peerdrift.jobs.preflight import describe_source
from peerdrift.jobs.results import Summary
from peerdrift.jobs.scan import Progress
from peerdrift.jobs.state_folder import StateFolder
from peerdrift.state.history import History
from peerdrift.state.journal import Journal
from peerdrift.state.recovery import Recovery

WARM_WINDOWS = 20  # read before the range when there is no checkpoint; older habits have faded by then

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReplayRequest:
    config: Path
    start: str
    end: str
    out: Path
    other: Path | None = None
    scores: bool = False
    workers: int = 1
    batch_size: int = BATCH_SIZE


def replay(request: ReplayRequest, progress: Progress = lambda stage, share: None) -> Summary:
    settings = load_settings(request.config)
    other = load_settings(request.other) if request.other else None
    zone = settings.fields.timezone
    asked = Window(_stamp("--from", request.start, zone), _stamp("--to", request.end, zone))
    if asked.start >= asked.end:
        raise UsageError("--from must be earlier than --to.")
    asked = _after_warm_up(settings, asked)

    with Output(request.out) as output:
        job = _job(request, settings, asked, output.draft, output.scratch / "this")
        output.begin(job, mode="replay", source=describe_source(settings))
        _run(job, request.workers, "Replaying", progress)
        _check_coverage(job)
        if other and request.other:
            if other.source == settings.source:  # then the same checkpoints, journal and labels serve
                other = other.model_copy(update={"state": settings.state})
            rival = _job(request, other, asked, output.scratch / "other", output.scratch / "other")
            _run(rival, request.workers, "Comparing", progress)
            compare(job, rival, request.other.name)
        return output.finish(job)


def _after_warm_up(settings: Settings, asked: Window) -> Window:
    """The history that a run warmed up on did not come from its source, so a replay begins where it ends."""
    live = StateFolder(settings)
    if live.changes() or (until := live.warmed_until) < settings.windows.around(asked.start).start:
        return asked
    learned = f"the run learned the time up to {to_iso(until)} with --warm-from"
    if settings.windows.around(until).start >= asked.end:
        raise UsageError(f"{learned}. Scan that file, or replay a later range.")
    log.warning("%s, so only what came later is replayed", learned)
    return Window(min(until, asked.end - 1), asked.end)


def _job(request: ReplayRequest, settings: Settings, asked: Window, folder: Path, scratch: Path) -> Job:
    scratch.mkdir()
    span = Window(settings.windows.around(asked.start).start, settings.windows.around(asked.end - 1).end)
    recovery = Recovery(scratch / "recovery")
    task = _task(settings, span, folder / "history.db", recovery)
    own_store = settings.state.model_copy(update={"store": None})
    return Job(
        settings.model_copy(update={"state": own_store}),
        task,
        folder,
        "replay",
        scratch,
        recovery if recovery.partition.exists() else None,
        batch_size=request.batch_size,
        scores=scratch / "scores" if request.scores else None,
        span=span,
    )


def _task(settings: Settings, span: Window, history: Path, recovery: Recovery) -> Replay:
    """As the live run went, if it had these foundations. Otherwise from earlier events."""
    live = StateFolder(settings)
    lead = WARM_WINDOWS * span_length(settings.window.size) + span_length(settings.window.lateness)
    since = max(span.start - lead, EARLIEST)
    if (changes := live.changes()) or not live.has_begun:
        for change in changes:
            log.warning("%s, so these settings learn anew, without the run's labels and silences", change)
        return Replay(since=since, close_last_window=not live.has_begun)
    live.verify()
    checkpoint = live.checkpoints.restore_before(max(span.start, live.warmed_until + 1), recovery)
    if checkpoint is None and live.found.get("warm_up"):
        log.warning(
            "no checkpoint before the range holds what --warm-from taught, "
            "so alerts may differ from the live run's"
        )
    if (upgrade := live.upgraded_at) is not None and (checkpoint is None or checkpoint < upgrade):
        log.warning(
            "an earlier release judged the events up to %s, and no checkpoint lies between then and the "
            "range, so this release judges them anew and its alerts may differ from the live run's",
            to_iso(upgrade),
        )
    with Journal(history) as journal:
        journal.copy(live.history)  # after the checkpoint, so that it reaches at least as far
        if checkpoint is not None or journal.is_whole():
            return Replay(positions=journal.origin())
        journal.clear()
    log.warning(
        "no checkpoint before the range is retained, so the replay learns anew and its alerts may differ"
    )
    return Replay(since=since)


def _run(job: Job, count: int, stage: str, progress: Progress) -> None:
    first = None
    with Workers(count) as workers:
        for report in workers.run(job):
            if isinstance(report, Status) and report.clock is not None:
                first = first or report.clock
                progress(stage, (report.clock - first) / max(job.span.end - first, 1))


def _check_coverage(job: Job) -> None:
    with History(job.history) as history:
        first = history.first_window()
    start, end = map(to_iso, job.span)
    if first is None:
        raise UsageError(
            f"the source has no events from {start} to {end}. They may have expired; check the range."
        )
    if first > start:
        log.warning("the source has no events from %s to %s: there were none, or they are gone", start, first)


def _stamp(option: str, text: str, zone: str) -> int:
    try:
        return min(max(from_iso(text, zone), EARLIEST), LATEST)
    except ValueError:
        raise UsageError(
            f"{option}: {text!r} is not a time. Write 2026-03-01 or 2026-03-01T14:00Z."
        ) from None
