"""The entity step runs one shard's entity detectors, on another thread so that records keep flowing."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import zip_longest
from typing import Any

from peerdrift.detectors.ensemble import Ensemble
from peerdrift.detectors.shards import WHOLE, Shard
from peerdrift.flows.context import Context
from peerdrift.flows.hub import HubClient
from peerdrift.flows.messages import Abandon, Begun, Emit, Judge, Judgement, Start, Turn, Update
from peerdrift.flows.resequencer import Resequencer, SequenceNumber
from peerdrift.state import shard_parts


@cache
def _thread(shard: int) -> ThreadPoolExecutor:
    """Shards wait for one another, so two on one worker cannot share a thread. Tenants can."""
    return ThreadPoolExecutor(1, f"shard-{shard}")


class EntityStep:
    """It stores nothing: the state step has what it has learned, and the buffer step its open window."""

    def __init__(self, context: Context, saved: None) -> None:
        self._context, self._emitted = context, 0
        self._order: Resequencer[Turn] = Resequencer()

    def handle(self, message: Turn) -> Iterator[tuple[str, Begun]]:
        for (turn,) in self._order.add(SequenceNumber(message.number), message):
            match turn.content:
                case Start() as start:
                    self._population, self._number = start.population, start.shard
                    self._later(self._start, start)
                case Update() as update:
                    self._later(self._update, update)
                case Judge() as judge:
                    self._context.judgements[turn.key].append(self._later(self._judge, judge))
                case Abandon():
                    self._later(self._abandon, None)
                case Emit(_, _, keys) as emit:
                    number, self._emitted = SequenceNumber(self._emitted, len(keys)), self._emitted + 1
                    yield from ((key, Begun(number, key, emit)) for key in keys)

    def save(self) -> None: ...

    def _later(self, work: Callable[[Any], Any], message: object) -> Future[Any]:
        return _thread(self._number).submit(self._context.guard, work, message)

    def _start(self, start: Start) -> None:
        shard, job = WHOLE, self._context.job
        if start.invitation:
            shard = Shard(start.shard, start.shards, HubClient(start.invitation, start.shards).gather)
        self._ensemble = Ensemble(
            job.settings, job.only, shard_parts.join(start.parts) if start.parts else None, shard
        )
        self._parts = len(start.parts)

    def _update(self, update: Update) -> None:
        for events in update.events:
            self._ensemble.update(events, update.window)

    def _abandon(self, _: None) -> None:
        self._ensemble = self._ensemble.without_window()

    def _judge(self, judge: Judge) -> Judgement:
        reports = self._ensemble.judge(judge.window, judge.time, self._population)
        is_stored = judge.time == judge.window.end and self._context.job.is_durable
        return Judgement(self._population, reports, self._learned() if is_stored else {})

    def _learned(self) -> dict[str, bytes | None]:
        """None drops a part that a larger state has left."""
        parts = shard_parts.cut(self._ensemble.state(), self._population, self._number)
        numbers, self._parts = range(max(len(parts), self._parts)), len(parts)
        return dict(
            zip_longest((shard_parts.key_of(self._population, self._number, n) for n in numbers), parts)
        )
