import shutil

import pytest

from tests.simulator.helpers import gpuplan

TEAM = "<script>document.title='x'</script>"


@pytest.fixture
def report(tmp_path):
    (trace := tmp_path / "jobs.csv").write_text(f"team,submit,duration,gpus\n{TEAM},0,5h,8\nb,60,4h,4\nb,90,60,1\n")
    gpuplan("simulate", trace, "--nodes", 1, "--policy", "fifo,fairtree", "--report", path := tmp_path / "report.html")
    return path


def test_the_report_holds_no_script_and_no_link(report):
    page = report.read_text()
    assert "&lt;script&gt;" in page and "fairtree" in page
    assert not any(mark in page for mark in ("<script", "src=", "href=", "url("))


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_it_shows_in_a_browser_at_a_phones_width(report):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert (page.title(), requests) == ("gpuplan: jobs.csv", [report.as_uri()])
        assert page.get_by_role("rowheader", name=TEAM).or_(page.get_by_role("cell", name=TEAM)).first.is_visible()
        assert page.locator("svg.chart:visible").count() == 2 + 2
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
