"""The entity branch: each shard grows its piece of the window's index tree, and a judge reclusters."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from peerdrift.alerts import Alert
from peerdrift.detectors.entities.drift import DriftDetector
from peerdrift.detectors.entities.tree import IndexTree
from peerdrift.events import Events, Ints, State
from peerdrift.flows.context import Context
from peerdrift.flows.messages import Branch, Collect, Discard, InOrder, Judged, Leaves, Lesson, Summons
from peerdrift.state.codec import decode, encode
from peerdrift.state.verdict_rows import VerdictRows
from peerdrift.windows import Window

MOST_LOOSE = 64  # batches that wait outside the tree; tiny ones cost more memory than their rows

Judgement = tuple[list[Alert], VerdictRows, bytes | None]  # the last is the state after it

_background = ThreadPoolExecutor(1, "judge")


class GrowingTree:
    """An index tree that takes batches of any size cheaply."""

    def __init__(self, state: State | None = None) -> None:
        self._trees = [IndexTree.from_state(state)] if state else []
        self._loose: list[tuple[Events, Ints]] = []

    def __bool__(self) -> bool:
        return bool(self._trees or self._loose)

    def add(self, events: Events, records: Ints) -> None:
        self._loose.append((events, records))
        if len(self._loose) == MOST_LOOSE:
            self._attach()

    def whole(self) -> IndexTree | None:
        self._attach()
        if len(self._trees) > 1:
            self._trees = [IndexTree.merge(self._trees)]
        return self._trees[0] if self._trees else None

    def state(self) -> State | None:
        tree = self.whole()
        return tree.state() if tree else None

    def _attach(self) -> None:
        if self._loose:
            events, records = zip(*self._loose, strict=True)
            self._trees.append(IndexTree.from_events(Events.concat(events), np.concatenate(records)))
            self._loose = []


class Tree:
    """One piece of one window's tree. It is kept until the verdict is out, in case of a crash before."""

    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._tree = GrowingTree(decode(saved) if saved else None)

    def __bool__(self) -> bool:
        return bool(self._tree)

    def handle(self, message: Leaves | Collect | Discard) -> Iterator[tuple[str, Branch]]:
        match message:
            case Leaves():
                self._tree.add(message.events, message.records)
            case Collect():
                branch = Branch(message.turn, message.population, message.window, self._tree.whole())
                yield message.population, branch
            case Discard():
                self._tree = GrowingTree()

    def save(self) -> bytes | None:
        state = self._tree.state()
        return encode(state) if state else None


class Judge:
    """One population's drift detector. It works on another thread, so that records keep flowing."""

    def __init__(self, context: Context, saved: bytes | None) -> None:
        settings = context.job.settings.fields, context.job.settings.entities
        self._detector = (
            DriftDetector.from_state(*settings, decode(saved)) if saved else DriftDetector(*settings)
        )
        self._is_durable = context.job.is_durable
        self._saved = saved  # as of the last verdict that went out
        self._order: InOrder[Branch | Summons | Lesson] = InOrder()
        self._judging: Future[Judgement] | None = None

    def handle(self, message: Branch | Summons | Lesson) -> Iterator[Judged]:
        for due in self._order.add(message.turn, message):
            match first := due[0]:
                case Branch():
                    trees = [branch.tree for branch in due if isinstance(branch, Branch) and branch.tree]
                    self._judging = _background.submit(self._judge, trees, first.population, first.window)
                case Summons():
                    assert self._judging
                    alerts, rows, self._saved = self._judging.result()
                    self._judging = None
                    yield Judged(first.ticket, first.population, alerts, rows, first.notify)
                case Lesson():
                    self._detector.teach(first.label.alert, first.label.is_true)
                    self._saved = self._encoded()

    def save(self) -> bytes | None:
        return self._saved

    def _judge(self, trees: list[IndexTree], population: str, window: Window) -> Judgement:
        verdict = self._detector.judge(IndexTree.merge(trees), window)
        alerts = [alert.within(population) for alert in verdict.alerts]
        return alerts, VerdictRows.of(population, verdict), self._encoded()

    def _encoded(self) -> bytes | None:
        return encode(self._detector.state()) if self._is_durable else None
