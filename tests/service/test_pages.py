"""The pages, in Chromium, on a service with tokens."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from gpuplan.api.service.zones import when
from gpuplan.scenarios.bench.generator import by_name
from tests.service.browsers import DESKTOP, PHONE, chromium, overflowing, tab
from tests.service.labs import BUDGETS, Lab, at, ended, job, ok, window
from tests.service.servers import environment, serve

SCRIPT = "<script>alert(1)</script>"
HOSTILE = [SCRIPT, "=cmd()", '"><img src=x onerror=alert(1)>', "{{7*7}}&amp;#?/é"]
TOKENS = {"GPUPLAN_READ_TOKEN": "reader", "GPUPLAN_ADMIN_TOKEN": "operator"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with tab(browser, TOKENS["GPUPLAN_READ_TOKEN"]) as page:
        yield page


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Its own client has the admin token, and the browser has only the read token."""
    with serve(tmp_path_factory.mktemp("guarded"), env=TOKENS) as server:
        server.http.headers["Authorization"] = "Bearer operator"
        yield server


@pytest.fixture(scope="module")
def hostile(guarded):
    """Every budget, node, rack, GPU type, job, user, role, label and booking has a hostile name."""
    nodes = [
        {"id": f"{name}[1-2]", "gpus": 8, "domain": name, "gpu_type": name, "labels": {name: name}} for name in HOSTILE
    ]
    lab = Lab(guarded, "hostile", nodes).create(
        [{"id": name, "share": 1} for name in HOSTILE],
        bookings=[window(50, 51, id=SCRIPT, budget=SCRIPT, nodes=f"{SCRIPT}1")],
        limits=[{"id": SCRIPT}],
    )
    running = [job(name, name, since=-1, on=[f"{name}1", f"{name}2"], user=name) for name in HOSTILE]
    pending = [job(f"{name} too", name, gpu_types=[name], within=name) for name in HOSTILE]
    lab.epoch(0, *running, *pending, job("stray", f"{SCRIPT}?"))
    return lab


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


@pytest.mark.browser
def test_the_browser_asks_for_the_token_and_only_the_right_one_opens_a_page(browser, guarded):
    for password, status in (("reader", 200), ("guess", 401)):
        with browser.new_page(http_credentials={"username": "anyone", "password": password}) as page:
            assert page.goto(guarded.url).status == status


def test_names_stay_text_in_exports(hostile):
    rows = hostile.ledger()
    assert {row["job"] for row in rows} == {row["budget"] for row in rows} == {row["user"] for row in rows}
    assert {row["counts_for"] for row in rows} == {row["job"] for row in rows} == {*HOSTILE, "'=cmd()"} - {"=cmd()"}
    for part in ("snapshot", "plan"):
        reply = hostile.get(f"/epochs/1/{part}")
        assert {budget["id"] for budget in ok(reply)["budgets"]} == set(HOSTILE)
        assert (reply.headers["Content-Type"], reply.headers["X-Content-Type-Options"]) == (
            "application/json",
            "nosniff",
        )


@pytest.mark.browser
def test_names_stay_text_on_every_page(page, hostile):
    views = [("", {}, SCRIPT), ("/plans", {}, SCRIPT), ("/queue", {"running": 1}, SCRIPT)]
    views += [
        ("/changes", {}, SCRIPT),
        ("/calendar", {}, SCRIPT),
        ("/epochs/1", {}, SCRIPT),
        ("/job", {"id": "stray"}, SCRIPT),
    ]
    for name in HOSTILE:
        views += [("/budget", {"id": name}, name), ("/queue", {"q": name}, name)]
        views += [("/job", {"id": name}, name), ("/job", {"id": f"{name} too"}, f"within one {name}")]
        views += [("/nodes", {"node": f"{name}1", "team": name, "q": name}, name)]
    views += [
        ("/ask", {"budget": SCRIPT, "gpus_per_instance": 1, key: SCRIPT}, SCRIPT) for key in ("segment", "gpu_types")
    ]
    for path, query, name in views:
        assert page.goto(f"{hostile.server.url}/clusters/hostile{path}?{urlencode(query)}").ok
        assert name in page.inner_text("main"), path
        assert page.locator("script, main img, [onerror]").count() == 0


def test_a_refusal_is_a_page_for_a_browser_with_its_text_escaped(hostile):
    reply = hostile.server.http.get("/clusters/hostile/budget", params={"id": "<b>"}, headers={"Accept": "text/html"})
    assert (reply.status_code, "no budget &lt;b&gt;" in reply.text) == (404, True)
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


