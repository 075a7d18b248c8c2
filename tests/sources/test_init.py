import glob
import json
import tomllib
from pathlib import Path

import pytest

from peerdrift.cli.check import check
from peerdrift.cli.init import init
from peerdrift.config.settings import load_settings
from peerdrift.core.windows import DAY, SECOND, span_length, to_iso
from peerdrift.errors import UsageError
from tests.sources.samples import ROWS, as_csv, expected, read, save

EXPORT = as_csv(ROWS, ";", tags="|".join, latency_ms=lambda number: str(number).replace(".", ","))


def test_the_settings_hold_the_choices_and_find_the_file_from_their_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = save(tmp_path, EXPORT.replace("city", 'ci"ty\\\x7f').encode("cp1252"), "export [1].txt")
    Path("etc").mkdir()
    init(path.name, out=Path("etc/p.toml"))
    settings, text = load_settings(Path("etc/p.toml")), Path("etc/p.toml").read_text("utf-8")
    [found] = glob.glob(str(settings.source.path))  # noqa: PTH207
    assert path.samefile(found)
    assert (settings.source.follow, settings.source.format) == (False, "csv")
    inferred = read(tmp_path, [path], window=None)
    assert settings.fields == inferred.fields.model_copy(update={"encoding": "cp1252", "separator": ";"})
    assert settings.window.size == inferred.window
    again = read(tmp_path, [path], **tomllib.loads(text)["fields"])
    assert (again.listed, again.reasons) == (expected(ROWS), {})
    assert "# Inferred: the only field that holds times.\ntime =" in text


def test_options_settle_what_cannot_be_inferred(tmp_path):
    path = save(tmp_path, as_csv(ROWS, ts=lambda _: "01/02/2024"))
    with pytest.raises(UsageError, match="--time-format"):
        init(str(path), out=tmp_path / "p.toml")
    init(str(path), out=tmp_path / "p.toml", time_format="day-first")
    assert load_settings(tmp_path / "p.toml").fields.time_format == "day-first"


def test_categories_that_have_not_yet_varied_are_watched_with_places_first(tmp_path):
    constants = dict.fromkeys([*"abcdefg", "src_country", "label", "_index"], "x")
    init(str(save(tmp_path, as_csv([row | constants for row in ROWS]))), out=tmp_path / "p.toml")
    assert load_settings(tmp_path / "p.toml").fields.attributes == ("city", "tags", "src_country", *"abcde")


def test_a_known_log_s_only_host_is_watched(tmp_path):
    lines = (
        f"2024-03-01T00:{i:02}:00Z web sshd[1]: Accepted key for u{i % 5} from 10.0.0.{i % 7} port 1"
        for i in range(60)
    )
    init(str(save(tmp_path, "\n".join(lines))), out=tmp_path / "p.toml")
    fields = load_settings(tmp_path / "p.toml").fields
    assert "host" not in fields.entities
    assert {"host", "outcome"} < set(fields.attributes)


def test_an_existing_file_is_never_overwritten(tmp_path):
    out = save(tmp_path, "mine", "p.toml")
    with pytest.raises(UsageError, match="exists already"):
        init(str(save(tmp_path, EXPORT)), out=out)
    assert out.read_text() == "mine"


def settings_for(folder, **files):
    """Each file is given as the seconds of its rows."""
    for name, seconds in files.items():
        rows = [
            {"ts": to_iso((1_700_000_000 + second) * SECOND), "user": f"u{row % 20}", "bytes": row % 97 + 0.5}
            for row, second in enumerate(seconds)
        ]
        save(folder, "".join(json.dumps(row) + "\n" for row in rows), f"{name}.jsonl")
    init(str(folder / "*.jsonl"), out=folder / "p.toml", time="ts", entity="user", window="1h")
    return load_settings(folder / "p.toml")


def behind(every, seconds):
    return [row - seconds * (row % every == every - 1) for row in range(0, 30_000, 7)]


@pytest.mark.parametrize(
    ("files", "lateness"),
    [
        ({"a": range(500), "b": range(500)}, "1m"),
        ({"a": behind(12, 240)}, "5m"),
        ({"a": behind(2000, 240)}, "1m"),
        ({"a": behind(50, 5 * 3600)}, "1m"),
        ({"a": behind(5, 5 * 3600)}, "6h"),
        ({"a": behind(5, 1_700_000_000)}, "1m"),
        ({"a": [*range(500), *[7200] * 3, *range(500, 1000)]}, "1m"),
    ],
    ids=[
        "two hosts",
        "trailing",
        "the odd row",
        "few by hours",
        "many by hours",
        "an unset clock",
        "wrong stamps",
    ],
)
def test_the_lateness_is_the_least_that_is_worth_waiting_for(tmp_path, files, lateness):
    assert settings_for(tmp_path, **files).window.lateness == lateness


@pytest.mark.parametrize("days", [1, 400])
def test_the_retention_keeps_all_that_the_file_holds(tmp_path, days):
    retention = span_length(settings_for(tmp_path, a=range(0, days * 86_400, days * 100)).state.retention)
    assert max(90, days) * DAY <= retention <= max(90, 2 * days) * DAY


def test_check_says_when_the_lateness_does_not_fit_and_changes_nothing(tmp_path, caplog):
    settings_for(tmp_path, a=behind(12, 240))
    config = tmp_path / "p.toml"
    check(config)
    assert not caplog.messages
    config.write_text(config.read_text().replace('lateness = "5m"', 'lateness = "1m"'))
    check(config)
    assert 'Set [window] lateness = "5m"' in caplog.text
    assert not (tmp_path / "state").exists()
