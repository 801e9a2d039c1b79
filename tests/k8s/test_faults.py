"""Saved clusters that were once planned wrongly, each with its right answer."""

from pathlib import Path

import pytest

from tests.k8s.saved import NOW, Seen, command

FOLDER = Path(__file__).parent / "faults"
# The nodes of each start, or their number where several are right, and the reason of each wait.
ANSWERS = {
    "affinity-broken": ({}, {"a/jobset/js": "impossible"}),
    "armada-gang-split": ({}, {}),
    "cloud-gpu-labels": ({"lab/job/tr": ["g2", "g3"]}, {}),
    "compute-domain-over-two-racks": ({"a/job/train": 4}, {}),
    "cpu-filler-holds-gpus": ({"b/pod/serve": ["n0"]}, {}),
    "cpu-pod-in-the-way": ({}, {"llm/pod/train": "capacity"}),
    "elastic-evicted-whole": ({"other/pod/new": ["g1"]}, {}),
    "elastic-loses-a-node": ({}, {}),
    "gpus-held-under-another-name": ({}, {"lab/pod/train": "capacity"}),
    "grove-clique-half-started": ({}, {"lab/podgang/serve/part/decode": "capacity"}),
    "hami-inflated-node": ({"lab/pod/p0": 1, "lab/pod/p1": 1}, {f"lab/pod/p{i}": "capacity" for i in (2, 3, 4)}),
    "jobset-exclusive": ({"a/jobset/js": 4}, {}),
    "jobset-split": ({}, {"a/jobset/js": "impossible"}),
    "kai-subgroups": ({}, {"a/gang/pd": "impossible"}),
    "kueue-topology": ({}, {"a/job/tas": "impossible"}),
    "late-member-deadlock": ({"lab/gang/mpi": 2}, {}),
    "late-member-deadlock-2": ({"lab/gang/hvd": 2}, {}),
    "leader-fits-nowhere": ({}, {"llm/gang/ring": "impossible"}),
    "leader-own-selector": ({"llm/gang/ring": ["g1", "g2", "g3"]}, {}),
    "lws-half-a-group": ({"serve/lws/chat-0": 2}, {"serve/lws/chat-1": "capacity"}),
    "native-1.35": ({}, {"a/podgroup/w.g": "impossible"}),
    "never-preempts-own-team": ({}, {"lab/pod/urgent": "capacity"}),
    "nominated": ({}, {"a/pod/new": "capacity"}),
    "one-failed-pod-fails-the-job": ({}, {}),
    "owner-writes-its-start": ({"b/pod/b0": ["n0"]}, {}),
    "priority-not-on-the-pod": ({"lab/pod/b-0": ["g1"]}, {"lab/pod/a-0": "capacity"}),
    "ray-split": ({}, {"a/raycluster/ray": "impossible"}),
    "renamed-gpu-resource": ({"render/pod/frames": ["named1"]}, {}),
    "resize-down-not-done": ({}, {"llm/pod/train": "capacity"}),
    "rl-unlike": ({"a/gang/rl": 6}, {}),
    "role-minimum-wrong-pods": ({"rl/gang/ppo": ["g1", "g1"]}, {}),
    "scale-up-kills-the-job": ({}, {}),
    "scarce-pool-never-shared": ({"b/pod/b0": 1}, {}),
    "sweep-stuck": ({"a/job/sweep": 3}, {}),
    "time-sliced-node": ({"ci/pod/allreduce-test": ["whole1"]}, {}),
    "yunikorn-task-group-minimum": ({}, {"lab/gang/ray": "impossible"}),
}
VICTIMS = {"cpu-filler-holds-gpus": 1, "owner-writes-its-start": 1, "scarce-pool-never-shared": 1}
NEW_SIZES = {
    "elastic-evicted-whole": [6],
    "elastic-loses-a-node": [2],
    "one-failed-pod-fails-the-job": [8],
    "scale-up-kills-the-job": [3],
}


@pytest.mark.parametrize("saved", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_right_answer(saved):
    starts, waits = ANSWERS[saved.stem]
    plan = Seen(command("snapshot", "--nodes", saved, "--pods", saved, "--now", NOW, "--min-runtime=1h")).plan()
    found = {s.job: len(s.nodes) if isinstance(starts.get(s.job), int) else s.nodes for s in plan.start}
    assert (found, len(plan.preempt)) == (starts, VICTIMS.get(saved.stem, 0))
    assert [len(each.nodes) for each in plan.resize] == NEW_SIZES.get(saved.stem, [])
    assert {wait.job: "impossible" if wait.reason == "impossible" else "capacity" for wait in plan.wait} == waits
