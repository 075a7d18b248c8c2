"""Running the dataflow in this process, as one of a job's workers."""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main

from peerdrift.flows.context import Context
from peerdrift.flows.dataflow import build
from peerdrift.flows.job import Place
from peerdrift.state.recovery import Recovery

UNSAVED_EPOCH = 60  # seconds; the end of an epoch drains the dataflow, for nothing if no snapshot is kept


def execute(context: Context, place: Place) -> None:
    job = context.job
    cli_main(
        build(context, leads=place.leads),
        process_id=place.number if place.addresses else None,
        addresses=list(place.addresses) or None,
        epoch_interval=timedelta(
            seconds=job.settings.state.snapshot_seconds if job.is_durable else UNSAVED_EPOCH
        ),
        recovery_config=_configure(job.recovery, place) if job.recovery else None,
    )
    context.afterwards.close()


def _configure(recovery: Recovery, place: Place) -> RecoveryConfig:
    folder = recovery.seen_by(place.leads)
    if place.leads and not recovery.partition.exists():
        with TemporaryDirectory(dir=folder) as name:  # a kill must not leave half a partition
            draft = Recovery(Path(name))
            init_db_dir(draft.folder, 1)
            draft.enlarge_pages()
            draft.partition.replace(recovery.partition)
    return RecoveryConfig(folder)
