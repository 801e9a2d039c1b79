"""What a job is told whose budget is no leaf."""

import pytest

import gpuplan


@pytest.mark.parametrize(
    ("budget", "remedy"),
    [
        ("VISION", "Did you mean Vision?"),
        ("vison", "Did you mean Vision?"),
        ("lab", "Name a budget that has no children."),
        ("other", "Name one that is in the tree, or add it."),
    ],
)
def test_the_warning_names_the_remedy(budget, remedy):
    budgets = [{"id": "lab", "share": 1}, {"id": "Vision", "share": 1, "parent": "lab"}]
    jobs = [{"id": "j", "budget": budget, "gpus_per_instance": 1}]
    snapshot = {"now": "2026-10-09T12:00:00Z", "nodes": [{"id": "n", "gpus": 8}], "budgets": budgets, "jobs": jobs}
    (warning,) = gpuplan.plan(snapshot, "greedy").warnings
    assert warning.endswith(remedy)
