"""Chunks made from bare stamps, and a source that holds them."""

from collections import Counter

import numpy as np

from peerdrift.core.events import Events
from peerdrift.core.rejects import Reject
from peerdrift.core.texts import Texts
from peerdrift.core.windows import SECOND, Windows
from peerdrift.ordering.marks import Block, Close, Withdraw
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.sources.source import Chunk, Source
from peerdrift.state.codec import decode, encode
from peerdrift.state.journal import Decision

HOUR, YEAR = 3600, 365 * 86_400
NOW = 50 * YEAR  # the wall clock, in seconds


def chunk(name, seconds, first=0, ids=None):
    """None stands for a row that cannot be used. Each event's entity is its partition and row."""
    usable = np.array([second is not None for second in seconds], bool)
    rows = first + np.flatnonzero(usable)
    events = Events.unnamed(
        np.array([second * SECOND for second in seconds if second is not None], np.int64),
        rows,
        Texts.from_cells([[text] for text in ids]) if ids else Texts.blank(len(rows)),
        Texts.from_cells([["anyone" if ids else f"{name}{row}"] for row in rows]),
        (),
        np.zeros((len(rows), 1)),
    )
    rejects = [Reject(f"{name}{first + index}", "broken", "") for index in np.flatnonzero(~usable)]
    return Chunk(
        events, rejects, usable, np.zeros_like(usable), lambda index: (f"{name}{rows[index]}", "raw")
    )


def spelled(marks):
    """The stream without its batch boundaries and its rejects."""
    return [
        item
        for mark in marks
        if not isinstance(mark, Reject)
        for item in (mark.events.entities.firsts() if isinstance(mark, Block) else [mark])
    ]


def causes(marks):
    return {mark.position: mark.cause for mark in marks if isinstance(mark, Reject)}


def missed(marks):
    """The rows that were scored as records only."""
    return spelled(mark for mark in marks if isinstance(mark, Block) and mark.is_missed)


def verdicts(marks):
    """The rows that each window with a verdict had, by the second of its start."""
    rows, closed = 0, Counter()
    for mark in marks:
        if isinstance(mark, Block) and not mark.is_missed:
            rows += len(mark.events)
        elif isinstance(mark, Close):
            assert mark.window.start // SECOND not in closed, "a second verdict"
            closed[mark.window.start // SECOND], rows = rows, 0
        elif isinstance(mark, Withdraw):
            closed, rows = (
                Counter({start: n for start, n in closed.items() if start * SECOND < mark.start}),
                0,
            )
    return closed


def sequenced(partitions, size="1m", reads=(), batch_size=4096, make=chunk, scores_records=True, **given):
    """`reads` says which partition gives how many rows next; after each, the state is stored and restored."""

    def new():
        return Sequencer(Windows(size), "10s", batch_size, watch=True, scores_records=scores_records)

    sequencer, marks, done = new(), [], dict.fromkeys(partitions, 0)
    marks += sequencer.apply(Decision(wake=list(partitions), present=NOW * SECOND))
    for name, count in [*reads, *((name, 10**6) for name in partitions)]:
        if seconds := partitions[name][done[name] : done[name] + count]:
            marks += sequencer.push(name, make(name, seconds, done[name], **given))
            done[name] += len(seconds)
            state, sequencer = encode(sequencer.state()), new()
            sequencer.restore(decode(state))
    marks += [*sequencer.apply(Decision(rest=list(partitions))), *sequencer.finish()]
    assert sequencer.outcomes.total() == sum(map(len, partitions.values()))
    return marks


class Lists(Source):
    """A source over lists of stamps, which a test may extend."""

    def __init__(self, rows, follow=True, positions=None):
        self.rows, self.follow, self.is_down, self.is_old = rows, follow, False, False
        self.done = dict.fromkeys(rows, 0) | (positions or {})

    def partitions(self):
        return list(self.rows)

    def read(self, partition, limit, ahead=0):
        first, limit = self.done[partition], min(limit, ahead or limit)
        seconds = [] if self.is_down else self.rows[partition][first : first + limit]
        self.done[partition] += len(seconds)
        return chunk(partition, seconds, first) if seconds else None

    def caught_up(self, partition):
        return not self.is_down and self.done[partition] == len(self.rows[partition])

    def dormant(self, partition):
        return self.is_old

    def ended(self, partition):
        return not self.follow and self.caught_up(partition)

    def lag(self):
        return 0

    def positions(self):
        return dict(self.done)
