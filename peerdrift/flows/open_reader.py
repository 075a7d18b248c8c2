"""Opening the input that a job's task calls for."""

from peerdrift.core.arrays import State
from peerdrift.flows.job import Job, Live, Replay, Scan, WarmUp
from peerdrift.flows.pool import Pool
from peerdrift.ordering.journalled_reader import JournalledReader, ReadMode
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.ordering.sorted_reader import SortedReader
from peerdrift.sources.source import Source
from peerdrift.state.journal import Journal


def open_reader(
    job: Job, sequencer: Sequencer, saved: State | None, pool: Pool
) -> JournalledReader | SortedReader:
    positions = saved["positions"] if saved else None
    match task := job.task:
        case WarmUp() | Scan(is_sorted=True):
            return SortedReader(task.spool.open(), sequencer, job.history, for_good=isinstance(task, Scan))
        case Scan():
            source, mode = task.spool.open(), ReadMode(for_good=True)
        case Live():
            assert job.settings.source
            source, mode = _open_live(job, pool, positions), ReadMode(follow=job.settings.source.follow)
        case Replay():
            source = _open_source(job, pool, positions or task.positions, task.since)
            with Journal(job.history) as journal:
                until = journal.complete_at(job.span)
            mode = ReadMode(for_good=task.close_last_window, replaying=True, until=until)
    reader = JournalledReader(source, sequencer, job.history, job.settings.window, mode)
    if saved:
        reader.restore(saved)
    return reader


def _open_live(job: Job, pool: Pool, positions: State | None) -> Source:
    """The journal counts rows from where the very first run began, so that place is kept."""
    with Journal(job.history) as journal:
        origin = journal.origin()
        source = _open_source(job, pool, positions or origin)
        if origin is None:
            journal.begin(source.positions())
    return source


def _open_source(job: Job, pool: Pool, positions: State | None, since: int | None = None) -> Source:
    from peerdrift.sources.decoder import Decoder
    from peerdrift.sources.live import open_source  # a scan has no use for Kafka's client

    settings = job.settings
    assert settings.source
    decoder, replaying = Decoder(settings.fields), isinstance(job.task, Replay)
    others = pool if pool.workers > 1 else None
    return open_source(
        settings.source, decoder, positions, settings.state.dir, replaying=replaying, since=since, pool=others
    )