@pytest.mark.parametrize("settings", [{"budgets": []}, {"policy": {"lookback": 0}}])
def test_pages_show_a_cluster_with_nothing_in_it(guarded, settings):
    lab = Lab(guarded, f"empty-{next(iter(settings))}", nodes=[]).create()
    ok(lab.put(**settings))
    assert "No epoch yet" in guarded.http.get("/").text
    lab.epoch(0)
    for path in ("", "/nodes", "/queue", "/plans", "/calendar", "/epochs/1", "/ask?gpus_per_instance=1"):
        assert guarded.http.get(f"/clusters/{lab.name}{path}").status_code == 200


@pytest.mark.browser
def test_a_researcher_finds_their_hours_their_job_and_its_date(page, guarded):
    lab = Lab(guarded, "tour").create()
    for hours in (0, 0.5):
        lab.epoch(
            hours, job("long", since=-1, on=["n1", "n2"]), job("gang", "b", instances=2), job("idle", min_runtime=0)
        )
    page.goto(guarded.url)
    page.get_by_role("link", name="tour").click()
    expect(page.locator("tbody tr").first).to_contain_text(re.compile(r"50.0%\s+1,344\s+24\s+1,320\s+16\s"))
    page.locator("tbody").get_by_role("link", name="a").click()
    expect(page.locator("#outlays td")).to_have_text(["long", "a", "", "24", "", "0"])
    page.get_by_text("The chart's figures").click()
    expect(page.locator(".figures tr").last.locator("td")).to_have_text(
        ["9 Oct 2026, 12:00 UTC", "1,344", "16", "1,328"]
    )
    page.get_by_role("link", name="Its nodes").click()
    page.locator(".rack a").first.click()
    expect(page.locator("#chosen")).to_contain_text("Promised to gang by 9 Oct 2026, 13:00")
    page.get_by_role("link", name="Queue").click()
    search(page, "GANG promised")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text("9 Oct 2026, 13:00")
    page.get_by_role("link", name="Would it start?").click()
    page.get_by_label("Instances").first.fill("99")
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("#answer")).to_contain_text("No, never")
    page.get_by_role("link", name="Plans").click()
    page.get_by_role("link", name="epoch 2").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="snapshot").first.click()
    assert at(0.5) in download.value.path().read_text()
    page.get_by_role("link", name="API").click()
    expect(page.locator("#Snapshot")).to_contain_text("capacity_gpu_hours")
    expect(page.locator("details code").get_by_text("gpuplan solve", exact=True).first).to_be_visible()


@pytest.mark.browser
def test_a_preempted_job_is_found_with_each_stop_its_cause_and_its_charges(page, guarded):
    lab, whole = Lab(guarded, "story").create(), ["n1", "n2"]
    rival = job("rival", "b", instances=2)
    plan = lab.epoch(0, job("victim", since=-20, on=whole, user="u", min_runtime="9h"), rival)
    lab.epoch(1, job("rival", "b", since=0.25, on=whole), ended=[ended("victim", 0.25, outcome="PREEMPTED")])
    lab.epoch(2, job("rival", "b", since=0.25, on=whole), job("late", instances=2))
    page.goto(f"{guarded.url}/clusters/story/queue")
    search(page, "victim")
    page.get_by_role("link", name="victim").first.click()
    cells = [
        "8 Oct 2026, 16:00 UTC",
        "9 Oct 2026, 12:15 UTC",
        "n[1-2]",
        "16",
        "324",
        re.compile("Preempted.*PREEMPTED"),
    ]
    expect(page.locator("#runs td")).to_have_text(cells)
    expect(page.locator("#runs")).to_contain_text(plan["preempt"][0]["message"])
    expect(page.locator("#events")).to_contain_text("min_runtime is cut")

    page.locator("#runs").get_by_role("link", name="epoch 1").click()
    expect(page.locator("#actions .tag")).to_have_text(["preempted", "starting"])
    expect(page.locator("#score")).to_have_text(re.compile(f"Rights served: .*Worth: {plan['solver']['objective']:,}"))
    path = f"{Path(sys.executable).parent}:{environment()['PATH']}"
    shell = environment(PATH=path, no_proxy="*", GPUPLAN_READ_TOKEN="reader")
    replayed = json.loads(subprocess.check_output(page.inner_text("#replay") + " --json", shell=True, env=shell))
    assert {**replayed, "solver": None} == {**plan, "solver": None}
    assert replayed["solver"]["engine"] == "greedy"

    page.goto(f"{guarded.url}/clusters/story/job?id=late")
    (late,) = ok(lab.get("/forecast"))["jobs"]
    expect(page.locator("#starts b").first).to_have_text(when(datetime.fromisoformat(late["expected_start"]), UTC))


