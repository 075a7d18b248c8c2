from socket import gethostname

import pytest

from peerdrift.config.runtime import WebSettings
from peerdrift.config.settings import load_settings
from peerdrift.errors import UsageError
from tests.config import reference
from tests.pipeline import configure


def test_paths_start_at_the_settings_file_and_the_environment_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("WHERE", "kept")
    settings = load_settings(configure(tmp_path, state={"dir": "${WHERE}/state"}))
    assert settings.state.dir == tmp_path / "kept/state"
    assert settings.sinks[0].path == tmp_path / "alerts.jsonl"


def test_a_file_saved_by_notepad_is_read(tmp_path):
    path = configure(tmp_path)
    clean = load_settings(path)
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert load_settings(path) == clean


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"window": {"latenes": "1m"}}, r"\[window\]: unknown key 'latenes'; did you mean 'lateness'"),
        ({"windows": {}}, "did you mean 'window'"),
        ({"window": {"size": "0h"}}, r"\[window\] size: must be longer than zero"),
        ({"window": {"size": "soon"}}, "'soon' is not a length of time"),
        ({"state": {"store": "${NO_SUCH_NAME}"}}, r"uses \$\{NO_SUCH_NAME\}"),
        ({"state": {"store": "http://:hunter2@db"}}, "must start with redis://"),
        ({"web": {"listen": "0.0.0.0:8080"}}, "needs a token"),
        ({"sinks": [{"path": "a"}]}, r"\[sinks\] #1: needs a type"),
        ({"fields": {"attributes": [], "numbers": []}}, "nothing to judge by"),
        ({"cluster": {"hosts": ["a:1", "b:1"]}}, "share the reference set in Redis"),
    ],
)
def test_a_mistake_is_named(tmp_path, changes, message):
    with pytest.raises(UsageError, match=message) as raised:
        load_settings(configure(tmp_path, **changes))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("keys", "link"),
    [
        ({}, ""),
        ({"listen": "[::1]:80"}, "http://[::1]:80"),
        ({"listen": "0.0.0.0:80"}, f"http://{gethostname()}:80"),
        ({"listen": "[::]:80"}, f"http://{gethostname()}:80"),
        ({"listen": "0.0.0.0:80", "url": "https://example.com/"}, "https://example.com"),
    ],
)
def test_the_link_in_alerts_names_a_machine(keys, link):
    assert WebSettings(token="t" * 16, **keys).link == link


def test_the_settings_reference_equals_the_code():
    assert reference.PAGE.read_text() == reference.page(), "run `python -m tests.config.reference`"
