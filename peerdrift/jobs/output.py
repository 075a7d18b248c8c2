"""The output folder of a scan or a replay.

Results appear there whole, are private to their user, and replace only earlier results.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self

import orjson

from peerdrift.errors import UsageError
from peerdrift.flows.job import Job, Scan
from peerdrift.jobs.locks import lock_folder
from peerdrift.jobs.results import Summary, write_results
from peerdrift.state.database import naming_damage, read_facts, up_to_date
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.history import History

MANIFEST = ".peerdrift-files.json"  # the size of each file that peerdrift wrote here
SCRATCH = ".peerdrift-partial"
NAMES = (
    *("alerts.jsonl", "summary.json", "rejects.jsonl", "bad_cells.jsonl", "entity_scores.csv"),
    *("record_scores.csv", "comparison.json", "report.html", "history.db"),
)
CHANGING = ("history.db", "report.html")  # `label` and `report` write to these afterwards
DELETE = "Give another --out, or delete that folder."


class Output:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.scratch = folder.absolute() / SCRATCH
        self.draft = self.scratch / "results"
        self._carried = 0  # the number of the last label or silence that the draft has taken over

    def __enter__(self) -> Self:
        self._made = [path for path in (self._folder, *self._folder.parents) if not os.path.lexists(path)]
        self._lock = lock_folder(self._folder, "--out")
        try:
            self._claim()
        except BaseException:
            os.close(self._lock)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        os.close(self._lock)
        with suppress(OSError):
            for path in self._made:  # which stay empty only after a failure
                path.rmdir()

    def begin(self, job: Job, *, mode: str, source: str) -> None:
        with History(job.history) as history:
            history.set_facts(**job.facts(), mode=mode, source=source)
        self._carry_feedback(job)

    def finish(self, job: Job) -> Summary:
        summary = write_results(job)
        self._carry_feedback(job)  # what was given meanwhile counts in the next scan
        with History(job.history) as history:
            history.make_one_file()
        ours = self._ours()
        written = {name: (self.draft / name).stat().st_size for name in NAMES if (self.draft / name).exists()}
        (self.draft / MANIFEST).write_bytes(orjson.dumps(written))
        # The history goes only as its successor comes, because it holds the labels.
        for name in {*ours, "history.db-wal", "history.db-shm"} - {"history.db"}:
            (self._folder / name).unlink(missing_ok=True)
        for name in (MANIFEST, *written):
            with suppress(PermissionError):  # some file systems have no modes
                (self.draft / name).chmod(0o600)  # the folder may be older, and open to others
            (self.draft / name).replace(self._folder / name)
        return summary

    def _carry_feedback(self, job: Job) -> None:
        """Labels and silences are a user's work, so results that cannot keep them replace nothing."""
        earlier = self._folder / "history.db"
        if not earlier.exists():
            return
        with (
            naming_damage(earlier, DELETE),
            up_to_date(earlier) as current,
            FeedbackLog(current) as log,
        ):
            given, facts = log.after(self._carried), read_facts(current)
        is_scan = isinstance(job.task, Scan)
        if not given or (facts["mode"] == "replay" and not is_scan):  # a replay has only copies of a run's
            return
        if not is_scan or "foundations" not in facts or job.settings.changes_from(facts["foundations"]):
            origin = "with other fields or another window" if is_scan else "to a scan"
            raise UsageError(f"{self._folder} holds labels or silences that were given {origin}. " + DELETE)
        with FeedbackLog(job.history) as log:
            for entry in given:
                log.add(entry.feedback, entry.given_at)
        self._carried = given[-1].number

    def _claim(self) -> None:
        self._ours()
        shutil.rmtree(self.scratch, ignore_errors=True)  # of a scan that was killed
        self.scratch.mkdir(0o700)
        self.draft.mkdir()

    def _ours(self) -> list[str]:
        """The earlier results. Any other file under one of their names is refused."""
        manifest = self._folder / MANIFEST
        try:
            sizes = orjson.loads(manifest.read_bytes()) if manifest.exists() else {}
        except ValueError:
            raise UsageError(f"{manifest} is damaged. {DELETE}") from None
        present = [name for name in NAMES if os.path.lexists(self._folder / name)]
        for name in present:
            if name not in sizes or (
                name not in CHANGING and sizes[name] != (self._folder / name).lstat().st_size
            ):
                raise UsageError(
                    f"{self._folder / name} is not as an earlier scan or replay left it, so it will not be "
                    "overwritten. Move it, or give another --out."
                )
        return present