@pytest.mark.browser
def test_search_puts_an_exact_id_first_and_finds_a_users_and_a_divisions_jobs(page, guarded):
    teams = [{"id": name, "parent": "lab", "share": 1} for name in ("x", "y")]
    lab = Lab(guarded, "search").create([{"id": "lab", "share": 1}, *teams, {"id": "collab", "share": 1}])
    ok(lab.import_usage("past", ("x", -2, -1, 4301)))
    jobs = [job("301", "y", since=-1, on=["n1", "n2"], user="al"), job("3010", "collab", user="val")]
    jobs += [job(f"w{number}", "x", user="al" if number == 1 else "bo") for number in range(3)]
    lab.epoch(0, *jobs, job("gone", "y", since=-1, user="al"))
    assert any("4,301" in wait["message"] for wait in lab.epoch(0, *jobs)["wait"])
    page.goto(f"{guarded.url}/clusters/search/queue")
    for text, found in [
        ("301", ["301", "3010"]),
        ("AL", ["w1", "301", "gone"]),
        ("lab", ["w0", "w1", "w2", "301", "gone"]),
        ("lab running", ["301"]),
        ("n2", ["301"]),
    ]:
        search(page, text)
        assert page.locator("td.lead").all_inner_texts() == found, text


@pytest.mark.browser
def test_would_it_start_offers_the_types_and_a_gang_and_shows_its_warnings_and_age(page, guarded):
    nodes = [{"id": "h[1-8]", "gpus": 8, "gpu_type": "H100"}, {"id": "v", "gpus": 4, "gpu_type": "V100"}]
    Lab(guarded, "ask", nodes).create().epoch(0)
    page.goto(f"{guarded.url}/clusters/ask/ask")
    expect(page.locator("[name=gpu_types]").first.locator("option")).to_have_text(["any", "H100", "V100"])
    expect(page.locator("#age")).to_contain_text(re.compile(r"9 Oct 2026, 12:00 UTC, which is\s+\d"))
    page.get_by_label("GPUs an instance").first.fill("64")
    page.get_by_label("Minimum runtime").fill("3d")
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("#answer")).to_contain_text("No, never")
    page.get_by_role("link", name="8 x 8").click()
    expect(page.locator("#answer")).to_contain_text("Yes, now.")
    expect(page.locator("#warnings")).to_contain_text("min_runtime is cut")


