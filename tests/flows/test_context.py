import pytest

from peerdrift.errors import PeerdriftError
from peerdrift.flows.context import Context
from peerdrift.flows.job import Job, Live


def test_a_state_that_bytewax_could_not_store_is_refused_with_advice(tmp_path):
    def fail(error):
        raise error

    context = Context(Job(None, Live(), tmp_path, "", tmp_path), lambda report: None, fail)
    assert context.save(lambda: b"state") == b"state"
    with pytest.raises(PeerdriftError, match="lateness"):
        context.save(lambda: bytes(10**9))  # its pages are never touched
