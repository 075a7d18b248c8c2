"""The output folder of a scan or a replay. Results appear there whole, and replace only earlier results."""

import os
import shutil
from contextlib import closing, suppress
from pathlib import Path
from typing import Self

import orjson

from peerdrift.errors import UsageError
from peerdrift.flows.job import Job
from peerdrift.jobs.locks import lock_folder
from peerdrift.jobs.results import Summary, write_results
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.history import History

MANIFEST = ".peerdrift-files.json"  # the size of each file that peerdrift wrote here
SCRATCH = ".peerdrift-partial"
NAMES = (
    *("alerts.jsonl", "summary.json", "rejects.jsonl", "entity_scores.csv", "record_scores.csv"),
    *("comparison.json", "report.html", "history.db"),
)
CHANGING = ("history.db", "report.html")  # `label` and `report` write to these afterwards


class Output:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.scratch = folder.absolute() / SCRATCH
        self.draft = self.scratch / "results"

    def __enter__(self) -> Self:
        self._made = [path for path in (self._folder, *self._folder.parents) if not os.path.lexists(path)]
        try:
            lock = lock_folder(self._folder)
        except OSError as error:
            raise UsageError(
                f"cannot use {self._folder} for results: {error.strerror}. Give another --out."
            ) from None
        if lock is None:
            raise UsageError(f"another peerdrift is writing to {self._folder}. Give another --out.")
        self._lock = lock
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
        """Labels and silences of an earlier scan are kept, and count if it had the same foundations."""
        earlier = self._folder / "history.db"
        with closing(History(job.history)) as history:
            history.set_facts(**job.facts(), mode=mode, source=source)
        if mode == "scan" and earlier.exists():
            with closing(History(earlier)) as history, closing(FeedbackLog(earlier)) as log:
                given, foundations = log.after(0), history.facts().get("foundations")
            if given and foundations != job.settings.foundations():
                raise UsageError(
                    f"{self._folder} holds labels or silences that were given with other fields or another "
                    "window. Give another --out, or delete that folder."
                )
            with closing(FeedbackLog(job.history)) as log:
                for entry in given:
                    log.add(entry.feedback, entry.given_at)

    def finish(self, job: Job) -> Summary:
        summary = write_results(job)
        ours = self._ours()
        written = {name: (self.draft / name).stat().st_size for name in NAMES if (self.draft / name).exists()}
        for name in [*ours, "history.db-wal", "history.db-shm"]:
            (self._folder / name).unlink(missing_ok=True)
        (self._folder / MANIFEST).write_bytes(orjson.dumps(written))
        for name in written:
            (self.draft / name).replace(self._folder / name)
        return summary

    def _claim(self) -> None:
        self._ours()
        shutil.rmtree(self.scratch, ignore_errors=True)  # of a scan that was killed
        self.draft.mkdir(parents=True)

    def _ours(self) -> list[str]:
        """The earlier results. Any other file under one of their names is refused."""
        manifest = self._folder / MANIFEST
        sizes = orjson.loads(manifest.read_bytes()) if manifest.exists() else {}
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
