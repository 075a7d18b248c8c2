"""The router splits the ordered stream by population, and tells each step what to do with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from peerdrift.core.arrays import Ints, State
from peerdrift.core.events import Events
from peerdrift.core.feedback import Label
from peerdrift.core.texts import factorise
from peerdrift.core.windows import LATEST, Window
from peerdrift.detectors.counters import Counters
from peerdrift.flows.job import Job, WarmUp
from peerdrift.flows.messages import Abandon, Discard, Emit, Judge, Reached, Records, Update, Volume
from peerdrift.flows.outbox import Outbox
from peerdrift.flows.sharding import Sharding
from peerdrift.ordering.marks import Block, Close, Due, Look, Mark, Pause, Withdraw

SEGMENT = 65_536  # rows of a window under one key of the buffer step: a snapshot rewrites only the newest

Populations = dict[str, tuple[Events, Ints]]  # the events of each, and their ordinals


@dataclass
class OpenWindow:
    """A window that has had no verdict yet."""

    window: Window
    records: int = 0
    buffered: dict[str, int] = field(default_factory=dict)  # rows, by population
    changed: dict[str, None] = field(default_factory=dict)  # the populations with rows since the last look
    is_muted: bool = True  # all its rows came in a warm-up

    def segments(self) -> Iterator[tuple[str, str]]:
        """Each population with each of its keys in the buffer step."""
        for name, rows in self.buffered.items():
            yield from ((name, self.key(name, row)) for row in range(0, rows, SEGMENT))

    def key(self, population: str, row: int) -> str:
        return f"{self.window.start}/{row // SEGMENT}/{population}"


class Router:
    def __init__(self, job: Job, outbox: Outbox, state: State | None) -> None:
        self._job, self._outbox = job, outbox
        self._open, self._closing = map(_restored, state["windows"] if state else (None, None))
        self._counters = Counters(job.settings.fields, state["counters"] if state else None)
        # Of the record step's keys. Without one, Bytewax gives that step to the less busy of two workers.
        self._prefix: str = state["prefix"] if state else ""
        self._scored: dict[str, None] = {}  # the populations that the record step has had
        self._started: set[str] = set()  # and the entity step

    def begin(self, sharding: Sharding) -> None:
        """Detectors store only what closed windows taught them, so they get the others' events again."""
        self._sharding = sharding
        for unjudged in filter(None, (self._closing, self._open)):
            for name, segment in unjudged.segments():
                for key in self._shards(name):
                    self._outbox.to_buffer(segment, self._outbox.next_turn(key, Update(unjudged.window, [])))
            if unjudged is self._closing:
                self._judge(unjudged.buffered, unjudged.window, unjudged.window.end)

    def route(self, marks: Iterable[Mark], settled: int) -> None:
        """Looks cut a window's blocks small, so the records up to its end or a label go in one batch."""
        stretch: list[Mark] = []
        for mark in marks:
            if isinstance(mark, Close | Label):
                self._route_stretch(stretch, settled)
                self._route_mark(mark)
                stretch = []
            else:
                stretch.append(mark)
        self._route_stretch(stretch, settled)

    def end(self) -> None:
        """After a scan's last row, the records of an unfinished warm-up are scored too."""
        self._send_records(dict.fromkeys(self._scored, ()), 0)
        self._outbox.to_alerts(Reached(LATEST))
        self._outbox.to_alerts(Pause())

    def state(self) -> State:
        windows = [window and asdict(window) for window in (self._open, self._closing)]
        return {"windows": windows, "counters": self._counters.state(), "prefix": self._prefix}

    def _route_stretch(self, marks: list[Mark], settled: int) -> None:
        blocks = {mark.first: self._populations(mark) for mark in marks if isinstance(mark, Block)}
        if blocks and self._job.scores_records:
            parts = defaultdict(list)
            for populations in blocks.values():
                for name, part in populations.items():
                    parts[name].append(part)
            self._send_records(parts, settled)
        for mark in marks:
            self._route_block(mark, blocks[mark.first]) if isinstance(mark, Block) else self._route_mark(mark)

    def _route_mark(self, mark: Mark) -> None:
        match mark:
            case Look(window, time) if self._open:
                changed, self._open.changed = self._open.changed, {}
                self._judge(changed, window, time)
                self._emit(changed, self._open)
            case Close(window) if self._open:
                self._closing, self._open = self._open, None
                self._judge(self._closing.buffered, window, window.end)
            case Due(window) if self._closing:
                closed, self._closing = self._closing, None
                self._emit(closed.buffered, closed)
                self._outbox.to_alerts(Volume(window, closed.records))
                self._discard(closed)
            case Withdraw() if self._open:
                abandoned, self._open = self._open, None
                for key in (key for name in abandoned.buffered for key in self._shards(name)):
                    self._outbox.to_entities(key, Abandon())
                self._discard(abandoned)
            case Label(alert) if alert.type.startswith("record.") and self._job.scores_records:
                self._outbox.to_records(self._prefix + alert.population, mark)
        self._outbox.to_alerts(mark)

    def _route_block(self, block: Block, populations: Populations) -> None:
        self._outbox.to_alerts(Reached(block.first + len(block.events)))
        if block.is_missed:
            return
        window = self._open = self._open or OpenWindow(block.window)
        window.records += len(block.events)
        window.is_muted = isinstance(self._job.task, WarmUp)
        self._outbox.to_alerts(Volume(block.window, window.records))
        for name, (events, _) in populations.items() if self._job.judges_entities else ():
            for key, own in zip(self._shards(name), self._sharding.split(events), strict=True):
                self._outbox.to_entities(key, Update(block.window, [own]))
            earlier, window.changed[name] = window.buffered.get(name, 0), None
            window.buffered[name] = earlier + len(events)
            if self._job.is_durable:
                self._outbox.to_buffer(window.key(name, earlier), events)

    def _populations(self, block: Block) -> Populations:
        fields = self._job.settings.fields
        events = self._counters.differences(block.events.about(fields))
        if not fields.partition_by:
            return {"": (events, block.first + np.arange(len(events)))}
        names, codes = factorise(events.texts(fields.partition_by).firsts().tolist())
        rows = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        return {name: (events[own], block.first + own) for name, own in zip(names, rows, strict=True)}

    def _send_records(self, parts: Mapping[str, Sequence[tuple[Events, Ints]]], settled: int) -> None:
        if parts:
            sequence = self._outbox.next_number(len(parts))
            for name, own in parts.items():
                self._scored[name] = None
                self._outbox.to_records(self._prefix + name, Records(sequence, name, settled, own))

    def _shards(self, population: str) -> list[str]:
        """Their keys. They are started when they are first needed."""
        if population not in self._started:
            self._started.add(population)
            for key, start in self._sharding.starts(population):
                self._outbox.to_entities(key, start)
        return self._sharding.keys(population)

    def _discard(self, window: OpenWindow) -> None:
        for _, key in window.segments() if self._job.recovery else ():
            self._outbox.to_buffer(key, Discard())

    def _judge(self, populations: Iterable[str], window: Window, time: int) -> None:
        for key in (key for name in populations for key in self._shards(name)):
            self._outbox.to_entities(key, Judge(window, time))

    def _emit(self, populations: Iterable[str], window: OpenWindow) -> None:
        if shards := [self._shards(name) for name in populations]:
            sequence = self._outbox.next_number(sum(map(len, shards)))
            for keys in shards:
                for key in keys:
                    self._outbox.to_entities(key, Emit(sequence, window.is_muted, keys))


def _restored(window: State | None) -> OpenWindow | None:
    return replace(OpenWindow(**window), window=Window(*window["window"])) if window else None
