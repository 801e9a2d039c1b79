"""Saved clusters that were once planned wrongly, each with its right answer."""

from pathlib import Path

import pytest

from tests.k8s.saved import NOW, Seen, command

FOLDER = Path(__file__).parent / "faults"
# The nodes of each start, or their number where several are right, and the reason of each wait.
ANSWERS = {
    "affinity-broken": ({}, {"a/jobset/js": "impossible"}),
    "cpu-pod-in-the-way": ({}, {"llm/pod/train": "capacity"}),
    "jobset-exclusive": ({"a/jobset/js": 4}, {}),
    "jobset-split": ({}, {"a/jobset/js": "impossible"}),
    "kai-subgroups": ({}, {"a/gang/pd": "impossible"}),
    "kueue-topology": ({}, {"a/job/tas": "impossible"}),
    "leader-fits-nowhere": ({}, {"llm/gang/ring": "impossible"}),
    "leader-own-selector": ({"llm/gang/ring": ["g1", "g2", "g3"]}, {}),
    "lws-half-a-group": ({"serve/lws/chat-0": 2}, {"serve/lws/chat-1": "capacity"}),
    "native-1.35": ({}, {"a/podgroup/w.g": "impossible"}),
    "never-preempts-own-team": ({}, {"lab/pod/urgent": "capacity"}),
    "nominated": ({}, {"a/pod/new": "capacity"}),
    "ray-split": ({}, {"a/raycluster/ray": "impossible"}),
    "renamed-gpu-resource": ({"render/pod/frames": ["named1"]}, {}),
    "resize-down-not-done": ({}, {"llm/pod/train": "capacity"}),
    "rl-unlike": ({"a/gang/rl": 6}, {}),
    "role-minimum-wrong-pods": ({"rl/gang/ppo": ["g1", "g1"]}, {}),
    "sweep-stuck": ({"a/job/sweep": 3}, {}),
    "time-sliced-node": ({"ci/pod/allreduce-test": ["whole1"]}, {}),
}


@pytest.mark.parametrize("saved", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_right_answer(saved):
    starts, waits = ANSWERS[saved.stem]
    plan = Seen(command("snapshot", "--nodes", saved, "--pods", saved, "--now", NOW, "--min-runtime=1h")).plan()
    found = {s.job: len(s.nodes) if isinstance(starts.get(s.job), int) else s.nodes for s in plan.start}
    assert (found, plan.preempt) == (starts, [])
    assert {wait.job: "impossible" if wait.reason == "impossible" else "capacity" for wait in plan.wait} == waits
