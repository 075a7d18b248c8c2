"""What can be checked of docker/ without an engine."""

import os
import re
import subprocess
import sys
from pathlib import Path

from peerdrift.config.settings import load_settings
from tests.kafka import KafkaCluster
from tests.servers import require

ROOT = Path(__file__).parents[1]
DOCKER = ROOT / "docker"


def compose_config(token):
    command = [require("docker-compose", "docker-compose"), "--file", DOCKER / "compose.yaml", "config"]
    return subprocess.run(
        command, env=os.environ | {"PEERDRIFT_TOKEN": token}, capture_output=True, text=True
    )


def test_the_compose_file_is_valid_and_publishes_on_loopback_only():
    result = compose_config("a-long-enough-test-token")
    assert result.returncode == 0, result.stderr
    [published] = re.findall(r"^    ports:\n((?:    [- ].*\n)+)", result.stdout, re.MULTILINE)
    assert len(re.findall(r"^ +- ", published, re.MULTILINE)) == published.count("127.0.0.1") == 1


def test_compose_refuses_to_start_without_a_token():
    result = compose_config("")
    assert result.returncode != 0
    assert "PEERDRIFT_TOKEN" in result.stderr


def test_all_that_the_image_copies_exists_and_reaches_the_builder():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", (DOCKER / "Dockerfile").read_text(), re.MULTILINE)
    sources = set(" ".join(copies).split())
    assert sources == set(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert [source for source in sources if not (ROOT / source).exists()] == []


def test_the_feeder_sends_each_line_once_however_often_it_runs():
    with KafkaCluster() as cluster:
        topic = cluster.new_topic()
        for lines in (b"1\n2\n", b"1\n2\n3\n"):
            subprocess.run(
                [sys.executable, DOCKER / "feed.py", cluster.address, topic], input=lines, check=True
            )
        assert [message.value() for message in cluster.messages(topic)] == [b"1", b"2", b"3"]


def test_the_settings_load_and_read_what_the_feeder_writes(monkeypatch):
    monkeypatch.setenv("PEERDRIFT_TOKEN", "a-long-enough-test-token")
    source = load_settings(DOCKER / "peerdrift.toml").source
    assert f"feed.py {source.brokers[0]} {source.topics[0]}" in (DOCKER / "compose.yaml").read_text()
