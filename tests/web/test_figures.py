"""The figures on each kind of page, worked out again from the demo's events."""

import csv
import json
import re
from collections import Counter, defaultdict
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from peerdrift import story
from peerdrift.cli.explain_pages import explain_subject
from tests.pipeline import append, peerdrift, read

OPTIONS = (
    "--time ts --entity user --record-id= --attributes action,resources --numbers bytes,millis --window 1d"
)
UNCHOSEN = "a-password-that-nobody-chose"
DAYS = [f"2026-03-{2 + day:02}" for day in range(story.DAYS)]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Only the groups, the risks and the alerts are the scan's own."""
    folder = tmp_path_factory.mktemp("demo")
    events = [event | {"ticket": f"t{n}", "password": UNCHOSEN} for n, event in enumerate(story.events())]
    log, out = append(folder / "log.jsonl", events), folder / "out"
    peerdrift("scan", log, *OPTIONS.split(), "--keep", "ticket", "--scores", "--out", out)
    days = defaultdict(lambda: defaultdict(list))
    for event in events:
        days[event["ts"][:10]][event["user"]].append(event)
    with (out / "entity_scores.csv").open() as file:
        scores = {(row["window_start"][:10], row["entity"]): row for row in csv.DictReader(file)}

    def members(day, group):
        return [user for user in days[day] if scores[day, user]["group"] == str(group)]

    alerts = read(out / "alerts.jsonl")
    return SimpleNamespace(out=out, events=events, days=days, scores=scores, members=members, alerts=alerts)


def cells(tab, title):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return tab.rows(title).evaluate_all(script)


def titles(elements):
    return elements.evaluate_all("all => all.map(each => each.title || each.ariaLabel)")


def number(text):
    return float(text.strip("<%").replace(",", ""))


def holding(events, shown):
    """Those with a value that the page shows as its field and then itself."""
    field, value = shown.split(" ", 1)
    return [event for event in events if value == event[field] or value in list(event[field])]


def percentage(events, shown):
    return pytest.approx(100 * len(holding(events, shown)) / len(events), abs=0.56)  # it is rounded twice


