"""Random edits, undos and epochs, against hours that are counted here from what each plan charged."""

import random
from collections import Counter

import pytest

from tests.service.labs import DIVISIONS, at, job, ok, used
from tests.thorough import some

SEEDS = some([1053, *range(12), 1048, 1690])
"""In those past 1000, a budget's id changes several times between a start and the next epoch."""
NAMES = ["north", "south", *"abcdef"]
LOOKBACK = 1000
"""In hours, so that no run leaves it."""
OPENING = {"a": 100, "c": 30}


class Story:
    def __init__(self, lab, seed):
        self.lab, self.chance, self.now = lab, random.Random(seed), 0
        self.running, self.paying, self.truth, self.made = {}, set(), 0.0, Counter()
        lab.nodes = [{"id": "n[1-4]", "gpus": 8}]
        budgets = [one | {"used_gpu_hours": OPENING.get(one["id"], 0)} for one in DIVISIONS]
        ok(lab.put(budgets=budgets, policy={"reclaim": False, "lookback": f"{LOOKBACK}h"}))
        ok(lab.import_usage("past", ("b", -2, -1, 7)))
        self.epoch(0)

    def epoch(self, hours):
        self.now += hours
        self.truth += 8 * hours * len(self.paying)
        ending = [name for name in self.running if self.chance.random() < 0.3]
        reports = [{"job": name, "ended_at": at(self.now)} for name in ending]
        for name in ending:
            del self.running[name]
        waiting = {f"j{self.now}-{n}": self.chance.choice(NAMES) for n in range(3)}
        pending = [job(name, budget) for name, budget in waiting.items()]
        plan = self.lab.epoch(self.now, *self.running.values(), *pending, ended=reports)
        snapshot = self.lab.stored()
        divisions = {budget.get("parent") for budget in snapshot.get("budgets", [])} - {None}
        # A run pays on when its team is divided, though no plan can say so.
        divided = {one["id"] for one in snapshot["jobs"] if one.get("budget") in divisions}
        self.paying = set(plan["charged"]) | (self.paying & divided)
        for start in plan["start"]:
            self.running[start["job"]] = job(start["job"], waiting[start["job"]], since=self.now, on=start["nodes"])

    def edit(self):
        present, pick = list(self.lab.tree()) or NAMES, self.chance.choice
        action, body = pick(
            [
                ("budgets/shares", {"shares": {pick(present): pick([0, 1, 5])}}),
                *[("budgets/add", {"id": pick(NAMES), "share": 1, "parent": pick([None, *present])})] * 2,
                ("budgets/rename", {"id": pick(present), "to": pick(NAMES)}),
                ("budgets/move", {"id": pick(present), "parent": pick([None, *present])}),
                *[("budgets/merge", {"budgets": [pick(present), pick(present)], "into": pick(present)})] * 3,
                ("budgets/remove", {"id": pick(present)}),
                *[("changes/undo", {"change": self.chance.randint(3, ok(self.lab.get())["version"] + 1)})] * 3,
            ]
        )
        before = self.balances()
        reply = self.lab.edit(action, **body)
        assert reply.status_code in (200, 404, 409, 422), reply.text
        if reply.is_success and reply.json()["change"]:
            self.made[action] += 1
            if self.chance.random() < 0.3:
                ok(self.lab.edit("changes/undo", change=reply.json()["version"]))
                assert self.balances() == pytest.approx(before), (action, body)

    def balances(self):
        return used(self.lab.epoch(self.now, dry_run=True))

    def check(self):
        rows = [row for row in self.lab.ledger() if row["charged"] == "true"]
        opening = sum(OPENING.values()) * (1 - self.now / LOOKBACK)
        assert sum(float(row["gpu_hours"]) for row in rows) == pytest.approx(self.truth + opening + 7)
        tree, balances = self.lab.tree(), self.balances()
        answered_for = sum(float(row["gpu_hours"]) for row in rows if row["counts_for"])
        assert sum(balances[name] for name in tree if tree[name][0] is None) == pytest.approx(answered_for)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_hour_is_lost_doubled_or_invented(lab, seed):
    story = Story(lab, seed)
    for _ in range(40):
        story.epoch(1) if story.chance.random() < 0.3 else story.edit()
        story.check()
    assert story.truth > 0 and story.made.total() >= 3
