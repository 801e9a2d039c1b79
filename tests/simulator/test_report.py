"""The HTML report, its charts, and the terminal's table."""

import html
import re
from xml.etree import ElementTree

import pytest

from gpuplan.api.cli._table import figure_table, table
from gpuplan.scenarios.reports import charts, words
from gpuplan.scenarios.reports.charts import Series, line_chart
from gpuplan.scenarios.simulator.workload.settings import BASELINES, ENGINES, HISTORY
from tests.service.browsers import chromium
from tests.simulator.helpers import gpuplan

TEAM = "<script>document.title='x'</script>"
# One node. Really b went first, at once, and the other team waited 4 h. In order of arrival it is b that waits, 5 h.
JOBS = f"team,submit,start,end,gpus\n{TEAM},0,4h,9h,8\nb,0,0,4h,4\n"


def report_of(folder, jobs, *options):
    (trace := folder / "jobs.csv").write_text(jobs)
    gpuplan("simulate", trace, "--nodes", 1, "--epoch", "events", *options, "--report", path := folder / "report.html")
    return path


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<style.*</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return report_of(tmp_path_factory.mktemp("report"), JOBS, "--policy", "fifo,fairtree")


def test_the_report_holds_no_script_no_outside_link_and_no_tooltip(report):
    page = report.read_text()
    assert "&lt;script&gt;" in page and "fairtree" in page
    assert not any(mark in page for mark in ("<script", "src=", "url(", 'title="'))
    assert set(re.findall('href="(.*?)"', page)) == {f"#{name}" for name in re.findall(' id="(.*?)"', page)}


def test_it_opens_with_what_would_have_changed_and_what_was_made_up(report):
    page = report.read_text()
    assert re.findall("<h2>(.*)</h2>", page)[:2] == ["What would have changed", "What was made up"]
    text = text_of(page)
    assert "would have been 2.5 h, and really was 2.0 h. Of 2 teams, 1 would have waited less and 1 longer." in text
    assert f"{TEAM} 1 0 → 0 4.0 h → 0 s" in text and " b 1 0 → 0 0 s → 5.0 h" in text
    assert '<span class="better">0 s</span>' in page and '<span class="worse">5.0 h</span>' in page
    assert "Shares are made up" in text.partition("What was run")[0]
    assert "less room" not in text


def test_nothing_is_green_for_a_team_whose_large_job_was_refused_and_the_teams_add_up(tmp_path):
    jobs = "team,submit,start,end,gpus\nbig,0,90h,91h,16\nbig,0,9h,10h,1\nsmall,0,5h,6h,1\nstray,0,0,1h,1\n"
    cluster = "now: 2026-01-01\nnodes: [{id: n, gpus: 8}]\nbudgets: [{id: big, share: 1}, {id: small, share: 1}]"
    (tmp_path / "cluster.yaml").write_text(cluster)
    (trace := tmp_path / "jobs.csv").write_text(jobs)
    gpuplan("simulate", trace, "--cluster", tmp_path / "cluster.yaml", "--policy", "fifo", "--report", tmp_path / "r")
    rows = re.findall(r'<th>([\w ]+)</th><td data-head="Jobs">(\d+)(.*?)</tr>', (tmp_path / "r").read_text(), re.DOTALL)
    found = [(name, int(count), "better" in cells, "worse" in cells) for name, count, cells in rows]
    assert found[:3] == [("All teams", 4, False, True), ("big", 2, False, True), ("small", 1, True, False)]
    assert found[3][:2] == ("Jobs with no team", 1)


def test_it_says_when_the_history_had_a_larger_cluster(tmp_path):
    text = text_of(report_of(tmp_path, "submit,start,end,gpus\n0,0,1h,8\n0,0,1h,8\n", "--policy", "fifo").read_text())
    assert "really held 200% of the simulated GPUs" in text


def test_with_no_starts_nothing_is_compared_and_teams_that_got_their_due_show_their_hours(tmp_path):
    text = text_of(
        report_of(tmp_path, "team,submit,duration,gpus\na,0,10h,2\nb,0,10h,6\n", "--policy", "fifo").read_text()
    )
    assert "would have" not in text.replace("better packing would have", "")
    assert "20 h for 20 owed" in text and "60 h for 60 owed" in text


def test_a_teams_charts_share_their_axes(tmp_path):
    # Really the two jobs ran one after the other, and FIFO runs them at once.
    page = report_of(tmp_path, "submit,start,end,gpus\n0,0,5h,4\n0,5h,10h,4\n", "--policy", "fifo").read_text()
    real, replayed = (re.findall("<text.*?</text>", chart) for chart in re.findall('<svg[^>]*"GPUs held by.*', page))
    assert real == replayed != []


def test_every_policy_is_explained(report):
    assert set(words.POLICIES) == {*ENGINES, *BASELINES, HISTORY}
    assert all(said in text_of(report.read_text()) for said in (words.POLICIES["fairtree"], words.TERMS["SIF"]))


@pytest.mark.browser
def test_it_shows_in_a_browser_at_a_phones_width(report):
    with chromium() as browser:
        page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert (page.title(), requests) == ("gpuplan: jobs.csv", [report.as_uri()])
        assert page.locator("table.changes th", has_text=TEAM).first.is_visible()
        page.get_by_role("link", name="GPUs over time").click()
        page.locator("#charts ~ details summary").last.click()
        assert page.locator("svg.chart:visible").count() == 2 + 2 * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator(".stacked").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")
        assert page.locator("svg.chart text").first.bounding_box()["height"] >= 11


def test_a_chart_puts_values_where_its_axes_say():
    points = [(0, -10), (5 * 86_400, 20), (10 * 86_400, 40)]
    svg = ElementTree.fromstring(line_chart([Series(points)], label="<a>", height=220, x_ticks=charts.elapsed))
    ticks = {text.text: (text.get("x"), text.get("y")) for text in svg.iter("text")}
    drawn = [point.split(",") for point in next(svg.iter("polyline")).get("points").split()]
    assert [f"{y}%" for _, y in drawn] == [ticks[value][1] for value in ("\N{MINUS SIGN}10", "20", "40")]
    assert (f"{drawn[-1][0]}%", drawn[1][0], svg.get("aria-label")) == (ticks["10 d"][0], "50.0", "<a>")


@pytest.mark.parametrize("points", [[], [(1.8e9, 0)], [(1.8e9, 5), (1.8e9 + 1, 5)], [(0, 1e-9), (4e9, 1e15)]])
def test_a_chart_of_few_or_extreme_points_is_drawn(points):
    svg = ElementTree.fromstring(line_chart([Series(points, area=True)], label="", height=100))
    places = [float(n) for line in svg.iter("polyline") for n in re.split("[ ,]", line.get("points"))]
    assert len(places) == 4 * bool(points) and all(0 <= place <= 100 for place in places)


def test_a_narrow_terminal_wraps_heads_lists_and_text_but_cuts_no_figure(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    cells = [
        ["Team", "Policy", "Owed hours delivered, day by day", "Solver statuses"],
        ["視覚", "fifo", "1,234.5 h", "10 optimal, 2 fallback"],
    ]
    assert list(figure_table(cells)) == [
        "              Owed hours",
        "              delivered,       Solver",
        "Team  Policy  day by day     statuses",
        "視覚  fifo     1,234.5 h  10 optimal,",
        "                           2 fallback",
    ]
    assert list(table(["", ""], [[1000, "word " * 12 + "\x1b"]])) == [
        "1,000  " + "word " * 9 + "word",
        "       word word \\x1b",
    ]
