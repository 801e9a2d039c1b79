"""Each edit in Chromium, as an administrator, as a division's manager and as a reader."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from gpuplan.api.service.managing.actions import ACTIONS
from tests.service.browsers import DESKTOP, PHONE, chromium, overflowing, tab
from tests.service.labs import DIVISIONS, Lab, at, job, ok, window
from tests.service.test_managing import furnish, parts

pytestmark = pytest.mark.browser
PERIOD = {"From": "2026-10-10T08:00", "Until": "2026-10-10T09:30"}
# Where to begin, the row and the link to follow, what to type, and what the change then says.
WAYS = {
    "budgets/shares": ("north", None, None, {"Share of a": "3"}, "The share of a went from 1 to 3."),
    "budgets/add": ("north", None, "Add a budget", {"Name": "d", "Share": "2"}, "d was added under north"),
    "budgets/rename": ("north", "a", "Rename", {"New name": " <i>z "}, "a was renamed to <i>z."),
    "budgets/move": ("north", "b", "Move", {"Under": "a"}, "b was moved from north to a."),
    "budgets/merge": ("north", "a", "Merge", {"Into": "b"}, "a was merged into b."),
    "budgets/remove": ("north", "b", "Remove", {}, "b was removed."),
    "boosts/add": ("north", "a", "Boost", {"Share": "5", **PERIOD}, "a share of 5 from 10 Oct 2026, 08:00 UTC"),
    "boosts/change": ("Calendar", "boost", "Change", {"Share": "6"}, "The share of the boost of b went from 4 to 6."),
    "boosts/remove": ("Calendar", "boost", "Remove", {}, "The boost of b was removed"),
    "bookings/add": (
        "Calendar",
        None,
        "Add a booking",
        {"Name": "demo", "Budget": "c", "Nodes": "n[1-2]", **PERIOD},
        "for c",
    ),
    "bookings/change": ("Calendar", "booking", "Change", {"Nodes": "n2"}, "booking exam went from n1 to n2."),
    "bookings/remove": ("Calendar", "booking", "Remove", {}, "The booking exam was removed"),
    "maintenance/add": ("Calendar", None, "Add maintenance", {"Nodes": "n1", **PERIOD}, "maintenance of n1 was added"),
    "maintenance/change": ("Calendar", "maintenance", "Change", {"Nodes": "n1"}, "maintenance of n1 was added"),
    "maintenance/remove": ("Calendar", "maintenance", "Remove", {}, "The maintenance of n2 was removed"),
    "zone/change": ("UTC", None, "Set the cluster's", {"Time zone": "Asia/Tokyo"}, "went from UTC to Asia/Tokyo."),
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def signed_in(browser, lab, person, path=""):
    with tab(browser, f"{person.lower()}-secret", refusals=True) as page:
        page.goto(f"{lab.server.url}/clusters/{lab.name}{path}")
        yield page


def follow(page, name, within=None):
    (within or page).get_by_role("link", name=name, exact=True).click()


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.click()


def fill_in(page, typed):
    for label, text in typed.items():
        field = page.get_by_label(re.compile(f"^{label}"))
        field.select_option(text) if field.evaluate("field => field.tagName") == "SELECT" else field.fill(text)


def fits(page):
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        assert overflowing(page) == [], (page.url, size)


def walk(page, person, action):
    begin, row, link, typed, _ = WAYS[action]
    follow(page, "Manage" if begin == "north" else begin)
    if (begin, person) == ("north", "Ada"):
        follow(page, "north")
    if link:
        follow(page, link, row and page.locator("tr", has=page.locator("td.lead").get_by_text(row, exact=True)))
    fill_in(page, typed)


def test_every_edit_has_a_way():
    assert WAYS.keys() == ACTIONS.keys() - {"changes/undo"}


@pytest.mark.parametrize(
    ("person", "action"),
    [
        (person, action)
        for action in WAYS
        for person in ("Ada", "Maria")
        if person == "Ada" or ACTIONS[action].for_managers
    ],
)
def test_an_edit_is_previewed_saved_and_taken_back_with_one_click(browser, divided, person, action):
    lab, words = furnish(divided), WAYS[action][-1]
    before = parts(lab)
    with signed_in(browser, lab, person) as page:
        walk(page, person, action)
        fits(page)
        press(page, "Preview")
        expect(page.locator("#change")).to_contain_text(words)
        fits(page)
        assert parts(lab) == before
        page.get_by_label("Reason").fill("<b>Because</b>")
        press(page, "Save")
        for text in (person, words, "<b>Because</b>"):
            expect(page.locator("tr.saved")).to_contain_text(text)
        fits(page)
        assert parts(lab) != before
        press(page, "Take back")
        expect(page.locator("tr.saved")).to_contain_text("Change 3 was taken back.")
        assert parts(lab) == before


@pytest.mark.parametrize("person", ["Rita", "Maria"])
def test_who_may_not_edit_is_offered_nothing_and_a_form_of_anothers_does_nothing(browser, divided, person):
    lab = furnish(divided)
    before, beyond = parts(lab), [one for one in ACTIONS if person == "Rita" or not ACTIONS[one].for_managers]
    with signed_in(browser, lab, person) as page, signed_in(browser, lab, "Ada") as admins:
        for path in ("", "/budget?id=a", "/calendar", "/changes", "/zone"):
            page.goto(f"{lab.server.url}/clusters/{lab.name}{path}")
            assert [action for action in beyond if f"/edit/{action}" in page.content()] == []
        for action in beyond:
            assert page.goto(f"{lab.server.url}/clusters/{lab.name}/edit/{action}").status == 403
            admins.goto(f"{lab.server.url}/clusters/{lab.name}/changes")
            if action in WAYS:
                walk(admins, "Ada", action)
                press(admins, "Preview")
            page.locator("main").evaluate("(main, html) => main.innerHTML = html", admins.inner_html("main"))
            press(page, "Save" if action in WAYS else "Take back")
            expect(page.locator("h1")).to_have_text("Forbidden")
    assert parts(lab) == before


def test_a_reader_is_asked_for_another_token_to_manage(browser, divided):
    for password, status in (("rita-secret", 401), ("maria-secret", 200)):
        with browser.new_page(http_credentials={"username": "anyone", "password": password}) as page:
            assert page.goto(f"{divided.server.url}/clusters/{divided.name}/sign-in").status == status


def test_a_page_of_another_site_cannot_use_a_remembered_password(browser, divided, plain):
    with browser.new_page(http_credentials={"username": "anyone", "password": "ada-secret"}) as page:
        page.goto(f"{divided.server.url}/clusters/{divided.name}/edit/budgets/remove?id=b")
        form = f'<form method="post" action="{page.url}"><input name="id" value="b"><button name="step" value="save">Go'
        page.route(f"{plain.url}/bait", lambda route: route.fulfill(content_type="text/html", body=form))
        page.goto(f"{plain.url}/bait")
        press(page, "Go")
        expect(page.locator("main")).to_contain_text("another site's page")
    assert "b" in divided.tree()


def test_a_stale_form_says_what_changed_and_then_leaves_that_alone(browser, divided):
    with signed_in(browser, divided, "Maria", "/edit/budgets/shares") as page:
        fill_in(page, {"Share of a": "3"})
        press(page, "Preview")
        ok(divided.edit("budgets/shares", "ada-secret", shares={"b": 7}))
        press(page, "Save")
        expect(page.locator("#faults")).to_contain_text("by Ada: The share of b went from 1 to 7.")
        press(page, "Preview")
        press(page, "Save")
    assert (divided.tree()["a"], divided.tree()["b"]) == (("north", 3), ("north", 7))


@pytest.mark.parametrize("nodes_with_no_gpu", [0, 1000])
def test_the_preview_shows_who_would_start_and_stop(browser, divided, nodes_with_no_gpu):
    divided.nodes = [*divided.nodes, *({"id": f"cpu{n}", "gpus": 0} for n in range(nodes_with_no_gpu))]
    ok(divided.put(budgets=[one | {"share": 0} if one["id"] == "south" else one for one in DIVISIONS]))
    divided.epoch(0, job("old", since=-9, on=["n1", "n2"]), job("new", "c", instances=2))
    with signed_in(browser, divided, "Ada", "/edit/budgets/shares") as page:
        fill_in(page, {"Share of south": "3"})
        press(page, "Preview")
        first, second = (page.locator("#effects tbody tr").nth(row).locator("td") for row in (0, 1))
        expect(first).to_have_text(["a", "1,344 → 336", "144", "yes", "none", "none → old"])
        expect(second).to_have_text(["c", "0 → 2,016", "0", "no → yes", "none → new", "none"])
        if nodes_with_no_gpu:
            press(page, "Work them out")
        expect(page.locator("#moved td").last).to_have_text("9 Oct 2026, 12:00 UTC")
        press(page, "Back")
        expect(page.get_by_label("Share of south")).to_have_value("3")


def test_times_are_typed_and_shown_in_the_viewers_zone(browser, divided):
    ok(divided.put(zone="Europe/Berlin", maintenance=[window(9, 10, nodes="n2")]))
    divided.epoch(0, job("x", since=-1, on=["n1", "n2"]), job("gang", "c", instances=2))
    with signed_in(browser, divided, "Ada", "/job?id=gang") as page:
        expect(page.locator("#now")).to_contain_text("15:00 CEST")
        follow(page, "Europe/Berlin")
        page.get_by_label("Show me times in").select_option("America/New_York")
        press(page, "Show")
        expect(page.locator("#now")).to_contain_text("09:00 EDT")
        for name in ("Budgets", "Queue", "Nodes", "Plans", "Would it start?", "Changes", "Calendar"):
            follow(page, name)
            text = re.sub(r"<text .*?</text>", "", page.inner_html("main"))
            assert not re.search(r"\d:\d\d(?! E[DS]T)", text), name
        follow(page, "Add maintenance")
        fill_in(page, {"Nodes": "n1", "From": "2026-11-01T01:30", "Until": "2026-11-01T05:00"})
        press(page, "Preview")
        expect(page.locator("#faults")).to_contain_text("as the clocks change")
        fill_in(page, {"Nodes": "n[1-3]", "From": "2026-10-10T08:00"})
        press(page, "Preview")
        expect(page.locator("#faults")).to_contain_text("does not have: n3")
        fill_in(page, {"Nodes": "n1"})
        press(page, "Preview")
        press(page, "Save")
    assert ok(divided.get())["maintenance"][1]["start"] == at(24)


def test_with_no_tokens_and_no_epoch_the_forms_work_too(browser, plain):
    lab = Lab(plain, "untried").create()
    with signed_in(browser, lab, "anyone", "/changes") as page:
        follow(page, "Manage")
        follow(page, "Add a budget")
        fill_in(page, {"Name": "c", "Share": "2"})
        press(page, "Preview")
        press(page, "Save")
    assert lab.tree()["c"] == (None, 2)
