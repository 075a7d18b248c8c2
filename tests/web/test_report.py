from contextlib import closing

from playwright.sync_api import expect

from peerdrift.state.alert_log import AlertLog
from peerdrift.state.history import History
from peerdrift.web.report import write_report
from tests.web.sample import DRIFTS, NAMES, odd_record, window


def test_it_is_one_file_that_asks_for_nothing_and_leaves_nothing(tab, folder):
    path = write_report(folder)
    tab.open(path.as_uri()).go(f"alerts/{DRIFTS[0].id}")
    expect(tab.main).to_contain_text(f"peerdrift label DIR {DRIFTS[0].id}")
    expect(tab.main).not_to_contain_text("holds only")
    assert tab.requests == [path.as_uri()]
    assert sorted(file.name for file in folder.iterdir()) == ["history.db", "report.html"]


def test_it_stays_small_keeps_the_highest_of_each_type_and_says_what_it_leaves_out(tab, folder):
    bulky = [odd_record("<" * 1000 + str(n), 1000 + n) for n in range(1500)]  # 27 MB once escaped
    with closing(AlertLog(folder / "history.db")) as log:
        log.append([*bulky, odd_record("<" * 1_000_000, 9999)])
    path = write_report(folder)
    assert path.stat().st_size < 15_000_000
    expect(tab.open(path.as_uri()).main).to_contain_text("of 1,562 alerts (the highest of each type)")
    for alert in (bulky[-1], DRIFTS[0]):
        expect(tab.go(f"alerts/{alert.id}").locator(".lead")).to_have_text(alert.summary)
    expect(tab.go(f"alerts/{bulky[0].id}")).to_contain_text("is not in this report")


def test_it_holds_those_whom_its_first_page_names(tab, folder, monkeypatch):
    monkeypatch.setattr("peerdrift.web.report.MOST_ENTITIES", 3)
    with AlertLog(folder / "history.db") as log:
        log.forget_before("9999", log.last_position())
    with History(folder / "history.db") as history:
        history.forget_from(window(2).start)
    tab.open(write_report(folder).as_uri()).main.locator(".map .name").first.click()
    expect(tab.main.locator("h1")).to_have_text("user56")
    assert tab.go("entities").locator(".name").all_inner_texts() == [*NAMES[:3], "user56"]


def test_it_does_not_deny_the_members_that_it_left_out(tab, folder, monkeypatch):
    monkeypatch.setattr("peerdrift.web.report.MOST_WINDOWS", 8)
    tab.open(write_report(folder).as_uri()).go("groups/1?window=2025-01-04")
    expect(tab.card("Members").last).to_contain_text("This report holds none of them.")
    expect(tab.go("entities/user07")).to_contain_text("is not in this report")
