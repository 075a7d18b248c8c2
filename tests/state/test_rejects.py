from peerdrift.core.rejects import Reject
from peerdrift.state.rejects import RejectFile, count_causes


def test_a_crash_drops_what_came_after_the_snapshot_and_tears_no_line_of_a_rotated_file(tmp_path):
    path = tmp_path / "rejects.jsonl"
    rejects = RejectFile(path, 0)
    rejects.add([Reject("a:1", "early", "")])
    secured = rejects.secure()
    rejects.add([Reject("a:2", "unsecured", "")])
    rejects = RejectFile(path, secured)
    assert count_causes(path) == {"early": 1}
    path.rename(tmp_path / "rejects.jsonl.1")
    rejects.add([Reject("a:2", "after the rotation", "")])
    RejectFile(path, secured)
    assert count_causes(path) == {"after the rotation": 1}
