"""The state folder of a live pipeline: one run at a time, and only with settings that fit what it holds."""

import os
import secrets
import shutil
from collections import Counter
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from peerdrift.config.settings import Settings
from peerdrift.core.windows import from_iso, span_length, wall_clock
from peerdrift.errors import UsageError, refuse_newer
from peerdrift.flows.job import ALL_TIME, retained_since
from peerdrift.jobs.locks import lock_folder
from peerdrift.state import codec
from peerdrift.state.checkpoints import Checkpoints
from peerdrift.state.database import connect_to_read, naming_damage, read_facts, remove_database
from peerdrift.state.history import History
from peerdrift.state.journal import Journal
from peerdrift.state.recovery import Recovery

LOCK_SECONDS = 2  # the workers of a run that was killed hold the lock for a moment longer
RESTORE = "Restore the state folder from a backup, or start anew with another [state] dir."


class StateFolder:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.path = settings, settings.state.dir
        self.history = self.path / "history.db"
        self.rejects = self.path / "rejects.jsonl"
        self.recovery = Recovery(self.path / "recovery")
        self.checkpoints = Checkpoints(self.path / "checkpoints")
        self._retention = span_length(settings.state.retention) if settings.state.retention else None

    def __enter__(self) -> Self:
        self.lock = lock_folder(self.path, "[state] dir", LOCK_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.lock)

    def facts(self) -> dict[str, Any]:
        """As they are now."""
        return read_facts(self.history)

    def set_facts(self, **facts: Any) -> None:
        path = self.history if self.history.exists() else self.path / "history.draft"
        with History(path) as history:
            history.set_facts(**facts)
        if path != self.history:  # other commands may open it at once, so it appears whole
            remove_database(self.history)
            path.replace(self.history)

    @cached_property
    def found(self) -> dict[str, Any]:
        """The facts that earlier runs left."""
        with naming_damage(self.history, RESTORE):
            return self.facts() if self.history.exists() else {}

    @cached_property
    def has_begun(self) -> bool:
        """Whether an earlier run has learned anything."""
        if not self.found:
            return False
        if self.found.get("warm_up") == "done":
            return True
        with naming_damage(self.history, RESTORE), closing(connect_to_read(self.history)) as db:
            # In format 1, a table was made on its first use.
            has_journal = db.execute("select 1 from sqlite_master where name = 'journal'").fetchone()
            return bool(has_journal and db.execute("select 1 from journal limit 1").fetchone())

    @property
    def warmed_until(self) -> int:
        """The event clock at the end of `--warm-from`, or a time before all others."""
        until = self.found.get("warmed_until")
        return from_iso(until) if until else ALL_TIME.start

    def store_name(self) -> str:
        name: str = self.settings.state.name or self.found.get("store_name") or secrets.token_hex(6)
        return name

    def verify(self) -> None:
        """It changes nothing."""
        facts = self.found
        refuse_newer(f"the snapshot in {self.path}", facts.get("snapshot_format", 0), codec.VERSION)
        if not facts and self.recovery.partition.exists():
            raise UsageError(f"{self.history} is missing or empty. {RESTORE}")
        if facts.get("mode", "run") != "run" or (self.rejects.exists() and not facts):
            raise UsageError(f"{self.path} holds files that are not a live run's. Change [state] dir.")
        if changes := self.changes():
            raise UsageError(
                f"what {self.path} has learned rests on settings that have changed: {'; '.join(changes)}. "
                "Change them back, or start anew with another [state] dir."
            )

    def changes(self) -> list[str]:
        return self.settings.changes_from(self.found["foundations"]) if self.has_begun else []

    def drop_unfinished_warm_up(self) -> None:
        if self.found.get("warm_up") == "begun":
            shutil.rmtree(self.recovery.folder, ignore_errors=True)
            self.rejects.unlink(missing_ok=True)
            (self.path / "bad_cells.jsonl").unlink(missing_ok=True)
            remove_database(self.history)
            self.found = {}

    def sizes(self) -> Counter[str]:
        """The bytes of each part, such as `history` for history.db and its side files."""
        sizes: Counter[str] = Counter()
        for folder, _, names in os.walk(self.path):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):  # the run has just deleted it
                    sizes[path.relative_to(self.path).parts[0].split(".")[0]] += path.stat().st_size
        return sizes

    def apply_retention(self) -> None:
        """Drop old checkpoints, decisions and rejects. The dataflow itself trims the history."""
        if not self._retention or not (facts := self.facts()).get("clock"):
            return
        now = min(from_iso(facts["clock"]), wall_clock())
        horizon = retained_since(self.settings, now)
        self.checkpoints.forget_before(horizon)
        clocks = self.checkpoints.clocks()
        # Until a checkpoint lies before all that is retained, a replay needs the journal from its start.
        if "kept_since" in facts and (clocks[0] < horizon if clocks else not self.settings.state.checkpoints):
            with Journal(self.history) as journal:
                journal.trim(clocks)
        # These files are set aside once in each retention, so a line stays for one or two of them.
        is_due = abs(now - facts.get("rejects_since", now)) >= self._retention
        for path in (self.rejects, self.path / "bad_cells.jsonl"):
            if is_due and path.exists():
                path.replace(f"{path}.old")
        if is_due or "rejects_since" not in facts:
            self.set_facts(rejects_since=now)

    @property
    def _has_older_format(self) -> bool:
        return int(self.found.get("snapshot_format", 0)) < codec.VERSION

    @property
    def upgraded_at(self) -> int | None:
        """The event clock up to which an earlier release has judged, if one has."""
        clock = self.found.get("clock" if self.has_begun and self._has_older_format else "upgraded_at")
        return from_iso(clock) if clock else None

    def secure_upgrade(self) -> None:
        """A replay cannot learn again what an earlier release has learned, so that gets a checkpoint."""
        if self.upgraded_at is not None and self._has_older_format:
            self.take_checkpoint()
            self.set_facts(upgraded_at=self.found["clock"])

    def take_checkpoint(self) -> None:
        """The clock is read after the copy, so that the copy cannot be ahead of its name."""
        if self.settings.state.checkpoints and self.facts().get("clock"):
            with Journal(self.history) as journal:
                decided = journal.secured()
                self.checkpoints.stage(self.recovery)
                facts = self.facts()
                journal.pin(from_iso(facts["clock"]), decided)
            # Only the first holds what a warm-up taught: a replay cannot learn that again from the source.
            self.checkpoints.keep(
                from_iso(facts["clock"]),
                self.settings.state.checkpoints,
                and_first="warm_up" in facts,
                retention=self._retention,
            )
