"""How fast the dashboard's pages open in Chromium, and what the report costs, on a large history.

    python benchmarks/pages.py FOLDER

FOLDER gets a generated history, unless it has one, as a scan's output does. With --size, only the size of the
history is measured. The exit status is 1 if a promise is not kept.
"""

import argparse
import shutil
import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from peerdrift.config.fields import Fields
from peerdrift.config.runtime import WebSettings
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.texts import Texts
from peerdrift.core.verdicts import NO_GROUP, Group, Verdict
from peerdrift.core.windows import DAY, Window
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.history import FlaggedRecord, History
from peerdrift.state.queries.alerts import alerts
from peerdrift.state.queries.reader import reading
from peerdrift.web.report import write_report
from peerdrift.web.server import Dashboard
from tests.web.sample import add_verdict

ENTITIES, ALERTS, WINDOWS, GROUPS = 100_000, 100_000, 20, 24
FIRST_DAY = 20_000
REPEATS = 5
PROMISED_SECONDS, PROMISED_BYTES = 1, 15_000_000
PROMISED_HISTORY_BYTES = 80  # for each entity and window, where alerts are few


def generate(path):
    """Every entity is active in every window. Half of the alerts are drifts, and half share a story."""
    random = np.random.default_rng(0)
    names = np.array([f"user{n:06}" for n in range(ENTITIES)], object)
    groups = random.integers(GROUPS, size=ENTITIES)
    values = [[f"resources=service-{group}-{n}" for n in range(5)] for group in range(GROUPS)]
    top_values = Texts.from_cells([values[group] for group in groups])
    described = [
        Group(group, f"service-{group}-0, service-{group}-1", int(size), dict.fromkeys(values[group], 0.3))
        for group, size in enumerate(np.bincount(groups))
    ]
    fields = Fields(time="ts", entity="user", attributes=("resources",), numbers=("bytes",))
    with History(path) as history, AlertLog(path) as log:
        history.set_facts(mode="scan", source="generated", window="1d", fields=fields.model_dump(mode="json"))
        history.set_facts(entity_fields=["user"])
        for day in range(WINDOWS):
            window = Window((FIRST_DAY + day) * DAY, (FIRST_DAY + day + 1) * DAY)
            chosen = random.choice(ENTITIES, ALERTS // WINDOWS, replace=False)
            drifters, owners = np.split(chosen, 2)
            owners[::2] = drifters[::2]
            drifts = [
                drift(names[n], described[groups[n]], described[n % GROUPS], window, random) for n in drifters
            ]
            odd = [odd_record(names[n], window, random) for n in owners]
            reasons = np.full(ENTITIES, "like its past and its peers", object)
            reasons[drifters] = ""
            verdict = Verdict(
                window=window,
                entities=names,
                records=np.full(ENTITIES, 10),
                scores=random.normal(size=ENTITIES) if day else np.full(ENTITIES, np.nan),
                groups=groups,
                former=groups if day else np.full(ENTITIES, NO_GROUP),
                reasons=reasons,
                top_values=top_values,
                group_list=described,
            )
            history.count_records({window: 10 * ENTITIES}, [window])
            add_verdict(history, "", verdict)
            history.add_records(
                [
                    FlaggedRecord(a.entity, "", "user", day, a.time, a.score, a.evidence["record"])
                    for a in odd
                ],
                [],
            )
            stories = {alert.entity: alert.id for alert in drifts + odd}
            log.append(replace(alert, story=stories[alert.entity]) for alert in odd + drifts)


def drift(name, left, joined, window, random):
    shares = dict.fromkeys(["before", "now", "peers", "joined"], 0.123)
    return Alert.create(
        AlertType.ENTITY_DRIFTED,
        time=window.end,
        entity=name,
        window_start=window.start,
        score=random.uniform(3, 30),
        summary=f"{name} left group {left.id} ({left.name}; {left.size} peers stayed) for group {joined.id} "
        f"({joined.name}): 9 of its 10 records touch values new to it.",
        evidence={
            "left": {"id": left.id, "name": left.name},
            "joined": {"id": joined.id, "name": joined.name},
            "values": [{"value": value, **shares} for value in [*left.values, *joined.values]],
        },
        risk=random.uniform(50, 95),
    ).about("user")


def odd_record(name, window, random):
    record = {"user": name, "resources": ["service-1-0", "service-1-1"], "bytes": random.uniform(1e9, 1e10)}
    return Alert.create(
        AlertType.RECORD_OUTLIER,
        time=int(random.integers(*window)),
        entity=name,
        window_start=window.start,
        score=random.uniform(10, 40),
        summary=f"{name} has bytes {record['bytes']:,.0f} (usually 10,740 to 140,775 for its peers).",
        evidence={
            "record": record,
            "nearest_ordinary_records": [{"time": "2024-10-04T00:00:00Z", "record": record}] * 3,
        },
        risk=random.uniform(50, 95),
    ).about("user")


def seconds_to_open(browser, url):
    """From asking for the page in a new tab until its view is drawn."""
    with browser.new_page() as page:
        started = time.perf_counter()
        page.goto(url)
        page.wait_for_function("() => document.querySelector('main').ariaBusy === 'false'")
        seconds = time.perf_counter() - started
        assert page.locator(".card").count(), page.inner_text("main")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    if not (folder / "history.db").exists():
        folder.mkdir(parents=True, exist_ok=True)
        generate(folder / "history.db")
    with reading(folder) as db:
        size, stored = (folder / "history.db").stat().st_size, db.value("select sum(entities) from moves")
        print(f"history: {size / 1e6:.1f} MB, or {size / stored:.0f} bytes for each entity and window")
        if arguments.size:
            sys.exit(size / stored > PROMISED_HISTORY_BYTES)
        [alert] = alerts(db, type="entity.drifted", limit=1)["rows"]
    views = [
        "",
        "alerts",
        "alerts?status=unhandled&sort=risk",
        "alerts?search=user+stayed&sort=risk",
        "alerts?offset=74950",
        f"alerts/{alert['id']}",
    ]
    views += ["groups", "groups/3", "entities", "entities?search=user", f"entities/{alert['entity']}"]

    started = time.process_time()
    report = write_report(folder)
    print(f"report: {report.stat().st_size / 1e6:.1f} MB in {time.process_time() - started:.2f} CPU-seconds")
    print(f"seconds to open, median and worst of {REPEATS}; CPU-seconds of the server and this script:")
    slowest = 0
    with Dashboard(folder, WebSettings()) as dashboard, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, url in {
            **{f"#/{v}": f"{dashboard.url}/#/{v}" for v in views},
            report.name: report.as_uri(),
        }.items():
            started = time.process_time()
            times = [seconds_to_open(browser, url) for _ in range(REPEATS)]
            cost = (time.process_time() - started) / REPEATS
            print(f"{statistics.median(times):6.2f} {max(times):6.2f} {cost:6.2f}  {name}")
            slowest = max(slowest, statistics.median(times))
    sys.exit(slowest > PROMISED_SECONDS or report.stat().st_size > PROMISED_BYTES)


if __name__ == "__main__":
    main()
