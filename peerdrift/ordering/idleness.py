"""When to stop waiting for a partition, and for rows that may never come. This is where wall time counts."""

import time

from peerdrift.core.windows import EARLIEST, SECOND, wall_clock
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.ordering.watermark import NEVER
from peerdrift.sources.source import Source
from peerdrift.state.journal import Decision

FLUSH_PAUSE = SECOND  # between two flushes, which keeps the journal short
FEW = 8  # rows that agree, and so are more than a slip
ABANDONED = 3600 * SECOND  # a partition that fell silent this long before the others is not waited for again


class Idleness:
    """A partition is awake while it holds back the watermark, and rests once it has been idle."""

    def __init__(self, source: Source, sequencer: Sequencer, idle: int) -> None:
        self._source, self._sequencer, self._idle = source, sequencer, idle
        self._heard: dict[str, int] = {}  # when each partition last gave a row
        self._quiet_since: dict[str, int] = {}
        self._fresh: set[str] = set()  # partitions that have given a row since they woke
        self._last_row = self._last_flush = _elapsed()

    @property
    def silent_for(self) -> int:
        return _elapsed() - self._last_row

    def hear(self, partition: str) -> None:
        self._heard[partition] = self._last_row = _elapsed()
        self._quiet_since.pop(partition, None)
        self._fresh.add(partition)

    def review(self) -> Decision | None:
        """What should change now."""
        if wake := self._to_wake():
            return Decision(wake=wake)
        if rest := sorted(filter(self._is_idle, self._sequencer.awake)):
            return Decision(rest=rest)
        if forget := self._to_forget():
            return Decision(forget=forget)
        if self._sequencer.awake or _elapsed() < self._last_flush + FLUSH_PAUSE:
            return None
        self._last_flush = _elapsed()
        return self._in_silence()

    def _to_wake(self) -> list[str]:
        source, awake = self._source, self._sequencer.awake
        resting = [name for name in source.partitions() if name not in awake and not source.ended(name)]
        for name in resting:
            self._heard.setdefault(name, _elapsed())
        wake = {name for name in resting if not source.caught_up(name)}
        if wake and not awake:  # the first to speak after a silence must not make the others late
            wake.update(name for name in resting if self._heard[name] > self._last_row - ABANDONED)
        for name in wake:
            self._quiet_since.pop(name, None)
        self._fresh -= wake
        return sorted(wake)

    def _to_forget(self) -> list[str]:
        """Or each file that was ever read would stay in every snapshot."""
        sequencer = self._sequencer
        gone = (
            sequencer.partitions.keys()
            - self._source.partitions()
            - sequencer.awake
            - sequencer.buffer.partitions
        )
        for name in gone:
            self._heard.pop(name, None)
            self._quiet_since.pop(name, None)
        self._fresh -= gone
        return sorted(gone)

    def _is_idle(self, name: str) -> bool:
        if self._source.ended(name):
            return True
        if not self._source.caught_up(name):
            self._quiet_since.pop(name, None)
            return False
        if self._source.superseded(name):
            return True
        # A backlog of old files does not wait for each.
        if name in self._fresh and self._source.dormant(name):
            return True
        return _elapsed() - self._quiet_since.setdefault(name, _elapsed()) >= self._idle

    def _in_silence(self) -> Decision | None:
        """Event time is taken to pass as wall time does, and the rows whose wait is over by that leave."""
        sequencer, now = self._sequencer, wall_clock()
        latest = _latest_stamp(sequencer, support=FEW)
        passed = latest + self.silent_for
        if latest <= now + sequencer.tolerances.jump:  # a stamp that is a little fast must not carry it on
            passed = min(passed, max(now, _fastest_clock(sequencer) + self.silent_for))
        until, look_at = passed - sequencer.tolerances.lateness, sequencer.assigner.look_at
        is_look_due = look_at is not None and until >= look_at
        return _flush(sequencer, until, drain=False) or (Decision(look=True) if is_look_due else None)


def flush_at_end(sequencer: Sequencer) -> Decision | None:
    """More may come in a later run, so a stamp that is not believed must not move the watermark."""
    until = _latest_stamp(sequencer, support=1) + sequencer.tolerances.lateness
    return _flush(sequencer, until, drain=sequencer.waiting > 0)


def _latest_stamp(sequencer: Sequencer, support: int) -> int:
    """No rows are coming that would confirm a jump, so it is believed if the wall clock allows it.

    A jump of over a day into the past also needs `support` rows.
    """
    now, (_, jump, far, *_) = wall_clock(), sequencer.tolerances
    watermarks = [partition.watermark for partition in sequencer.partitions.values()]
    latest = max([sequencer.watermark, *(watermark.frontier for watermark in watermarks)])
    doubted = sorted(stamp for watermark in watermarks for stamp in watermark.doubted().tolist())
    for place, stamp in enumerate(doubted):
        is_possible = stamp <= max(now, latest) + jump or latest > now + jump
        is_likely = stamp <= latest + far or abs(stamp - now) <= far or len(doubted) - place >= support
        if latest < EARLIEST or (is_possible and is_likely):
            latest = max(latest, stamp)
    return latest


def _flush(sequencer: Sequencer, until: int, *, drain: bool) -> Decision | None:
    newest = sequencer.buffer.newest_until(until)
    stamp = max(
        _fastest_clock(sequencer) - sequencer.tolerances.lateness, NEVER if newest is None else newest
    )
    has_effect = drain or newest is not None or stamp > sequencer.watermark or not sequencer.is_settled
    return Decision(flush=stamp, drain=drain) if has_effect else None


def _fastest_clock(sequencer: Sequencer) -> int:
    return max((partition.watermark.clock for partition in sequencer.partitions.values()), default=NEVER)


def _elapsed() -> int:
    return time.monotonic_ns() // 1000
