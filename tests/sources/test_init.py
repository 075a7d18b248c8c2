import glob
import tomllib
from pathlib import Path

import pytest

from peerdrift.cli.init import init
from peerdrift.config.settings import load_settings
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


def test_an_existing_file_is_never_overwritten(tmp_path):
    out = save(tmp_path, "mine", "p.toml")
    with pytest.raises(UsageError, match="exists already"):
        init(str(save(tmp_path, EXPORT)), out=out)
    assert out.read_text() == "mine"
