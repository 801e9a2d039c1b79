"""Small clusters on which victims are slow to exit. No node fails, so no promise has an excuse."""

import random
from datetime import timedelta

import pytest

import gpuplan
from gpuplan.planner.carry.handover import Handover
from tests.contract.clusters import NOW, cluster, job
from tests.thorough import some

LATE = timedelta(minutes=5)
EPOCHS = 50


class Rollout:
    def __init__(self, seed, elastic=False):
        self.elastic = elastic
        self.rng = rng = random.Random(seed)
        self.nodes, self.now, self.numbers = rng.choice([2, 4, 6]), NOW, iter(range(10_000))
        self.teams = {name: rng.uniform(0, 380) for name in "abc"}
        self.jobs, self.gone_at, self.dates, self.owed, self.kept = {}, {}, {}, set(), 0

    def arrive(self):
        rng, name = self.rng, f"j{next(self.numbers)}"
        size = rng.choice([(1, 1), (2, 1), (4, 1), (8, 1), (8, 2), (8, self.nodes)])
        self.jobs[name] = job(name, rng.choice("abc"), *size) | {
            "submitted_at": self.now,
            "min_runtime": rng.choice([0, "10m", "1h", "4h"]),
            "notice": rng.choice([0, 0, "2m", "30m"]),
            "checkpoint_every": rng.choice([None, "1h"]),
            "limits": ["licence"] * (rng.random() < 0.3),
        }
        if self.elastic and rng.random() < 0.5:
            self.jobs[name] |= {
                "instances": 2 * size[1],
                "min_instances": size[1],
                "restart_cost": rng.choice([0, "5m"]),
            }

    def snapshot(self):
        for name in [name for name, gone in self.gone_at.items() if gone <= self.now]:
            del self.gone_at[name]
            if self.jobs[name].pop("run").get("stopping"):
                self.jobs[name] |= {"restarts": 1, "queued_at": self.now}
            else:
                del self.jobs[name]
        while len(self.jobs) < 3 * self.nodes:
            self.arrive()
        limits = [{"id": "licence", "max_jobs": 2}]
        given = cluster(f"n[1-{self.nodes}]", self.teams, *self.jobs.values(), limits=limits, patience="2h")
        return gpuplan.Snapshot.model_validate(given | {"now": self.now})

    def carry_out(self, snapshot, plan):
        assert not any("bug in gpuplan" in warning or "void" in warning for warning in plan.warnings), plan.warnings
        handover = Handover(plan)
        for name in handover.warnings:
            run = self.jobs[name]["run"]
            if not snapshot.policy.warning_stands(run.get("notified_at"), self.now):
                run["notified_at"] = self.now
        stopped = {victim.job for victim in plan.preempt} - handover.put_off.keys()
        for name in sorted(stopped):
            self.jobs[name]["run"]["stopping"] = True
            self.gone_at[name] = self.now + timedelta(seconds=self.rng.choice([5, 40, 90]))
        resized = [resize for resize in plan.resize if not (resize.after or resize.job in handover.put_off)]
        for resize in resized:
            self.resize(resize, plan)
        for start in plan.start:
            self.jobs[start.job]["reservation"] = claim = handover.claim(start)
            if {resize.job for resize in resized}.issuperset(start.after):
                self.begin(start)
            elif claim and stopped.intersection(start.after):
                self.owed.add(start.job)
        for wait in plan.wait:
            self.keep_waiting(wait)
        assert sum("run" in each and bool(each["limits"]) for each in self.jobs.values()) <= 2
        return handover

    def resize(self, resize, plan):
        run = self.jobs[resize.job]["run"]
        run |= {"nodes": resize.nodes, "resizes": run.get("resizes", 0) + 1}
        if resize.job not in {notice.job for notice in plan.notify}:
            run.pop("notified_at", None)

    def begin(self, start):
        run = {"started_at": self.now, "nodes": start.nodes, "protected_until": start.protected_until}
        self.jobs[start.job] |= {"run": run, "reservation": None}
        self.gone_at[start.job] = self.now + timedelta(minutes=self.rng.randint(30, 600))
        self.owed.discard(start.job)
        if promised := self.dates.pop(start.job, None):
            assert self.now <= promised + LATE, f"{start.job} is late"
            self.kept += 1

    def keep_waiting(self, wait):
        assert wait.job not in self.owed, f"a job was stopped in vain for {wait.job}"
        if promised := self.dates.get(wait.job):
            assert wait.reservation and wait.reservation.start_by <= promised, f"the date of {wait.job} slips"
        self.jobs[wait.job]["reservation"] = wait.reservation
        if wait.reservation:
            self.dates[wait.job] = wait.reservation.start_by

    def run(self, engine):
        for _ in range(EPOCHS):
            snapshot = self.snapshot()
            handover = self.carry_out(snapshot, gpuplan.plan(snapshot, engine, time_limit=None, work_limit=1))
            warnings = [date - timedelta(minutes=notice) for date in self.dates.values() for notice in (0, 2, 30)]
            events = [self.now + timedelta(minutes=20), *self.gone_at.values(), *warnings, *handover.put_off.values()]
            self.now = min(event for event in events if event > self.now)
        return self.kept


@pytest.mark.parametrize("elastic", [False, True])
@pytest.mark.parametrize(
    ("engine", "seeds"), [("greedy", some(range(20))), ("cpsat", some(range(20, 30))), ("milp", some(range(30, 33)))]
)
def test_dates_caps_and_claims_hold(engine, seeds, elastic):
    assert sum(Rollout(seed, elastic).run(engine) for seed in seeds) >= len(seeds)
