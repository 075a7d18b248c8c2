from base64 import b64decode

import pytest

from peerdrift.errors import UsageError
from peerdrift.state.annex import LARGE, Annex


def test_a_small_state_stands_for_itself(tmp_path):
    annex = Annex(tmp_path / "annex")
    assert annex.get(annex.put("", b"small", [])) == b"small"
    assert not annex.folder.exists()


def test_only_an_owners_files_that_are_no_longer_needed_go(tmp_path):
    annex = Annex(tmp_path / "annex")
    other, first = annex.put("../south", b"0" * LARGE, []), annex.put("north", b"1" * LARGE, [])
    second = annex.put("north", b"2" * LARGE, [first])
    third = annex.put("north", b"3" * LARGE, [b"small", second])
    assert [annex.get(stored)[:1] for stored in (other, second, third)] == [b"0", b"2", b"3"]
    assert len(third) < 200
    with pytest.raises(UsageError, match="is missing"):
        annex.get(first)


def test_a_pointer_of_format_2_is_understood(tmp_path):
    pointer = b64decode(
        "QAAAAAAAAAB7Im91dGxpbmUiOnsiZHR5cGUiOiJVOCIsInNoYXBlIjpbNDhdLCJkYXRhX29mZnNldHMiOlswLDQ4XX"
        "19ICAgeyJ2ZXJzaW9uIjoyLCJzdGF0ZSI6WyJkaWN0Iix7ImFubmV4IjoiMGEvMWIifV19"
    )
    (tmp_path / "0a").mkdir()
    (tmp_path / "0a/1b").write_bytes(b"state")
    assert Annex(tmp_path).get(pointer) == b"state"