@pytest.mark.browser
def test_a_team_lead_sees_users_the_calendar_and_a_change_that_is_pending(page, guarded):
    tree = [{"id": "lab", "share": 1}, BUDGETS[1], {"id": "idle", "parent": "lab", "share": 1}]
    eager = {"id": "eager", "parent": "lab", "share": 1, "used_gpu_hours": 700, "boosts": [window(5, 6, share=3)]}
    lab = Lab(guarded, "lead").create([*tree, eager], maintenance=[window(30, 31, nodes="n2")])
    lab.epoch(0, job("x", "eager", since=-2, user="u"), job("y", "eager", since=-1, on=["n2"], user="v"))
    page.goto(f"{guarded.url}/clusters/lead/budget?id=eager")
    expect(page.locator("#standing")).to_contain_text("still start protected, and are charged")
    assert "free" not in page.inner_text("main")
    expect(page.locator("#users tbody tr")).to_have_text([re.compile(row) for row in ("700", r"u\s+16", r"v\s+8")])
    expect(page.locator("#calendar .tag")).to_have_text(["boost", "maintenance"])
    expect(page.locator("#pending")).to_have_count(0)

    booking = window(1, 2, id="deadline", budget="keen", nodes="n1")
    ok(lab.put(budgets=[*tree, eager | {"id": "keen"}], renamed={"eager": "keen"}, bookings=[booking]))
    page.reload()
    expect(page.locator("#pending")).to_be_visible()
    expect(page.locator("#calendar .tag")).to_have_text(["booking", "boost", "maintenance"])
    expect(page.locator("#outlays .lead")).to_have_text(["Opening balance", "x", "y"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Its ledger as CSV").click()
    assert download.value.path().read_text().count('"keen"') == 2 * 3


def test_every_page_counts_the_same_gpus(guarded):
    lab = Lab(guarded, "count", [{"id": "n1", "gpus": 8}, {"id": "n2", "gpus": 8, "state": "down"}]).create()
    lab.epoch(0, job("x", since=-1), job("y", since=-1, on=["n2"]), job("z", since=-1, on=["n1", "unlisted"]))
    assert re.search(r">count</a>.*?>(\d+ of \d+)<", guarded.http.get("/").text, re.DOTALL)[1] == "8 of 8"
    assert "GPUs in use 8 of 8" in lab.page()
    assert "GPUs in use 8 " in lab.page("/budget", id="a")
    assert "8 of the cluster's 8 GPUs" in lab.page("/nodes")
    assert "8 of 8 GPUs in use" in lab.page("/epochs/1")


@pytest.mark.browser
def test_five_thousand_nodes_fit_one_map_that_can_be_searched(page, guarded):
    big = by_name("nvl-5004")
    for node in big["nodes"]:
        node["domain"] = f"hall-b-row-12-{node['domain']}"
    rename = big["jobs"][0]["budget"]
    big = json.loads(json.dumps(big).replace(f'"{rename}"', '"downstream-group"'))
    lab = Lab(guarded, "big").create(big["budgets"])
    state = {part: big[part] for part in ("now", "nodes", "jobs")}
    plan = ok(guarded.http.post(f"{lab.path}/plan?engine=greedy", json=state))
    promised = {node for wait in plan["wait"] if wait["reservation"] for node in wait["reservation"]["nodes"]}
    page.goto(f"{guarded.url}/clusters/big/nodes")
    assert (page.locator(".rack").count(), page.locator(".rack a").count(), overflowing(page)) == (278, 5004, [])
    last = page.locator(".rack").last
    last.locator("a").last.click()
    expect(page.locator("#chosen")).to_be_in_viewport()
    expect(last.locator("h3")).to_be_in_viewport()

    search(page, "down")
    assert page.locator(".rack a:not(.faint)").count() == page.locator(".rack a.down").count()
    search(page, "promised")
    assert page.locator(".rack a:not(.faint)").count() == len(promised) > 0
    page.locator(".rack a:not(.faint)").last.click()
    expect(page.locator("#chosen")).to_contain_text("Promised to")
    expect(page.get_by_role("searchbox")).to_have_value("promised")

    page.goto(f"{guarded.url}/clusters/big/queue?running=1")
    assert page.locator("tbody tr").count() == 100


@pytest.mark.browser
def test_the_demo_fills_every_page_at_any_size_and_leaves_nothing_behind(page, tmp_path):
    with serve(tmp_path, "--demo", env={"TMPDIR": str(tmp_path / "home"), **TOKENS}) as server:
        server.http.headers["Authorization"] = "Bearer reader"
        plan = ok(Lab(server, "demo").get("/epochs/latest/plan"))
        waiting = next(wait["job"] for wait in plan["wait"] if wait["reason"] != "impossible")
        for path, part, least in (
            ("", "td.spark", 15),
            ("/budget?id=language", "#users a, #calendar .tag", 10),
            ("/queue", "#jobs .why", 5),
            ("/queue?ended=1", "#ended .why", 10),
            (f"/job?id={waiting}", "#starts .figure", 2),
            ("/job?id=gang-1", "#runs .why", 1),
            ("/nodes?node=gb5-01", ".rack a.maintenance, .rack a.booked", 22),
            ("/calendar", "#calendar .tag, #prices, #limits", 5),
            ("/nodes?q=booked", "#matches tbody tr", 4),
            ("/changes", "#changes tbody tr", 1),
            ("/zone", "option", 300),
            ("/plans", ".optimal", 1),
            ("/epochs/1", "#actions .starting", 10),
            ("/ask?budget=video&instances=16&gpus_per_instance=4&min_runtime=8h", "#answer h2", 1),
            ("/../../docs", "details", 15),
            ("/../..", "tbody a", 1),
        ):
            page.goto(f"{server.url}/clusters/demo{path}")
            assert page.locator(part).count() >= least, path
            assert page.locator("[title]").count() == 0
            for size in (PHONE, {"width": 1024, "height": 768}, DESKTOP):
                page.set_viewport_size(size)
                assert overflowing(page) == [], (path, size)
    assert list(server.home.iterdir()) == []
