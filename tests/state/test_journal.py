from contextlib import closing

from peerdrift.state.journal import Decision, Journal


def test_a_replay_copies_a_journal_beside_which_no_feedback_was_ever_stored(tmp_path):
    with closing(Journal(tmp_path / "live.db")) as live, closing(Journal(tmp_path / "replay.db")) as replay:
        live.write(0, Decision(wake=["a"]))
        replay.copy(tmp_path / "live.db")
        assert replay.get(0) == Decision(wake=["a"])


def test_the_origin_moves_on_to_what_the_oldest_checkpoint_needs(tmp_path):
    with closing(Journal(tmp_path / "history.db")) as journal:
        journal.begin({"offset": 0})
        for number in range(4):
            journal.secure(number, {"offset": 10 * number})
            journal.pin(1000 + number, journal.secured())
            journal.write(number, Decision())
        origins = []
        for checkpoints in ([1000, 1002], [1002], []):
            journal.trim(checkpoints)
            origins.append(journal.origin()["offset"])
        assert origins == [0, 20, 30]
