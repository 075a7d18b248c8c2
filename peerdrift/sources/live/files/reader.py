"""The file source: one partition for each file, whatever becomes of its name."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from peerdrift.config.fields import Fields
from peerdrift.config.source import FileSource
from peerdrift.core.arrays import State
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.live.files.disk_file import Quiet
from peerdrift.sources.live.files.ledger import UNKNOWN, FilePosition, Ledger
from peerdrift.sources.live.files.listing import Listing
from peerdrift.sources.live.files.matcher import FileMatcher
from peerdrift.sources.live.files.tailed_file import TailedFile
from peerdrift.sources.live.files.tails import Tails
from peerdrift.sources.live.recoding import once_recoded
from peerdrift.sources.live.rows import RawRows, RowSource

log = logging.getLogger(__name__)

LISTING_SECONDS = 0.05  # a new file is noticed this soon,
LISTING_SHARE = 0.01  # unless listing would then take more than this share of a core
ROTATION_SECONDS = 3.0  # missing bytes may turn up in a copy for this long
RETIREMENT_SECONDS = 3600.0  # a file that has been gone for this long is no longer a partition
MOST_POSITIONS = 64  # in a snapshot; beyond this, those of finished files move to the ledger


class FileReader(RowSource):
    def __init__(
        self,
        settings: FileSource,
        fields: Fields,
        positions: State | None,
        state_dir: Path | None,
        replaying: bool,
    ) -> None:
        self._settings, self._follow, self._replaying = settings, settings.follow, replaying
        self._listing = Listing(settings.path, state_dir)
        self._ledger = Ledger(state_dir, writable=not replaying)
        self._tails = Tails(settings, once_recoded(settings.with_format(fields)), self._ledger)
        self._matcher = FileMatcher(settings, self._listing, self._ledger, self._tails)
        self._next_listing = 0.0
        reached = positions["marks"] if positions else {}
        for entry, position in self._ledger.load(positions["ledger"] if positions else 0):
            self._tails.add(
                entry, FilePosition.from_list(reached[entry.name]) if entry.name in reached else position
            )
        try:
            self._start()
        except PeerdriftError:
            self._matcher.close()
            raise

    def partitions(self) -> Sequence[str]:
        self._list_when_due()
        return list(self._tails.by_name)

    def read(self, partition: str, limit: int) -> RawRows | None:
        tail = self._tails.by_name.get(partition)
        if tail is None or tail.ended:
            return None
        self._list_when_due()
        if tail.growing:
            tail.poll()
        if tail.short:
            self._wait_for_missing_bytes(tail)
        try:
            return tail.read(limit) if tail.awake else None
        except OSError as error:
            raise PeerdriftError(
                f"Cannot follow {tail.entry.path}: {error}. Fix that, then run again."
            ) from None

    def caught_up(self, partition: str) -> bool:
        tail = self._tails.by_name.get(partition)
        if tail is None or tail.ended:
            return True
        if tail.growing:
            tail.poll()
        return not (tail.awake or tail.short)

    def dormant(self, partition: str) -> bool:
        tail = self._tails.by_name.get(partition)
        return tail is None or all(file.look.quiet == Quiet.SETTLED for file in tail.copies)

    def superseded(self, partition: str) -> bool:
        """Whether a new file has begun in its place, and its last rows have had time to arrive."""
        tail = self._tails.by_name.get(partition)
        return tail is None or (
            self._tails.has_successor(tail) and all(file.look.quiet >= Quiet.PAUSED for file in tail.copies)
        )

    def ended(self, partition: str) -> bool:
        tail = self._tails.by_name.get(partition)
        if tail and not (self._follow or tail.ended):
            tail.ended = tail.finished
        return tail is None or tail.ended

    def positions(self, unused: Mapping[str, FilePosition]) -> State:
        moved = [tail for tail in self._tails.by_name.values() if tail.position != tail.entry.position]
        if len(moved) > MOST_POSITIONS:
            for tail in moved:
                if not (tail.offset and (tail.unread or tail.growing)):
                    self._ledger.note_position(tail.entry, tail.position)
        self._ledger.flush()
        unnoted = {tail.entry.name: tail.position for tail in moved if tail.position != tail.entry.position}
        reached = {name: list(position) for name, position in (unnoted | dict(unused)).items()}
        return {"type": "file", "ledger": self._ledger.records, "marks": reached}

    def forget_before(self, positions: State) -> None:
        self._ledger.compact(positions["ledger"], positions["marks"])

    def lag(self) -> int:
        return sum(tail.unread for tail in self._tails.by_name.values())

    def close(self) -> None:
        self._matcher.close()

    def _start(self) -> None:
        self._matcher.identify(self._matcher.look_around())
        if missing := [tail for tail in self._tails.by_name.values() if not tail.copies]:
            self._matcher.search(missing)
        if not self._matcher.has_files:
            nothing = f"No file matches {self._listing.shown}"
            if not self._listing.root.is_dir():
                raise UsageError(f"{nothing}: {self._listing.root} is not a folder. Check source.path.")
            if not self._follow and not self._tails.by_name:
                raise UsageError(f"{nothing}. Check source.path.")
            if self._follow:
                log.warning("%s yet. Waiting for one.", nothing)
        for tail in missing:
            if not tail.copies and tail.short:
                self._report_loss(tail)
            elif not tail.copies and not self._replaying:
                log.info("%s is gone. All that was seen of it had been read.", tail.entry.path)

    def _list_when_due(self) -> None:
        if (now := time.monotonic()) < self._next_listing:
            return
        began = time.thread_time()
        orphans = self._matcher.look_around()
        self._next_listing = now + max(LISTING_SECONDS, (time.thread_time() - began) / LISTING_SHARE)
        self._matcher.identify(orphans)
        for tail in [tail for tail in self._tails.by_name.values() if not tail.copies]:
            gone_for_good = not self._follow or now - tail.changed_at >= RETIREMENT_SECONDS
            if gone_for_good and tail.finished and not self._replaying:
                self._tails.retire(tail)

    def _wait_for_missing_bytes(self, tail: TailedFile) -> None:
        if time.monotonic() - tail.changed_at >= ROTATION_SECONDS:
            self._matcher.identify([*self._matcher.look_around(), tail])
            if tail.short:
                self._report_loss(tail)

    def _report_loss(self, tail: TailedFile) -> None:
        end = "its end" if tail.length == UNKNOWN or tail.length <= tail.offset else f"{tail.length:,}"
        cause = f"{tail.damaged} is damaged or cut short" if tail.damaged else "no copy nearby holds them"
        loss = f"Bytes {tail.offset:,} to {end} of {self._listing.root / tail.entry.path} are gone: {cause}."
        half_a_line = tail.length == tail.torn_end  # what truncating a buffered log leaves behind
        if self._settings.if_gone == "stop" and not half_a_line:
            failure = UsageError if self._replaying else PeerdriftError
            raise failure(
                f'{loss} Put the file back, or set if_gone = "skip" in [source] to go on without them.'
            )
        log.warning("%s Going on without them.", loss)
        tail.write_off()
