"""Learning from history before the first live run, so that its first window is already judged."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path
from threading import Event

from peerdrift.flows.job import Job, WarmUp
from peerdrift.flows.supervisor import Workers
from peerdrift.jobs.state_folder import StateFolder
from peerdrift.sources.inference.choices import choose
from peerdrift.sources.inference.draft import ROLES
from peerdrift.sources.inputs import Inputs
from peerdrift.sources.spool import Spool, spool

log = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


def warm_up(job: Job, state: StateFolder, files: list[str], count: int, stopping: Event) -> None:
    """A state that has already begun is left as it is, so a service may keep the option."""
    if state.has_begun:
        log.info("%s has already begun, so --warm-from is not needed", state.path)
        return
    scratch = state.path / "warm-up"
    try:
        with Workers(count, lock=state.lock) as workers:
            scratch.mkdir(0o700, exist_ok=True)
            rows = _read(job, files, scratch, stopping)
            log.info("learning from %d rows of history", rows.rows)
            state.set_facts(warm_up="begun")
            for _ in workers.run(replace(job, task=WarmUp(rows))):
                _stop_if(stopping)
        state.take_checkpoint()
        state.set_facts(warm_up="done", warmed_until=state.facts().get("clock"))
    except _Stopped:
        log.info("the warm-up was stopped; the next run starts it again")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _read(job: Job, files: list[str], scratch: Path, stopping: Event) -> Spool:
    inputs, fields = Inputs(files, scratch), job.settings.fields
    given = fields.model_dump(include={*ROLES, "counters", *fields.model_fields_set})
    return spool(
        inputs,
        choose(inputs, given).fields,
        scratch,
        sort=True,
        progress=lambda _: _stop_if(stopping),
    )


def _stop_if(stopping: Event) -> None:
    if stopping.is_set():
        raise _Stopped
