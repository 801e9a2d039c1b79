"""The published results are those of the published data."""

import json
import shutil
from pathlib import Path

from tests.tools.results import page

TOP = Path(__file__).parents[3]


def test_the_page_the_headlines_and_the_charts_follow_from_the_data(tmp_path):
    (tmp_path / "docs/images").mkdir(parents=True)
    shutil.copy(TOP / "README.md", tmp_path)
    parts = json.loads((TOP / "docs/results.json").read_text())
    page.write(parts, tmp_path)
    for name in ("README.md", "docs/results.md"):
        assert (tmp_path / name).read_text() == (TOP / name).read_text()
    charts = [{chart.name for chart in (top / "docs/images").glob("*.svg")} for top in (tmp_path, TOP)]
    assert charts[0] == charts[1]
