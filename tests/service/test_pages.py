"""The pages, in Chromium."""

import os
import re
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from gpuplan.scenarios.bench.generator import by_name
from tests.service.labs import Lab, at, job, ok
from tests.service.servers import serve

SCRIPT = "<script>alert(1)</script>"
HOSTILE = [SCRIPT, "=cmd()", '"><img src=x onerror=alert(1)>', "{{7*7}}&amp;#?/é"]
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("GPUPLAN_TEST_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails its test on a console error or a dialog, or if it asks another origin for anything."""
    page, troubles, origins = browser.new_page(viewport={"width": 1280, "height": 900}), [], set()
    page.on("console", lambda message: troubles.append(message.text))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert (troubles, len(origins)) == ([], 1)


@pytest.fixture(scope="module")
def hostile(plain):
    """Every budget, node, rack, GPU type and job has a hostile name."""
    nodes = [{"id": f"{name}[1-2]", "gpus": 8, "domain": name, "gpu_type": name} for name in HOSTILE]
    lab = Lab(plain, "hostile", nodes).create([{"id": name, "share": 1} for name in HOSTILE])
    running = [job(name, name, since=-1, on=[f"{name}1", f"{name}2"]) for name in HOSTILE]
    pending = [job(f"{name} too", name, gpu_types=[name]) for name in HOSTILE]
    lab.epoch(0, *running, *pending, job("stray", f"{SCRIPT}?"))
    return lab


def test_names_stay_text_in_exports(hostile):
    rows = hostile.ledger()
    assert {row["job"] for row in rows} == {row["budget"] for row in rows} == {*HOSTILE, "'=cmd()"} - {"=cmd()"}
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
    for name in HOSTILE:
        views += [("/budget", {"id": name}, name), ("/queue", {"q": name}, name)]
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
def test_pages_show_a_cluster_with_nothing_in_it(plain, settings):
    lab = Lab(plain, f"empty-{next(iter(settings))}", nodes=[]).create()
    ok(lab.put(**settings))
    assert "No epoch yet" in plain.http.get("/").text
    lab.epoch(0)
    for path in ("", "/nodes", "/queue", "/plans", "/ask?gpus_per_instance=1"):
        assert plain.http.get(f"/clusters/{lab.name}{path}").status_code == 200


@pytest.mark.browser
def test_a_researcher_finds_their_hours_their_job_and_its_date(page, plain):
    lab = Lab(plain, "tour").create()
    for hours in (0, 0.5):
        lab.epoch(
            hours, job("long", since=-1, on=["n1", "n2"]), job("gang", "b", instances=2), job("idle", min_runtime=0)
        )
    page.goto(plain.url)
    page.get_by_role("link", name="tour").click()
    expect(page.locator("tbody tr").first).to_contain_text(re.compile(r"50.0%\s+1,344\s+24\s+1,320\s+16\s"))
    page.locator("tbody").get_by_role("link", name="a").click()
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(["long", "a", "24", "", "0"])
    expect(page.locator(".reading title").first).to_have_text(
        "9 Oct 2026, 12:00 UTC: 1,344 entitled, 16 used, 1,328 left"
    )
    page.get_by_role("link", name="Its nodes").click()
    page.locator(".rack a").first.click()
    expect(page.locator("#chosen")).to_contain_text("Promised to gang by 9 Oct 2026, 13:00")
    page.get_by_role("link", name="Queue").click()
    page.get_by_role("searchbox").fill("GANG promised")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text("9 Oct 2026, 13:00")
    page.get_by_role("link", name="Would it start?").click()
    page.get_by_label("Instances").fill("99")
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("#answer")).to_contain_text("No, never")
    page.get_by_role("link", name="Plans").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="snapshot").first.click()
    assert at(0.5) in download.value.path().read_text()
    page.get_by_role("link", name="API").click()
    expect(page.locator("#Snapshot")).to_contain_text("capacity_gpu_hours")
    expect(page.locator("details code").get_by_text("gpuplan solve", exact=True).first).to_be_visible()


@pytest.mark.browser
def test_five_thousand_nodes_fit_one_map_and_the_queue_is_paged(page, plain):
    big = by_name("nvl-5004")
    lab = Lab(plain, "big").create(big["budgets"])
    state = {part: big[part] for part in ("now", "nodes", "jobs")}
    plan = ok(plain.http.post(f"{lab.path}/plan?engine=greedy", json=state))
    page.goto(f"{plain.url}/clusters/big/nodes")
    assert (page.locator(".rack").count(), page.locator(".rack a").count()) == (278, 5004)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    page.goto(f"{plain.url}/clusters/big/queue")
    assert page.locator("tbody tr").count() == 100
    page.get_by_role("searchbox").fill(plan["wait"][-1]["job"])
    page.keyboard.press("Enter")
    expect(page.locator("tbody")).to_contain_text(plan["wait"][-1]["message"])


@pytest.mark.browser
def test_the_demo_fills_every_page_and_leaves_nothing_behind(page, tmp_path):
    with serve(tmp_path, "--demo", env={"TMPDIR": str(tmp_path / "home")}) as server:
        for path, part, least in (
            ("", ".spark", 15),
            ("/nodes", ".rack a", 72),
            ("/queue", ".why", 10),
            ("/plans", ".optimal", 1),
        ):
            page.goto(f"{server.url}/clusters/demo{path}")
            assert page.locator(part).count() >= least
    assert list(server.home.iterdir()) == []