def middle(counts):
    kept = sorted(counts)[len(counts) // 10 : len(counts) - len(counts) // 10]
    return f"{kept[0]} to {kept[-1]}"


def up_to(demo, alert, users):
    day = demo.days[alert["window_start"][:10]]
    return [event for user in users for event in day[user] if event["ts"] < alert["time"]]


def test_the_overview_and_the_list_of_entities(show, demo):
    tab, types = show(demo.out), Counter(alert["type"] for alert in demo.alerts)
    counts = [len(demo.events), len({event["user"] for event in demo.events})]
    counts += [
        types[kind] for kind in ("entity.unusual", "entity.drifted", "record.outlier", "group.shifted")
    ]
    assert list(map(number, tab.main.locator(".tile strong").all_inner_texts()))[:6] == counts
    volumes = [f"{day}: {sum(map(len, demo.days[day].values())):,} records" for day in DAYS]
    assert titles(tab.main.locator(".volume .bar")) == volumes
    own = sorted((alert for alert in demo.alerts if alert["entity"]), key=lambda alert: alert["risk"])
    highest = {alert["entity"]: alert["risk"] for alert in own}
    ranked = tab.main.locator(".map .name").all_inner_texts()[: len(highest)]
    assert [highest[user] for user in ranked] == sorted(highest.values(), reverse=True)
    for user, row in zip(ranked, tab.main.locator(".map li").all(), strict=False):
        for day, title in zip(DAYS, titles(row.locator(".cell")), strict=True):
            risks = [a["risk"] for a in own if (a["entity"], a["window_start"][:10]) == (user, day)]
            assert title == f"{day}: risk {int(max([float(demo.scores[day, user]['risk']), *risks]))}"
    named = Counter(
        name for a in demo.alerts for name in a["evidence"].get("entities", [a["entity"]]) if name
    )
    tab.go("entities")
    assert {user: int(count) for user, count, _ in cells(tab, "Entities") if count != "0"} == named


@pytest.mark.parametrize("user", [story.BURST[0], story.HOLIDAY[0], "u0017"])
def test_an_entity(show, demo, user):
    tab, counts = show(demo.out), []
    columns = titles(tab.go(f"entities/{user}").locator(".history > a:has(.column)"))
    for day, words in zip(DAYS, columns, strict=True):
        count, parts = len(demo.days[day].get(user, ())), words.split("; ")
        assert words.startswith(day) and ("Absent" in words) == (not count)
        assert (f"usually {middle(counts)}" in parts) if len(counts) >= 3 else "usually" not in words
        if count:
            peers = demo.members(day, demo.scores[day, user]["group"])
            assert f"its group, {middle([len(demo.days[day][peer]) for peer in peers])}" in parts
            assert f"{count} records" in parts
            counts.append(count)
    expect(tab.main.locator(".heading")).to_contain_text(f"{sum(counts)} records in {len(counts)} windows")


def test_a_group(show, demo):
    tab, day = show(demo.out), DAYS[9]
    group = demo.scores[day, "u0017"]["group"]
    sizes = [f"{each}: {len(demo.members(each, group))} members" for each in DAYS]
    assert titles(tab.go(f"groups/{group}?window={day}").locator(".sizes a")) == sizes
    events = [event for user in demo.members(day, group) for event in demo.days[day][user]]
    shares = [item.locator("> span").all_text_contents() for item in tab.main.locator(".shares li").all()]
    named = [(value, share) for value, share in shares if value.split()[0] in story.FIELDS["attributes"]]
    assert named and all(number(share) == percentage(events, value) for value, share in named)
    members = cells(tab, "Members")
    assert len(members) == 50 and all(int(row[2]) == len(demo.days[day][row[0]]) for row in members)
    tab.go("groups")
    [listed] = [row for row in cells(tab, "All groups") if row[0] == f"Group {group}"]
    assert int(listed[2]) == round(sum(len(demo.members(each, group)) for each in DAYS) / len(DAYS))


def check_drift(tab, demo, alert):
    day, evidence = alert["window_start"][:10], alert["evidence"]
    before = DAYS[DAYS.index(day) - 1]
    peers, joined = (set(demo.members(before, evidence[key]["id"])) for key in ("left", "joined"))
    owners = [alert["entity"]], peers - {alert["entity"]}, joined
    checked = 0
    for value, _estimate, *shares in cells(tab, "What changed"):
        if value.split()[0] in story.FIELDS["attributes"]:
            checked += 1
            assert list(map(number, shares)) == [
                percentage(up_to(demo, alert, each), value) for each in owners
            ]
    return checked


def check_activity(tab, demo, alert):
    events = up_to(demo, alert, [alert["entity"]])
    measures = {
        "records$": lambda _: len(events),
        "records with ": lambda value: len(holding(events, value)),
        "total ": lambda field: sum(event[field] for event in events),
        "largest ": lambda field: max(event[field] for event in events),
    }
    checked = [
        number(observed) == measure(signal[found.end() :])
        for signal, observed, *_ in cells(tab, "What is unusual")
        for words, measure in measures.items()
        if (found := re.search(f": {words}", signal))
    ]
    assert all(checked), alert["summary"]
    return len(checked)


def test_every_alert(show, demo):
    tab = show(demo.out)
    pictures = {"entity.unusual": "What is unusual", "record.outlier": "What is odd"}
    checks = {"entity.drifted": check_drift, "entity.unusual": check_activity}
    checked = Counter()
    for alert in (alert for alert in demo.alerts if alert["risk"]):
        tab.go(f"alerts/{alert['id']}?all=The+events+behind+it")
        assert tab.rows(pictures.get(alert["type"], "What changed")).count()
        expect(tab.main).not_to_contain_text(re.compile("undefined|NaN|object"))
        assert alert["summary"] in explain_subject(demo.out, alert["id"])
        if alert["entity"] and alert["type"] in checks:
            checked[alert["type"]] += checks[alert["type"]](tab, demo, alert)
        columns, rows = tab.card("The events").locator("th").all_inner_texts(), cells(tab, "The events")
        assert rows
        for shown in (dict(zip(columns, row, strict=True)) for row in rows):
            event = demo.events[int(shown["Position in the source"].removeprefix("log.jsonl:")) - 1]
            assert event["ts"].replace("T", " ").startswith(shown["Time"])
            assert (shown["user"], shown["ticket"]) == (event["user"], event["ticket"])
            assert alert["entity"] in (None, event["user"])
            assert shown["resources"].split(", ") == event["resources"]
            assert number(shown["bytes"]) == event["bytes"]
    assert all(checked[kind] >= 3 for kind in checks)


def test_no_field_is_stored_that_was_not_chosen(demo):
    assert "ticket" in json.dumps(demo.alerts)
    assert not [path.name for path in demo.out.iterdir() if UNCHOSEN.encode() in path.read_bytes()]
