"""The docs' commands and code run as written, their settings are valid, and their links lead somewhere."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from peerdrift.config.settings import Settings, validate
from tests.pipeline import FIELDS
from tests.test_examples import ENVIRONMENT, ROOT

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# These never end, take minutes, or need data or an engine. Other tests and .ci/run cover what they can.
LEFT_OUT = re.compile(r"peerdrift serve|benchmarks|docker|\./run|pip install|flights")
NEEDS_REDIS = "redis://localhost:6379/0"  # tests/jobs/test_live.py does the same against a server of its own


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return "\n".join(line for line in lines if not LEFT_OUT.search(line))


def program(page):
    return "\n".join(block for block in blocks(page, "python") if NEEDS_REDIS not in block)


def pages(having):
    return pytest.mark.parametrize("page", list(filter(having, PAGES)), ids=lambda page: page.name)


@pages(commands)
def test_a_pages_commands_run(page, tmp_path):
    done = subprocess.run(["sh", "-ec", commands(page)], cwd=tmp_path, env=ENVIRONMENT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pages(program)
def test_a_pages_python_runs(page, tmp_path):
    done = subprocess.run([sys.executable, "-c", program(page)], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pages(lambda page: blocks(page, "toml"))
def test_a_pages_settings_are_valid(page):
    for block in blocks(page, "toml"):
        table = tomllib.loads(re.sub(r"\$\{\w*(URL|WEBHOOK)\w*\}", "https://example.com/hook", block))
        assert validate(Settings, {"fields": FIELDS, **table})


@pages(Path.exists)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
