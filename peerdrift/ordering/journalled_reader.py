"""Feeding the sequencer from a source: by the journal as far as that goes, and then by new decisions."""

import sys
import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from peerdrift.config.runtime import WindowSettings
from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import State
from peerdrift.core.windows import EARLIEST, LATEST, SECOND, span_length, wall_clock
from peerdrift.ordering.catch_up import CatchUp
from peerdrift.ordering.health import silence_alert
from peerdrift.ordering.idleness import Idleness, flush_at_end
from peerdrift.ordering.marks import Block, Mark, Recalled
from peerdrift.ordering.rewind import RewindPolicy
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.ordering.watermark import RECENT, window_edges
from peerdrift.sources.source import Chunk, Source
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.journal import Decision, Journal
from peerdrift.state.recovery import RECENT_SNAPSHOTS

REVIEW_SECONDS = 0.1  # between looks at every partition and at the feedback
FIRST_ROWS = RECENT // 2 + 8  # these set a watermark; a batch from each of many files would fill the memory
CROWDED = 200_000  # waiting rows, past which only the partition whose turn it is gets read
STALE = 30 * SECOND  # the journalled wall clock is renewed at this age


@dataclass(frozen=True)
class ReadMode:
    follow: bool = False  # wait for more at the end of the input
    for_good: bool = False  # nothing comes after that end, so the last window is closed
    replaying: bool = False  # take up no new feedback, and insist on the journalled rows
    until: int = LATEST  # stop once the watermark is here


