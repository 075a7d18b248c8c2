"""The docs' commands and code run as written, what they quote is printed, and what they name exists."""

import re
import shutil
import subprocess
import sys
import tomllib
from itertools import islice
from threading import Thread

import pytest
from typer.main import get_command

from peerdrift import story
from peerdrift.cli.main import app
from peerdrift.config.settings import Settings, validate
from tests.kafka import KafkaCluster
from tests.manual import ROOT, Terminal, blocks, quotes, runnable
from tests.pipeline import FIELDS, append, configure, peerdrift
from tests.servers import require
from tests.sinks.helpers import WebServer

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
AFTER_THE_TUTORIAL = [
    *(f"docs/guides/{name}.md" for name in ("replay", "tuning", "investigating", "upgrading", "docker")),
    *(f"docs/reference/{name}.md" for name in ("input", "dashboard", "sinks")),
]
QUOTING_THE_DEMO = [f"docs/methods/{name}.md" for name in ("activity", "entity-drift", "record-scoring")]
TUTORIAL, SSH, KAFKA = "docs/tutorial.md", "docs/guides/ssh-to-slack.md", "docs/guides/kafka.md"
STATE = ROOT / "docs/reference/state.md"
SECRETS = {"PEERDRIFT_TOKEN": "a-token-for-the-tests", "KAFKA_BROKERS": "kafka:9092"}


def pages(having):
    return pytest.mark.parametrize("page", list(filter(having, PAGES)), ids=lambda page: page.name)


@pytest.mark.slow
def test_the_tutorial_and_the_pages_that_go_on_in_its_folder(tmp_path):
    terminal = Terminal(tmp_path)
    for page in (TUTORIAL, *AFTER_THE_TUTORIAL):
        terminal.follow(page)
    for page in QUOTING_THE_DEMO:
        terminal.assert_printed(page)


@pytest.mark.slow
def test_both_attacks_in_the_ssh_log_reach_slack_and_the_readme_works_on_that_log(tmp_path):
    def both_posted():
        posted = b"".join(request.body for request in slack.requests)
        return b"203.0.113.50 had" in posted and b"203.0.113.99 had" in posted

    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with WebServer() as slack:
        Thread(target=slack.serve_forever, daemon=True).start()
        slack.script.append((400, {}, b"no_text"))  # Slack's answer to the empty message of `check`
        terminal = Terminal(tmp_path, SLACK_WEBHOOK_URL=slack.url)
        terminal.follow(SSH, until=both_posted)
        slack.shutdown()
    terminal.follow("README.md")


@pytest.mark.slow
def test_the_kafka_guide_takes_logins_to_a_topic_of_alerts(tmp_path):
    require("kcat", "kcat")
    logins = subprocess.check_output([sys.executable, ROOT / "examples/logins-to-slack/logins.py"])
    with KafkaCluster() as cluster:
        cluster.produce("logins", logins.splitlines())
        terminal = Terminal(tmp_path, **SECRETS | {"KAFKA_BROKERS": cluster.address})
        terminal.follow(
            KAFKA, until=lambda: any(b"s014 left" in m.value() for m in cluster.messages("alerts"))
        )


def test_no_page_with_commands_or_output_is_left_out():
    followed = {"README.md", "examples/README.md", TUTORIAL, SSH, KAFKA, *AFTER_THE_TUTORIAL}
    for page in PAGES:
        name = str(page.relative_to(ROOT))
        assert name in followed or not any(map(runnable, blocks(page, "sh"))), name
        assert name in {*followed, *QUOTING_THE_DEMO} or not quotes(page), name


@pytest.mark.slow
@pages(lambda page: blocks(page, "python") and page != STATE)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.slow
def test_another_process_scores_with_the_generation_in_redis(tmp_path, redis_server, capsys):
    append(tmp_path / "logs/a.jsonl", islice(story.events(), 600))
    peerdrift(
        "run", configure(tmp_path, fields=story.FIELDS, state={"store": redis_server.url, "name": "shop"})
    )
    [program] = blocks(STATE, "python")
    exec(program.replace("redis://localhost:6379/0", redis_server.url), {})
    assert float(capsys.readouterr().out) > 2.2


@pages(lambda page: blocks(page, "toml"))
def test_a_pages_settings_are_valid(page):
    for block in blocks(page, "toml"):
        filled = re.sub(r"\$\{(\w+)\}", lambda name: SECRETS.get(name[1], "https://example.com"), block)
        assert validate(Settings, {"fields": FIELDS, **tomllib.loads(filled)})


def test_prometheus_takes_the_kafka_guides_rules(tmp_path):
    [rules] = blocks(ROOT / KAFKA, "yaml")
    (tmp_path / "rules.yml").write_text(rules)
    subprocess.run([require("promtool", "prometheus"), "check", "rules", tmp_path / "rules.yml"], check=True)


@pages(lambda page: page.parent.name in ("guides", "reference"))
def test_the_options_and_metrics_that_a_page_names_exist(page):
    commands = get_command(app).commands.values()
    options = {name for command in commands for option in command.params for name in option.opts}
    spans = " ".join(re.findall(r"`([^`\n]+)`", page.read_text()))
    assert set(re.findall(r"--[a-z][a-z-]*", spans)) <= options
    metrics = (ROOT / "peerdrift/metrics.py").read_text()
    for name in re.findall(r"\b(peerdrift_\w+?)(?:_total|_bytes|_messages)?\b", page.read_text()):
        assert f'"{name}' in metrics


@pages(lambda page: "benchmarks" in "".join(blocks(page, "sh")))
def test_the_benchmarks_that_a_page_names_exist_with_their_options(page):
    for name, arguments in re.findall(r"benchmarks[./](\w+)(.*)", "".join(blocks(page, "sh"))):
        source = (ROOT / f"benchmarks/{name}.py").read_text()
        assert all(f'"{option}"' in source for option in re.findall(r"--[\w-]+", arguments)), name


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
