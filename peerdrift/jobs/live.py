"""The live pipeline: the workers, and around them the sinks, the dashboard and the checkpoints."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from peerdrift.config.settings import Settings
from peerdrift.errors import PeerdriftError
from peerdrift.flows.job import BATCH_SIZE, Job, Live, Logged, Status
from peerdrift.flows.supervisor import Workers
from peerdrift.jobs.cluster import Cluster
from peerdrift.jobs.housekeeping import Housekeeping
from peerdrift.jobs.locks import close_to_others
from peerdrift.jobs.preflight import check_store, describe_source, refuse_loops
from peerdrift.jobs.repair import mend, naming_the_cause
from peerdrift.jobs.state_folder import StateFolder
from peerdrift.jobs.warm_up import warm_up
from peerdrift.metrics import Metrics
from peerdrift.sinks.delivery import Delivery
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.live import refuse_misfit
from peerdrift.state import codec
from peerdrift.state.recovery import Recovery

LAST_DELIVERY_SECONDS = 2  # after a signal, which leaves 10 s for everything
STALLED_SECONDS = 60  # at the end of the input, how long a sink may deliver nothing before it is given up

log = logging.getLogger(__name__)


def run(
    settings: Settings,
    stopping: Event,
    *,
    workers: int = 1,
    warm_from: list[str] | None = None,
    batch_size: int = BATCH_SIZE,
) -> dict[str, int]:
    """Until the input ends or `stopping` is set. It gives the rows by outcome, since the very first run."""
    assert settings.source
    refuse_loops(settings)
    decoder = Decoder(settings.fields)  # it refuses a wrong expression
    with ExitStack() as stack:
        state = stack.enter_context(StateFolder(settings))
        stack.enter_context(naming_the_cause(state))
        state.verify()
        close_to_others(state.path)
        check_store(settings)
        if not state.has_begun:
            refuse_misfit(settings.source, decoder)
        state.drop_unfinished_warm_up()
        mend(state)
        state.secure_upgrade()
        job = Job(
            settings,
            Live(),
            state.path,
            state.store_name(),
            state.path,
            state.recovery,
            batch_size=batch_size,
        )
        state.set_facts(
            **job.facts(),
            mode="run",
            source=describe_source(settings),
            store_name=job.store_name,
            snapshot_format=codec.VERSION,
        )

        delivery = Delivery(settings.sinks, state.history, settings.web.link)
        lag_unit = "messages" if settings.source.type == "kafka" else "bytes"
        metrics = Metrics(lag_unit, delivery.backlog, state.sizes)
        if settings.web.listen:
            from peerdrift.web.server import Dashboard

            dashboard = Dashboard(
                state.path,
                settings.web,
                metrics=metrics.render,
                ready=lambda: metrics.is_flowing and not stopping.is_set(),
            )
            stack.enter_context(dashboard)
            log.info("the dashboard is at %s", settings.web.link)
        delivery.start()
        stack.callback(delivery.stop, LAST_DELIVERY_SECONDS)
        if warm_from:
            warm_up(job, state, warm_from, workers, stopping)
        log.info("%s %s", "resuming" if state.has_begun else "starting on", describe_source(settings))
        with Housekeeping(state, delivery, metrics):
            for report in _reports(job, 0, workers, stopping, state.lock):
                _take(report, metrics, delivery)
        state.apply_retention()  # a short run may have ended before the first round
        _drain(delivery, stopping)
        rows: dict[str, int] = state.facts().get("rows", {})
        return rows


def assist(settings: Settings, stopping: Event, *, host: int, workers: int) -> None:
    """Lend this machine's workers to host 0, which holds the source, the state and the sinks."""
    check_store(settings)
    with TemporaryDirectory(prefix="peerdrift-") as name:
        job = Job(settings, Live(), Path(name), settings.state.name, Path(name), Recovery(Path(name)))
        for _ in _reports(job, host, workers, stopping):
            pass


def _reports(
    job: Job, host: int, count: int, stopping: Event, lock: int | None = None
) -> Iterator[Status | Logged | None]:
    reads_stdin = job.settings.source is not None and job.settings.source.type == "stdin"
    with (
        Workers(count, lock=lock, reads_stdin=reads_stdin) as workers,
        Cluster(job.settings, host, count) as cluster,
    ):
        if stopping.is_set() or not cluster.assemble(stopping):
            return
        for report in workers.run(job, cluster.places):
            if cluster.is_stopping(stopping):
                workers.stop()
            yield report
        cluster.leave()


def _take(report: Status | Logged | None, metrics: Metrics, delivery: Delivery) -> None:
    if isinstance(report, Logged):
        delivery.wake()
        metrics.count_alerts(report.types)
    elif isinstance(report, Status):
        metrics.progress(report.rows, report.clock, report.lag, report.latencies)
    if delivery.failure:
        raise delivery.failure


def _drain(delivery: Delivery, stopping: Event) -> None:
    delivery.wake()
    backlog, moved_at = delivery.backlog(), time.monotonic()
    while any(backlog.values()) and not stopping.wait(0.05):
        if delivery.failure:
            raise delivery.failure
        if backlog != (backlog := delivery.backlog()):
            moved_at = time.monotonic()
        elif time.monotonic() > moved_at + STALLED_SECONDS:
            stalled = ", ".join(f"{count} for {name}" for name, count in backlog.items() if count)
            raise PeerdriftError(
                f"alerts are still undelivered: {stalled}. Run again once the receiver is up."
            )
