"""What the dashboard and the report both show, in Chromium."""

import csv
from contextlib import closing
from dataclasses import asdict, replace
from urllib.parse import quote

from playwright.sync_api import expect

from peerdrift.core.spreadsheet import as_text
from peerdrift.core.verdicts import Group
from peerdrift.state.history import History
from tests.web.sample import (
    DRIFTS,
    GROUPS,
    NAMES,
    NEAR_MISS,
    ODD_NAMES,
    ODD_RECORDS,
    SCRIPT,
    add_alerts,
    add_verdict,
    drift,
    verdict,
    window,
    write_history,
)

VIEWS = ["", "alerts", f"alerts/{DRIFTS[0].id}", f"alerts/{ODD_RECORDS[0].id}", "groups", "groups/1"]
VIEWS += ["entities", f"entities/{quote(SCRIPT, safe='')}", "entities/user07", "feedback"]


def export(tab, title):
    with tab.page.expect_download() as download:
        tab.card(title).get_by_role("button", name="CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_overview_leads_from_counts_to_their_alerts(show, folder):
    tab = show(folder)
    assert tab.main.locator(".tile strong").all_inner_texts() == ["1,040", "65", "0", "5", "56"]
    expect(tab.main).to_contain_text("60 of 1,100 rows (5.5%) were rejected or late")
    expect(tab.card("Pipeline health")).to_contain_text("3 alerts waiting")
    expect(tab.rows("Oddest records")).to_contain_text(["not odd enough for an alert"])
    tab.main.get_by_title("2025-01-04: 1 odd record").click()
    expect(tab.rows("Alerts")).to_contain_text(["user58 has bytes 20.muted"])
    expect(tab.go(f"alerts/{NEAR_MISS.id}")).to_contain_text("not odd enough for an alert")


def test_one_stray_date_does_not_squeeze_the_timeline(show, tmp_path):
    with closing(History(write_history(tmp_path) / "history.db")) as history:
        history.count_records({window(15_000): 1}, [window(15_000)])
    lane = show(tmp_path).main.locator(".lane.volume")
    assert lane.locator(".bar").first.bounding_box()["width"] > lane.bounding_box()["width"] / 10


def test_names_stay_text_in_every_view_and_in_their_urls(show, folder):
    tab = show(folder)
    for view in VIEWS:
        assert tab.go(view).locator(".card").count(), view
        assert not tab.main.locator("script, img, b").count(), view
    for name in ODD_NAMES:
        tab.go("entities").get_by_role("link", name=name, exact=True).click()
        expect(tab.main.locator("h1")).to_have_text(name)
    tab.page.reload()
    expect(tab.main.locator(".raised a")).to_have_text(f"{ODD_NAMES[-1]} left group 1 for group 2.")
    for view in ("nowhere", "entities/nobody", "entities/%E0%A4%A", "groups/x", "alerts/0", "constructor"):
        expect(tab.go(view).locator("h1")).to_have_text("Not found")


def test_alerts_are_searched_filtered_and_paged(show, folder):
    tab = show(folder)
    counts = {"": 50, "offset=50": 11, "type=entity": 5, "group=2": 5, "status=muted": 1, "status=true": 0}
    counts |= {"search=ZO%C3%8B+left": 1, "search=*": 0, "search=%25": 1, "entity=user01": 1}
    for query, count in counts.items():
        tab.go(f"alerts?{query}")
        assert tab.rows("Alerts").count() == count, query
    expect(tab.go("alerts?sort=score").locator("tbody tr").first).to_contain_text("user54")
    tab.main.get_by_role("link", name="Next").click()
    expect(tab.main).to_contain_text("51 to 61 of 61")


def test_an_entity_says_why_it_was_flagged_or_not_or_not_judged(show, folder):
    tab = show(folder)
    tab.go("entities/%3D1%2B1")
    assert tab.rows("What changed").locator("td").all_inner_texts() == [
        "app deploy",
        "0%",
        "75%",
        "2%",
        "90%",
    ]
    expect(tab.go("entities/user07").locator(".lead")).to_have_text("Flagged: odd record.")
    expect(tab.rows("Its odd records")).to_contain_text(["107"])
    answer = tab.go("entities/user56").locator(".verdict")
    expect(answer).to_contain_text(
        "Not flagged: too little evidence.No drift raised an alert in this window."
    )
    expect(answer).to_contain_text("Risk 36Drift score 4.50")
    expect(tab.card("beside its peers")).to_contain_text("app invoices60%")
    tab.card("Its timeline").get_by_role("link", name="2025-01-03").click()
    expect(answer).to_contain_text("The lowest drift score that was flagged in this window is 9.")
    tab.card("Its timeline").get_by_role("link", name="2025-01-01").click()
    expect(answer).to_contain_text("Not judged for drift: new entity.")
    expect(tab.main).not_to_contain_text("no verdict")
    expect(tab.go("entities/user07?window=2024-12-01T00:00:00Z")).to_contain_text(
        "no verdict on it for the window of 2024-12-01"
    )


def test_the_flow_pages_through_all_windows_and_leads_to_drifters_and_members(show, tmp_path):
    tab = show(write_history(tmp_path, days=30))
    expect(tab.go("groups").locator(".flow")).to_contain_text("01-30")
    assert not tab.main.locator(".drifter").count()
    tab.main.get_by_role("link", name="Earlier").click()
    expect(tab.main.locator(".flow")).to_contain_text("01-04")
    tab.main.get_by_role("link", name="Earlier").click()
    expect(tab.main.locator(".drifter")).to_have_count(5)
    tab.main.get_by_role("link", name="=1+1 left group 1 in").locator("circle").click()
    expect(tab.card("A new kind")).to_contain_text(f"Of evidence{SCRIPT}")
    tab.card("The move").get_by_role("link", name="Group 2").click()
    expect(tab.rows("Members")).to_contain_text(["from group 1"] * 5)
    expect(tab.card("Telling values")).to_contain_text("app deploy90%")


def test_a_table_exports_all_its_pages_as_text(show, folder):
    tab = show(folder)
    tab.go("entities")
    assert sorted(row["Entity"] for row in export(tab, "Entities")) == sorted(map(as_text, NAMES))
    tab.go("entities/user01")
    assert [(row["app"], row["bytes"]) for row in export(tab, "Its odd records")] == [("'@SUM(A1)", "101")]
    assert export(tab, "Its windows")[0]["Drift score"] == "-1"


def test_populations_are_kept_apart(show, tmp_path):
    tab = show(write_history(tmp_path, populations=("", "a&b")))
    tab.go("entities?search=%3D1")
    tab.rows("Entities").get_by_role("link").first.click()
    expect(tab.main.locator(".heading")).to_contain_text("tenant a&b")
    expect(tab.rows("Its alerts")).to_have_count(1)
    tab.go("entities/%3D1%2B1?population=")
    expect(tab.rows("Its windows")).to_have_count(4)
    expect(tab.rows("Its alerts")).to_have_count(0)
    assert not tab.go("groups").locator(".drifter").count()
    tab.main.get_by_label("Population").select_option("a&b")
    expect(tab.main.locator(".drifter")).to_have_count(5)


def test_a_comparison_shows_gains_losses_and_precision(show, folder):
    precision = {"this": {"true": 1, "false": 3}, "other": {"true": 0, "false": 0}}
    changes = {"gained": [asdict(drift("user03"))], "lost": [asdict(alert) for alert in DRIFTS[:2]]}
    changes |= {"other_learned_anew": True, "range": ["2025-01-02T00:00:00Z", "2025-01-04T00:00:00Z"]}
    changes["settings"] = [{"key": "[window] size", "this": "1d", "other": "1w"}]
    with closing(History(folder / "history.db")) as history:
        history.set_facts(
            mode="replay", comparison={"other": "b.toml", "kept": 59, "precision": precision, **changes}
        )
    tab = show(folder)
    tab.page.get_by_role("link", name="Comparison").click()
    expect(tab.main.locator(".tile strong")).to_have_text(["59", "1", "2"])
    expect(tab.rows("Precision")).to_have_text(["These611325%", "b.toml6000no labels"])
    expect(tab.main).to_contain_text("b.toml cannot use the live run's state")
    expect(tab.main.locator(".heading")).to_contain_text("2025-01-02 to 2025-01-04")
    expect(tab.rows("Settings that differ")).to_have_text(['[window] size"1d""1w"'])
    tab.card("Gained").get_by_text("user03 left").click()
    expect(tab.card("Gained").get_by_text("75%")).to_be_visible()


def test_an_alert_that_is_not_found_may_be_past_the_retention(show, folder):
    with closing(History(folder / "history.db")) as history:
        history.forget_before(window(2).start)
    expect(show(folder).go("alerts/0123456789abcdef")).to_contain_text("before 2025-01-03 are past")


def test_a_history_with_nothing_in_it_yet_has_every_view(show, tmp_path):
    History(tmp_path / "history.db").close()
    tab = show(tmp_path)
    for view in ("", "alerts", "groups", "entities", "feedback"):
        assert tab.go(view).locator(".empty").count(), view


def test_no_view_is_wider_than_a_phone(serve, folder):
    tab = serve(folder)
    tab.page.set_viewport_size({"width": 360, "height": 700})
    for view in VIEWS:
        tab.go(view)
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 360, view


def test_it_follows_the_dark_theme_and_the_keyboard(serve, folder):
    tab = serve(folder)
    tab.page.emulate_media(color_scheme="dark")
    expect(tab.page.locator("html")).to_have_css("background-color", "rgb(15, 18, 24)")
    tab.page.get_by_label("Switch between").press("Enter")
    expect(tab.page.locator("html")).to_have_css("background-color", "rgb(245, 246, 248)")
    tab.go("alerts")
    tab.page.keyboard.type("/user33")
    expect(tab.rows("Alerts")).to_have_count(1)
    for key in ["Enter", "j", "Enter"]:
        tab.page.keyboard.press(key)
    expect(tab.main.locator("h1")).to_have_text("Odd record user33")
    tab.page.reload()
    expect(tab.page.locator("html")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_a_group_opens_on_a_window_that_was_not_cut_short(show, folder):
    with History(folder / "history.db") as history:
        history.count_records({window(4): 2}, [window(4)])
        add_verdict(history, "", replace(verdict(4), group_list=[replace(GROUPS[0], size=2)]))
    expect(show(folder).go("groups/1")).to_contain_text("60 members in the window of 2025-01-04")


def test_a_phone_keeps_the_names_of_the_flow_and_the_lane_of_a_small_group_that_shifted(serve, folder):
    groups = [Group(n, f"team {n}", 200 - n, {}) for n in range(3, 70)]
    with History(folder / "history.db") as history:
        for day in range(4, 12):
            history.count_records({window(day): 2}, [window(day)])
            add_verdict(history, "", replace(verdict(day), group_list=groups))
    shift = replace(drift("", day=9), type="group.shifted", entity=None, evidence={"group": {"id": 69}})
    add_alerts(folder, shift)
    tab = serve(folder)
    tab.page.set_viewport_size({"width": 390, "height": 700})
    name = tab.go("groups").get_by_role("link", name="Group 69: team 69")
    name.scroll_into_view_if_needed()
    tab.main.locator(".shifted").scroll_into_view_if_needed()
    assert tab.main.locator(".diagram .scroll").evaluate("box => box.scrollLeft") > 0
    expect(name).to_be_in_viewport()
