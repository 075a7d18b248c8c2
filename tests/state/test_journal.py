from contextlib import closing

from peerdrift.state.journal import Decision, Journal


def test_a_replay_copies_a_journal_beside_which_no_feedback_was_ever_stored(tmp_path):
    with closing(Journal(tmp_path / "live.db")) as live, closing(Journal(tmp_path / "replay.db")) as replay:
        live.write(0, Decision(wake=["a"]))
        replay.copy(tmp_path / "live.db")
        assert replay.get(0) == Decision(wake=["a"])
