"""Running the dataflow in this process, as one of a job's workers."""

import time
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from signal import SIG_IGN, SIGUSR1, signal
from tempfile import TemporaryDirectory
from threading import Timer

from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main

from peerdrift.flows.context import Context
from peerdrift.flows.dataflow import build
from peerdrift.flows.job import Place
from peerdrift.flows.state_step import STEP_ID
from peerdrift.state.recovery import Recovery

UNSAVED_EPOCH = 60  # seconds; the end of an epoch drains the dataflow, for nothing if no snapshot is kept
NAP_SECONDS, AWAKE_SECONDS = 0.05, 0.002  # the end of the dataflow is noticed between two naps


def execute(context: Context, place: Place) -> None:
    job, flow = context.job, build(context, leads=place.leads)
    recovery = _configure(job.recovery, place) if job.recovery else None
    if job.recovery and place.leads:  # not later: closing the file would drop Bytewax's locks on it too
        context.stored_keys = job.recovery.snapshots.keys(STEP_ID)
    context.pool.workers = len(place.addresses) or 1
    epoch = job.settings.state.snapshot_seconds if job.is_durable else UNSAVED_EPOCH
    with _main_thread_asleep() if place.addresses else nullcontext():
        cli_main(
            flow,
            process_id=place.number if place.addresses else None,
            addresses=list(place.addresses) or None,
            epoch_interval=timedelta(seconds=epoch),
            recovery_config=recovery,
        )
    context.afterwards.close()


@contextmanager
def _main_thread_asleep() -> Iterator[None]:
    """With several workers, Bytewax runs the dataflow on another thread.

    This one then takes the interpreter from it every millisecond, only to run signal handlers, which slows
    the dataflow. So it is given a handler that sleeps.
    """

    def nap(*_: object) -> None:
        time.sleep(NAP_SECONDS)
        Timer(AWAKE_SECONDS, interrupt_main, [SIGUSR1]).start()

    signal(SIGUSR1, nap)
    Timer(NAP_SECONDS, interrupt_main, [SIGUSR1]).start()
    try:
        yield
    finally:
        signal(SIGUSR1, SIG_IGN)


def _configure(recovery: Recovery, place: Place) -> RecoveryConfig:
    folder = recovery.seen_by(place.leads)
    if place.leads and not recovery.partition.exists():
        with TemporaryDirectory(dir=folder) as name:  # a kill must not leave half a partition
            draft = Recovery(Path(name))
            init_db_dir(draft.folder, 1)
            draft.partition.replace(recovery.partition)
    if place.leads:
        recovery.tune()
    return RecoveryConfig(folder)
