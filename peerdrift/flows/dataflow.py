"""The one dataflow behind scan, run and replay.

feed -+-> admit -+-> score (any worker) -+-> report -+-> gather
      |          +-----------------------+           |
      +-> tree (sharded by entity) -> join -> judge -+
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Protocol

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from peerdrift.flows.context import Context
from peerdrift.flows.feed import Feed
from peerdrift.flows.gather import Gather
from peerdrift.flows.judge import Judge
from peerdrift.flows.messages import Unscored
from peerdrift.flows.records import Admit, Report, score
from peerdrift.flows.router import Routed
from peerdrift.flows.trees import Join, Tree


def build(context: Context, *, leads: bool) -> Dataflow:
    """The worker that `leads` holds the feed and the gather. Snapshots are stored under these step ids."""
    flow = Dataflow("peerdrift")
    routed = op.input("feed", flow, _Input(context, leads))

    def addressed(step: str) -> Stream[tuple[str, Any]]:
        return op.flat_map_batch(f"to_{step}", routed, lambda items: [i[1:] for i in items if i.step == step])

    def stateful(step: str, up: Stream[tuple[str, Any]], kind: StepKind) -> Stream[tuple[str, Any]]:
        return op.stateful_batch(step, up, partial(_Logic, context, kind))

    admitted = op.key_rm("admitted", stateful("admit", addressed("admit"), Admit))
    parted = op.branch("to_score", admitted, lambda message: isinstance(message, Unscored))
    spread = op.redistribute("spread", parted.trues)
    scored = op.map("score", spread, lambda message: context.guard(score, context, message))
    findings = stateful("report", op.merge("scored", parted.falses, scored), Report)
    branches = op.key_rm("branches", stateful("tree", addressed("tree"), Tree))
    cases = op.key_rm("cases", stateful("join", op.merge("closing", branches, addressed("join")), Join))
    verdicts = stateful("judge", op.merge("judging", cases, addressed("judge")), Judge)
    op.output(
        "gather", op.merge("outcomes", findings, verdicts, addressed("gather")), _Output(context, leads)
    )
    return flow


class Step(Protocol):
    """The state of one key. A step that is falsy has none, and is dropped."""

    def handle(self, message: Any) -> Iterable[Any]: ...

    def save(self) -> bytes | None: ...


StepKind = Callable[[Context, bytes | None], Step]


class _Logic(op.StatefulBatchLogic[Any, Any, bytes | None]):
    def __init__(self, context: Context, kind: StepKind, saved: bytes | None) -> None:
        self._context, self._step = context, context.guard(kind, context, saved)

    def on_batch(self, values: list[Any]) -> tuple[list[Any], bool]:
        results = (result for message in values for result in self._step.handle(message))
        return self._context.guard(list, results), not self._step

    def snapshot(self) -> bytes | None:
        return self._context.save(self._step.save)


class _Input(FixedPartitionedSource[Routed, bytes | None]):
    def __init__(self, context: Context, leads: bool) -> None:
        self._context, self._leads = context, leads

    def list_parts(self) -> list[str]:
        return ["feed"] if self._leads else []

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_Feed":
        return _Feed(self._context, resume_state)


class _Feed(StatefulSourcePartition[Routed, bytes | None]):
    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._context, self._feed = context, context.guard(Feed, context, saved)

    def next_batch(self) -> list[Routed]:
        if self._feed.finished:
            raise StopIteration
        return self._context.guard(self._feed.poll)

    def snapshot(self) -> bytes | None:
        return self._context.save(self._feed.save)


class _Output(FixedPartitionedSink[Any, bytes | None]):
    def __init__(self, context: Context, leads: bool) -> None:
        self._context, self._leads = context, leads

    def list_parts(self) -> list[str]:
        return ["gather"] if self._leads else []

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_Gather":
        return _Gather(self._context, resume_state)


class _Gather(StatefulSinkPartition[Any, bytes | None]):
    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._context, self._gather = context, context.guard(Gather, context, saved)
        context.afterwards.callback(self._gather.close)

    def write_batch(self, values: list[Any]) -> None:
        for outcome in values:
            self._context.guard(self._gather.handle, outcome)

    def snapshot(self) -> bytes | None:
        return self._context.save(self._gather.save)
