"""A small stream with things to find in it, and the real command to run on it."""

import json
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from random import Random

from peerdrift.flows.supervisor import FORK_IS_SAFE
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.database import read_facts, up_to_date
from tests.fork_server import run_forked

COMMAND = [sys.executable, "-m", "peerdrift"]
START = datetime(2026, 1, 5, tzinfo=UTC)
FIELDS = {"time": "ts", "entity": "user", "attributes": ["tool"], "numbers": ["bytes", "millis"]}
OPTIONS = [
    *("--time", "ts", "--entity", "user", "--record-id", ""),
    *("--attributes", "tool", "--numbers", "bytes,millis", "--window", "1h"),
]
DRIFTER, DRIFT_HOUR = "u007", 5


def stream(hours=8, users=60, each=10, seed=0, odd_every=700):
    """Three teams, sorted by time. One user changes team, and every so often a record is far out."""
    random, events = Random(seed), []
    for hour in range(hours):
        owners = list(range(users)) * each
        random.shuffle(owners)
        for place, owner in enumerate(owners):
            user = f"u{owner:03d}"
            team = (owner + (user == DRIFTER and hour >= DRIFT_HOUR)) % 3
            is_odd = len(events) % odd_every == odd_every - 1
            events.append(
                {
                    "ts": at(hour + place / len(owners)),
                    "user": user,
                    "tool": f"tool-{team}-{random.randrange(4)}",
                    "bytes": round(random.gauss(5000, 300)) * (40 if is_odd else 1),
                    "millis": round(random.gauss(100, 8), 1),
                }
            )
    return events


def at(hours):
    """A whole second is written as alerts write it, so that the two can be compared as text."""
    return (START + timedelta(hours=hours)).isoformat().replace("+00:00", "Z")


def append(path, events):
    """Text stands for itself, so that a line can be broken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines((event if isinstance(event, str) else json.dumps(event)) + "\n" for event in events)
    return path


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def unplaced(alerts):
    """The alerts without their events' positions, which differ from source to source."""
    return json.loads(re.sub(r'"position": "[^"]*"', '"position": ""', json.dumps(alerts)))


def configure(folder, name="peerdrift.toml", **changes):
    """A settings file for the files in `folder`/logs. Each change is laid over its section."""
    sections = {
        "source": {"type": "file", "path": "logs/*.jsonl", "follow": False},
        "fields": FIELDS,
        "window": {"size": "1h", "lateness": "1m"},
        "state": {"dir": "state"},
    }
    if changes.get("source", {}).get("type", "file") != "file":
        del sections["source"]
    sinks = changes.pop("sinks", [{"type": "file", "path": "alerts.jsonl"}])
    tables = [(f"[{key}]", sections.get(key, {}) | changes.get(key, {})) for key in sections | changes]
    tables += [("[[sinks]]", sink) for sink in sinks]
    lines = (
        line for head, keys in tables for line in (head, *(f"{k} = {json.dumps(v)}" for k, v in keys.items()))
    )
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("\n".join(lines))
    return folder / name


def peerdrift(*arguments, status=0, fresh=False, **options):
    """With `fresh`, or with options that a fork cannot take, it starts in a new interpreter."""
    is_forked = FORK_IS_SAFE and not fresh and options.keys() <= {"input", "cwd"}
    run = run_forked if is_forked else partial(subprocess.run, capture_output=True, text=True)
    done = run([*COMMAND, *map(str, arguments)], timeout=600, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def running(config, *arguments, status=0):
    """A live run, which gets SIGTERM at the end. Its log is in `config`.log."""
    log = config.with_suffix(".log")
    with log.open("a") as errors:
        process = subprocess.Popen([*COMMAND, "run", config, *map(str, arguments)], stderr=errors)
    try:
        yield process
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == status, log.read_text()
    finally:
        process.kill()
        process.wait()


def facts(folder):
    path = folder / "history.db"
    return read_facts(path) if path.exists() else {}


def rows_read(folder):
    return facts(folder).get("rows", {}).get("read", 0)


def logged(folder):
    with up_to_date(folder / "history.db") as path, closing(AlertLog(path)) as log:
        return b"".join(alert.to_json() + b"\n" for alert in log)