class JournalledReader:
    def __init__(
        self, source: Source, sequencer: Sequencer, history: Path, settings: WindowSettings, mode: ReadMode
    ) -> None:
        self.source, self.finished = source, False
        self._sequencer, self._settings, self._mode = sequencer, settings, mode
        self._journal, self._feedback = Journal(history), FeedbackLog(history)
        self._idleness = Idleness(source, sequencer, span_length(settings.idle))
        self._rewinds = RewindPolicy(source, sequencer)
        self._catch_up = CatchUp(source, sequencer, insists=mode.replaying)
        self._decided = 0  # decisions that have taken effect
        self._moved: set[str] = set()  # partitions read since the last of them
        self._taken_up = 0  # the number of the last label or silence that has taken effect
        self._recalled: list[Recalled] = []  # no snapshot holds the feedback, so a restart tells it again
        self._told_of_silence = False
        self._snapshots: deque[tuple[int, State]] = deque(maxlen=RECENT_SNAPSHOTS)  # decisions and positions
        self._straggling: set[tuple[int, int]] = set()  # what the journal was last told of stragglers
        self._journal.seal()
        self._last_rewind = self._journal.last_rewind(mode.until) if mode.replaying else -1
        self._journalled = self._journal.get(0)
        self._next_review = 0.0

    def poll(self, limit: int) -> Iterator[Mark]:
        """What about `limit` further rows give. It does not wait."""
        recalled, self._recalled = self._recalled, []
        yield from recalled
        for mark in self._advance(limit):
            if isinstance(mark, Block) and mark.is_missed:
                self._note_stragglers(mark)
            yield mark

    def reached(self) -> tuple[int, dict[str, int]]:
        """The number of the next decision, and where it would take effect."""
        return self._decided, {name: self._sequencer.partitions[name].rows for name in sorted(self._moved)}

    def state(self) -> State:
        self._snapshots.append((self._decided, positions := self.source.positions()))
        if len(self._snapshots) == RECENT_SNAPSHOTS:
            self._journal.secure(*self._snapshots[0])
        if origin := self._journal.origin():
            self.source.forget_before(origin)
        counts = [self._decided, self._taken_up, self._told_of_silence]
        return {"positions": positions, "counts": counts, "moved": sorted(self._moved)}

    def restore(self, state: State) -> None:
        self._decided, self._taken_up, self._told_of_silence = state["counts"]
        self._moved = set(state["moved"])
        self._journal.secure(self._decided, state["positions"])
        earlier = (given.feedback for given in self._feedback.after(0) if given.number <= self._taken_up)
        self._recalled = list(map(Recalled, earlier))
        self._journalled = self._journal.get(self._decided)

    def _advance(self, limit: int) -> Iterator[Mark]:
        if self._sequencer.watermark >= self._mode.until and self._decided > self._last_rewind:
            yield from self._finish()
        elif self._journalled:
            yield from self._repeat(self._journalled, limit)
        else:
            yield from self._review()
            rows = 0
            while 2 * rows < limit and (more := (yield from self._read_slowest(limit))):
                rows += more

    def _repeat(self, decision: Decision, limit: int) -> Iterator[Mark]:
        if not (lacking := self._catch_up.lacking(decision)):
            yield from self._apply(decision)
            self._journalled = self._journal.get(self._decided)
        elif read := self._catch_up.read(lacking, limit):
            yield from self._push(*read)

    def _read_slowest(self, limit: int) -> Generator[Mark, None, int]:
        """Only the partitions that are furthest behind can move the watermark, so the others stay unread."""
        sequencer = self._sequencer
        turns = sorted(map(sequencer.progress, sequencer.awake))
        for turn, (stamp, name) in enumerate(turns):
            if stamp > turns[0][0] or (turn == 1 and sequencer.waiting > CROWDED):
                break
            is_new = sequencer.partitions[name].watermark.frontier < EARLIEST
            sizes = (min(limit, FIRST_ROWS), 0) if is_new else (limit, sys.maxsize)
            if chunk := self.source.read(name, *sizes):
                if wall_clock() > sequencer.present + STALE:
                    yield from self._decide(Decision(present=wall_clock()))
                for rewind, piece in self._rewinds.review(name, chunk):
                    yield from self._decide(rewind)
                    yield from self._push(name, piece)
                return len(chunk)
            if self.source.ended(name) or (name in self._moved and self.source.dormant(name)):
                self._next_review = min(self._next_review, time.monotonic() + REVIEW_SECONDS / 20)
        return 0

    def _note_stragglers(self, block: Block) -> None:
        """A replay of their windows has to read on to here."""
        starts = set(window_edges(self._sequencer.windows, block.events.time)[:, 0].tolist())
        until, is_live = block.window.end, not (self._mode.replaying or self._mode.for_good)
        if is_live and (new := {(start, until) for start in starts} - self._straggling):
            self._journal.note_stragglers(starts, until)
            self._straggling = new | {pair for pair in self._straggling if pair[1] == until}

    def _push(self, name: str, chunk: Chunk) -> Iterator[Mark]:
        self._moved.add(name)
        self._idleness.hear(name)
        self._told_of_silence = False
        return self._sequencer.push(name, chunk)

    def _review(self) -> Iterator[Mark]:
        if time.monotonic() < self._next_review:
            return
        self._next_review = time.monotonic() + REVIEW_SECONDS
        sequencer, mode = self._sequencer, self._mode
        if not mode.replaying:
            for given in self._feedback.after(self._taken_up):
                yield from self._decide(Decision(feedback=given.number))
        if not (mode.follow or sequencer.awake) and all(map(self.source.ended, self.source.partitions())):
            yield from self._decide(None if mode.for_good else flush_at_end(sequencer))
            yield from self._finish()
            return
        yield from self._decide(self._idleness.review())
        is_silent = self._idleness.silent_for >= span_length(self._settings.silence)
        if mode.follow and is_silent and not self._told_of_silence:
            alert = silence_alert(self._settings.silence, wall_clock(), sequencer.clock, sequencer.windows)
            yield from self._decide(Decision(alert=alert.to_json().decode()))

    def _finish(self) -> Iterator[Mark]:
        self.finished = True
        return self._sequencer.finish() if self._mode.for_good else self._sequencer.assigner.pause()

    def _decide(self, decision: Decision | None) -> Iterator[Mark]:
        if decision:
            number, counts = self.reached()
            decision = replace(decision, counts=counts)
            self._journal.write(number, decision)
            yield from self._apply(decision)

    def _apply(self, decision: Decision) -> Iterator[Mark]:
        self._decided += 1
        # A snapshot may lie past the decision that sealed the journal, and the rows between must still count.
        partitions = self._sequencer.partitions
        self._moved = {name for name in self._moved if partitions[name].rows != decision.counts.get(name)}
        yield from self._sequencer.apply(decision)
        if decision.feedback:
            yield from self._sequencer.assigner.settle()  # no label may come while a window is judged
            self._taken_up = decision.feedback
            yield self._feedback.get(decision.feedback)
        if decision.alert:
            self._told_of_silence = True
            yield Alert.from_json(decision.alert)
