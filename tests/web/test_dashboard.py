"""What only the dashboard does in a browser: it updates, it takes feedback, and it asks for its token."""

import os
from contextlib import closing

from playwright.sync_api import expect

from peerdrift.core.feedback import Label, Silence
from peerdrift.jobs.locks import lock_folder
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.feedback_log import FeedbackLog
from tests.web.sample import DRIFTS, add_alerts, drift, given, unusual, window, write_history


def test_a_new_alert_appears_without_disturbing_a_search(serve, folder):
    tab = serve(folder)
    search = tab.go("alerts").get_by_label("Search alerts")
    search.fill("left")
    expect(tab.rows("Alerts")).to_have_count(5)
    with closing(AlertLog(folder / "history.db")) as log:
        log.append([drift("user11", day=3)])
    expect(tab.rows("Alerts").first).to_contain_text("user11 left")
    expect(search).to_be_focused()
    expect(search).to_have_value("left")


def test_labels_and_silences_reach_the_feedback_log(serve, folder):
    tab, alert = serve(folder), DRIFTS[0]
    tab.go(f"alerts/{alert.id}").get_by_role("button", name="False alarm").click()
    expect(tab.main.locator(".lead")).to_contain_text("labelled false")
    tab.main.get_by_role("button", name="Silence").click()
    expect(tab.page.locator("#message")).to_contain_text("Silenced entity")
    label, silence = given(folder)
    assert label == Label(alert, is_true=False)
    assert silence.mutes(alert) and not silence.mutes(DRIFTS[1])

    tab.go("feedback").get_by_role("button", name="Lift").click()
    expect(tab.card("Silences").first).to_contain_text("Nothing is silenced")
    assert not given(folder)[-1].mutes(alert)
    tab.main.get_by_label("Any group").fill("2")
    tab.main.get_by_role("button", name="Silence", exact=True).click()
    expect(tab.main).to_contain_text("in force")
    assert given(folder)[-1].parts == (None, 2, None, None, "user")
    tab.go("alerts?status=false")
    expect(tab.rows("Alerts")).to_have_count(1)


def test_a_label_can_be_taken_back_once_its_alert_is_gone(serve, folder):
    gone = drift("user03", day=0)
    with closing(FeedbackLog(folder / "history.db")) as log:
        log.add(Label(gone, is_true=False))
    tab = serve(folder)
    tab.go("feedback").get_by_role("link", name="user03 left").click()
    tab.main.locator("button[aria-pressed=false]").first.click()
    expect(tab.main.locator(".lead")).to_contain_text("labelled true")
    tab.main.get_by_role("button", name="Clear").click()
    expect(tab.main.locator(".lead")).not_to_contain_text("labelled")
    assert given(folder)[-2:] == [Label(gone, is_true=True), Label(gone, is_true=None)]


def test_a_link_opens_its_alert_once_the_token_is_given(serve, folder):
    tab = serve(folder, token="the right tökén")
    tab.go(f"alerts/{DRIFTS[1].id}").get_by_label("Token").fill("wrong")
    tab.page.keyboard.press("Enter")
    expect(tab.main).to_contain_text("not the right one")
    tab.main.get_by_label("Token").fill("the right tökén")
    tab.page.keyboard.press("Enter")
    expect(tab.main.locator("h1")).to_have_text("Drifter =1+1")
    tab.page.reload()
    expect(tab.main.locator("h1")).to_have_text("Drifter =1+1")
    tab.page.get_by_role("button", name="Sign out").click()
    expect(tab.main.locator("h1")).to_have_text("This dashboard needs its token")
    tab.errors[:] = [error for error in tab.errors if "401" not in error]


def test_feedback_on_a_host_names_its_field_and_may_cover_everybody(serve, tmp_path):
    alert = unusual("user07", field="host")
    add_alerts(write_history(tmp_path, entity_fields=("user", "host")), alert)
    tab = serve(tmp_path)
    tab.go(f"alerts/{alert.id}").get_by_role("button", name="False for everybody").click()
    expect(tab.main.locator(".lead")).to_contain_text("labelled false for everybody")
    tab.main.get_by_role("button", name="Silence").click()
    expect(tab.page.locator("#message")).to_contain_text("field host")
    label, silence = given(tmp_path)
    assert label == Label(alert, is_true=False, everybody=True)
    assert silence.mutes(alert) and not silence.mutes(unusual("user07"))


def test_a_double_click_lifts_one_silence(serve, folder):
    with closing(FeedbackLog(folder / "history.db")) as log:
        for name in ("user01", "user02"):
            log.add(Silence(window(99).start, name, field="user"))
    tab = serve(folder)
    tab.go("feedback").get_by_role("button", name="Lift").first.hover()
    for count in (1, 2):
        tab.page.mouse.down(click_count=count)
        tab.page.mouse.up(click_count=count)
        expect(tab.main.get_by_role("button", name="Lift")).to_have_count(1)
    tab.go("feedback")
    assert [silence.entity for silence in given(folder) if not silence.until] == ["user01"]


def test_it_says_when_the_run_is_not_running(serve, folder):
    lock = lock_folder(folder, "DIR")
    tab = serve(folder)
    expect(tab.card("Pipeline health")).to_contain_text("Staterunning")
    os.close(lock)
    expect(tab.main).to_contain_text("The run is not running")
