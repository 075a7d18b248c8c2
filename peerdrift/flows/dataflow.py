"""The one dataflow behind scan, run and replay.

read -+-> records -> score (any worker) -+-> alerts
      +-> entities (shards) -> collect --+
      +-> buffer --^ (after a restart)   +-> state
      +-> calls (any worker), which are answered by way of the last step
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Protocol

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from peerdrift.flows.alert_step import AlertStep
from peerdrift.flows.buffer_step import BufferStep
from peerdrift.flows.collect_step import CollectStep
from peerdrift.flows.context import Context
from peerdrift.flows.entity_step import EntityStep
from peerdrift.flows.outbox import Routed
from peerdrift.flows.pool import CallStep, Reply
from peerdrift.flows.read_step import ReadStep
from peerdrift.flows.record_step import RecordStep
from peerdrift.flows.score_step import ScoreStep
from peerdrift.flows.state_step import STEP_ID, StateStep

# Bytewax stores snapshots under these ids, and would forget the state of a step that was renamed.
STORED_AS = {"read": "feed", "records": "admit", "buffer": "tree", "state": STEP_ID, "alerts": "gather"}

Keyed = Stream[tuple[str, Any]]


def build(context: Context, *, leads: bool) -> Dataflow:
    """The worker that `leads` holds the first step and the last."""
    flow = Dataflow("peerdrift")
    read = op.input(STORED_AS["read"], flow, _Input("read", partial(_Reading, context), leads))

    def addressed(step: str, routed: Stream[Routed] = read) -> Keyed:
        name = f"{'read' if routed is read else 'collect'}_to_{step}"
        return op.flat_map_batch(name, routed, lambda items: [i[1:] for i in items if i.step == step])

    def stateful(step: str, kind: StepKind, first: Keyed, *others: Keyed) -> Stream[Any]:
        up = op.merge(f"for_{step}", first, *others) if others else first
        logic = partial(_Logic, context, kind)
        return op.key_rm(f"from_{step}", op.stateful_batch(STORED_AS.get(step, step), up, logic))

    unscored = op.redistribute("spread", stateful("records", RecordStep, addressed("records")))
    scorer = ScoreStep(context)
    scored = op.map("score", unscored, lambda message: context.guard(scorer.score, message))
    buffered = stateful("buffer", BufferStep, addressed("buffer"))
    judged = stateful(
        "collect", CollectStep, stateful("entities", EntityStep, addressed("entities"), buffered)
    )
    recalled = stateful("state", StateStep, addressed("state"), addressed("state", judged))
    called = stateful("calls", CallStep, addressed("calls"))
    results = op.key_on("keyed", op.merge("results", scored, recalled, called), lambda _: "")
    output = _Output("alerts", partial(_Alerting, context), leads)
    op.output(
        STORED_AS["alerts"],
        op.merge("all", results, addressed("alerts"), addressed("alerts", judged)),
        output,
    )
    return flow


class Step(Protocol):
    """The state of one key. A step that is falsy has none, and is dropped."""

    def handle(self, message: Any) -> Iterable[Any]: ...

    def save(self) -> bytes | None: ...


StepKind = Callable[[Context, Any], Step]


class _Logic(op.StatefulBatchLogic[Any, Any, bytes | None]):
    def __init__(self, context: Context, kind: StepKind, saved: bytes | None) -> None:
        self._context, self._step = context, context.guard(kind, context, saved)

    def on_batch(self, values: list[Any]) -> tuple[list[Any], bool]:
        results = (result for message in values for result in self._step.handle(message))
        return self._context.guard(list, results), not self._step

    def snapshot(self) -> bytes | None:
        return self._context.save(self._step.save)


class _End:
    """The input or the output. It has one partition, which only the leading worker has."""

    def __init__(self, step: str, partition: Callable[[bytes | None], Any], leads: bool) -> None:
        self._parts, self._partition = [STORED_AS[step]] if leads else [], partition

    def list_parts(self) -> list[str]:
        return self._parts

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> Any:
        return self._partition(resume_state)


class _Input(_End, FixedPartitionedSource[Routed, bytes | None]): ...


class _Output(_End, FixedPartitionedSink[Any, bytes | None]): ...


class _Reading(StatefulSourcePartition[Routed, bytes | None]):
    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._context, self._step = context, context.guard(ReadStep, context, saved)

    def next_batch(self) -> list[Routed]:
        if self._step.finished:
            raise StopIteration
        return self._context.guard(self._step.poll)

    def snapshot(self) -> bytes | None:
        return self._context.save(self._step.save)


class _Alerting(StatefulSinkPartition[Any, bytes | None]):
    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._context, self._step = context, context.guard(AlertStep, context, saved)
        context.afterwards.callback(self._step.close)

    def write_batch(self, values: list[Any]) -> None:
        for value in values:
            self._context.guard(
                self._context.pool.resolve if isinstance(value, Reply) else self._step.handle, value
            )

    def snapshot(self) -> bytes | None:
        return self._context.save(self._step.save)
