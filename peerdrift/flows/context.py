"""What the steps in one worker process share."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import Any, NoReturn, TypeVar

from peerdrift.errors import PeerdriftError
from peerdrift.flows.job import Job, Logged, Status
from peerdrift.flows.messages import Judgement
from peerdrift.flows.model_cache import ModelCache
from peerdrift.flows.pool import Pool
from peerdrift.state.store import open_store

LARGEST_STATE = 999_000_000  # bytes; Bytewax stores each in a row of SQLite, which holds a billion

Result = TypeVar("Result")


@dataclass
class Context:
    job: Job
    report: Callable[[Status | Logged], None]
    fail: Callable[[Exception], NoReturn]
    stopping: Event = field(default_factory=Event)
    settled: int = 0  # sequence numbers that the alert step is done with; it shares the read step's process
    afterwards: ExitStack = field(default_factory=ExitStack)  # runs once the last snapshot is stored
    stored_keys: Sequence[str] = ()  # of the state step, when the run began
    pool: Pool = field(default_factory=Pool)
    # From each shard on this worker, for the collect step.
    judgements: dict[str, deque[Future[Judgement]]] = field(default_factory=lambda: defaultdict(deque))

    def guard(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Bytewax would turn an exception into a Rust panic, and lose its cause between processes."""
        try:
            return work(*arguments)
        except Exception as error:
            self.fail(error)

    def save(self, make: Callable[[], bytes | None]) -> bytes | None:
        """Bytewax asks for snapshots even when it does not keep them."""
        state = self.guard(make) if self.job.is_durable else None
        if state and len(state) > LARGEST_STATE:
            self.fail(
                PeerdriftError(
                    f"a part of the state is past the {LARGEST_STATE:,} bytes that a snapshot can hold. "
                    "Lower [window] lateness, and run again; nothing is lost."
                )
            )
        return state

    @cached_property
    def models(self) -> ModelCache:
        job, url = self.job, self.job.settings.state.store
        store = open_store(
            url.get_secret_value() if url else None,
            job.store_name,
            job.store_folder,
            temporary=not job.is_durable,
        )
        models = ModelCache(store)
        self.afterwards.callback(models.close)
        return models
