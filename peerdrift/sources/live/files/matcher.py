"""Which file on disk is a copy of which tailed file."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from peerdrift.config.source import FileSource
from peerdrift.errors import UsageError
from peerdrift.sources.live.files import identity
from peerdrift.sources.live.files.disk_file import DiskFile, Handles, Inode, Quiet, inode_of
from peerdrift.sources.live.files.identity import Head, key_length
from peerdrift.sources.live.files.ledger import UNKNOWN, Ledger
from peerdrift.sources.live.files.listing import Listed, Listing
from peerdrift.sources.live.files.tailed_file import TailedFile, ends_a_row
from peerdrift.sources.live.files.tails import Tails

log = logging.getLogger(__name__)


class FileMatcher:
    def __init__(self, settings: FileSource, listing: Listing, ledger: Ledger, tails: Tails) -> None:
        self._settings, self._listing, self._ledger, self._tails = settings, listing, ledger, tails
        self._files: dict[Inode, DiskFile] = {}
        self._owners: dict[Inode, TailedFile] = {}
        self._unreadable: set[Inode] = set()
        self._handles = Handles()
        self._passed_over: set[Head] = set()
        self._started = False

    @property
    def has_files(self) -> bool:
        return any(file.wanted or self._owner(file) for file in self._files.values())

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def look_around(self) -> list[TailedFile]:
        """List the files. The result is the tails that have just lost sight of a copy."""
        listed = self._see(self._listing.matches(), wanted=True)
        orphans = []
        for inode in self._files.keys() - listed:
            file, tail = self._files[inode], self._owner(self._files[inode])
            was_named, file.named, file.matched = file.named, file.look_by_path(), False
            if file.named and (tail or file.wanted):
                continue
            if tail and was_named:
                orphans.append(tail)
            done = file.look.quiet == Quiet.SETTLED and file.exhausted == file.look
            if not (tail and not done and file.look_through_handle()):
                self._forget(file)
        return orphans

    def identify(self, orphans: list[TailedFile]) -> None:
        """Place each new or changed file, and look nearby for the copies that tails have lost."""
        orphans = orphans + self._examine_changed()
        if orphans:
            self.search(orphans)
        if self._ledger.passed_over is None and self._ledger.writable:
            self._ledger.note_start(self._passed_over)
        self._ledger.flush()
        self._started = True

    def search(self, tails: list[TailedFile]) -> None:
        self._see(self._listing.near(tail.entry.path for tail in tails), wanted=False)
        self._examine_changed()
        self._ledger.flush()

    def _see(self, listed: Iterable[Listed], wanted: bool) -> set[Inode]:
        seen = set()
        for path, status, matched in listed:
            if (file := self._files.get(inode := inode_of(status))) is None:
                file = self._files[inode] = DiskFile(path, status, self._handles)
            elif (inode in seen and not matched) or (file.named and not wanted):  # a link
                continue
            file.see(status)
            file.path, file.named, file.matched, file.wanted = path, True, matched, file.wanted or wanted
            seen.add(inode)
        return seen

    def _owner(self, file: DiskFile) -> TailedFile | None:
        tail = self._owners.get(file.inode)
        return tail if tail and file in tail.copies else None

    def _forget(self, file: DiskFile) -> None:
        if tail := self._owner(file):
            tail.release(file)
        if tail := self._owners.pop(file.inode, None):
            tail.forks.discard(file.inode)
        del self._files[file.inode]
        file.close()

    def _examine_changed(self) -> list[TailedFile]:
        changed = [file for file in self._files.values() if file.examined != file.look]
        orphans = []
        # Copies first, so that a truncated file is no longer taken for the original of a new one.
        for file in sorted(changed, key=lambda file: (not self._owner(file), not file.matched, file.path)):
            former = self._owners.get(file.inode)
            try:
                self._examine(file)
            except FileNotFoundError:
                continue
            except OSError as error:
                self._complain(file, error)
                continue
            if former and former is not self._owner(file):
                orphans.append(former)
        return orphans

    def _examine(self, file: DiskFile) -> None:
        head, unfinished = identity.read_head(file)
        owner = self._owner(file)
        csv = owner.csv if owner else self._settings.is_csv(file.path)
        length = max(0, file.surviving_length() - len(unfinished)) if file.is_plain else UNKNOWN
        # A last line without its end counts only if it cannot change, or if the file has no other row.
        if unfinished.strip() and (len(head) < key_length(csv) or identity.is_whole_object(unfinished)):
            over = ends_a_row(file, unfinished, self._settings.follow, not file.matched)
            head += (identity.digest(unfinished),) if over or (owner and len(head) < key_length(csv)) else ()
        candidates = self._tails.like(head)
        candidates.sort(key=lambda tail: (tail is not owner, -len(tail.entry.head), bool(tail.copies)))
        tail = next((tail for tail in candidates if self._fits(file, head, tail)), None)
        if owner and owner is not tail:
            owner.release(file)
        if (former := self._owners.pop(file.inode, None)) and not (head and former in candidates):
            former.forks.discard(file.inode)
        if tail is None and file.wanted and len(head) >= key_length(csv):
            tail = self._tails.resume(head, length) or self._begin(file, head, length)
        if tail:
            tail.hold(file, head, length)
            self._owners[file.inode] = tail
        else:
            file.close()
        file.examined = file.look

    def _fits(self, file: DiskFile, head: Head, tail: TailedFile) -> bool:
        if file.inode in tail.forks or not identity.compatible(head, tail.entry.head):
            return False
        is_stranger = not (file.wanted or file in tail.copies)  # a superset of the log begins alike too
        if is_stranger and not tail.short and any(copy.wanted and copy.named for copy in tail.copies):
            return False
        if len(head) == identity.HEAD_LINES and tail.copies and (original := tail.copies[0]) is not file:
            with suppress(OSError):
                if not identity.agree(original, file):  # unless the original was truncated this moment
                    return identity.read_head(original)[0] != tail.entry.head
        return True

    def _begin(self, file: DiskFile, head: Head, length: int) -> TailedFile | None:
        passed_over = self._ledger.passed_over
        if not file.matched and passed_over is None and self._ledger.writable:
            self._passed_over.add(head)
        if not file.matched and head in (passed_over or self._passed_over):
            return None
        return self._tails.begin(self._listing.relative(file.path), head, length, file.written)

    def _complain(self, file: DiskFile, error: OSError) -> None:
        problem = f"Cannot read {file.path}: {error.strerror}."
        if file.matched and not self._started:
            raise UsageError(f"{problem} Mend that, or leave it out of source.path.")
        if not file.wanted:
            file.examined = file.look
        elif file.inode not in self._unreadable:
            self._unreadable.add(file.inode)
            log.warning("%s It will be read as soon as that changes.", problem)
