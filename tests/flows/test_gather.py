from contextlib import closing

from peerdrift.config.settings import Settings
from peerdrift.flows.context import Context
from peerdrift.flows.gather import Gather
from peerdrift.flows.job import Job, Live, Replay
from peerdrift.flows.messages import Judged, Ticket
from peerdrift.state import verdict_rows
from peerdrift.state.history import History
from tests.pipeline import FIELDS
from tests.web.sample import verdict


def gather(folder, task, saved=None):
    folder.mkdir(exist_ok=True)
    job = Job(Settings.model_validate({"fields": FIELDS}), task, folder, "", folder)
    return Gather(Context(job, lambda report: None, None), saved)


def stored(folder):
    with closing(History(folder / "history.db")) as history:
        return [entity for entity, *_ in history.entity_scores()], history.totals()["entities"]


def test_a_snapshot_carries_the_rest_of_a_verdict_and_does_not_wait_for_it(tmp_path, monkeypatch):
    monkeypatch.setattr(verdict_rows, "ENTITIES_AT_ONCE", 3)
    found, crashed = verdict(1), gather(tmp_path, Live())
    crashed.handle(Judged(Ticket(0), "", [], verdict_rows.VerdictRows.of("", found), notify=True))
    saved = crashed.save()
    assert stored(tmp_path) == ([], 0)

    gather(tmp_path, Live(), saved).close()
    assert stored(tmp_path) == (sorted(found.entities), len(found.entities))
    gather(tmp_path / "replay", Replay(), saved).close()
    assert stored(tmp_path / "replay") == ([], 0)
