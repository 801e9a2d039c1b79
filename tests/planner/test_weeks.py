"""Small clusters run for days, plan after plan, and what their users must see.

A file in `weeks/` is a snapshot's nodes, budgets and policy, with `streams` of like jobs that are submitted together.
"""

from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

import gpuplan
from gpuplan.models.schema import Job
from gpuplan.planner.carry.advance import advance
from tests.planner.snapshots import NOW

HOUR = timedelta(hours=1)
UNITS = {"m": timedelta(minutes=1), "h": HOUR}


def duration(text):
    return int(text[:-1]) * UNITS[text[-1]]


class Run:
    """It lasts less than the lookback, so no hour that is charged is forgotten."""

    def __init__(self, scenario, engine):
        self.engine, self.streams, self.step = engine, scenario["streams"], duration(scenario["step"])
        cluster = {key: scenario[key] for key in ("nodes", "budgets", "policy") if key in scenario}
        self.snapshot = gpuplan.Snapshot.model_validate({"now": NOW, **cluster})
        self.work_left, self.hours = {}, Counter()
        self.start_hours, self.finish_hours, self.preemptions = {}, {}, 0
        while self.snapshot.now < NOW + scenario["hours"] * HOUR:
            self.submit()
            self.run_an_epoch()

    def submit(self):
        now, jobs = self.snapshot.now, list(self.snapshot.jobs)
        for name, stream in self.streams.items():
            if now >= NOW + duration(stream.get("from", "0h")) and f"{name}-000" not in self.work_left:
                for number in range(stream.get("count", 1)):
                    jobs.append(Job(id=f"{name}-{number:03}", submitted_at=now, **stream["job"]))
                    self.work_left[jobs[-1].id] = duration(stream.get("work", "9999h"))
        self.snapshot = self.snapshot.model_copy(update={"jobs": jobs})

    def run_an_epoch(self):
        plan = gpuplan.plan(self.snapshot, self.engine, time_limit=None, work_limit=1)
        assert plan.warnings == []
        self.preemptions += len(plan.preempt)
        after, later = advance(self.snapshot, plan), self.snapshot.now + self.step
        for job in (job for job in after.jobs if job.run):
            self.start_hours.setdefault(job.id, (after.now - job.submitted_at) / HOUR)
            self.hours[job.budget, job.user] += plan.costs.get(job.id, 0) * self.step / HOUR
            self.work_left[job.id] -= self.step
            if self.work_left[job.id] <= timedelta(0):
                self.finish_hours[job.id] = (later - job.submitted_at) / HOUR
        jobs = [job for job in after.jobs if job.id not in self.finish_hours]
        self.snapshot = after.model_copy(
            update={"now": later, "jobs": jobs, "budgets": [*map(self.charged, after.budgets)]}
        )

    def charged(self, budget):
        own = {user: hours for (name, user), hours in self.hours.items() if name == budget.id}
        by_user = {user: hours for user, hours in own.items() if user}
        return budget.model_copy(update={"used_gpu_hours": sum(own.values()), "used_by_user": by_user})

    def longest(self, hours, stream):
        return max(hours.get(name, float("inf")) for name in self.work_left if name.startswith(f"{stream}-"))


@pytest.mark.parametrize("engine", ["cpsat", "greedy"])
@pytest.mark.parametrize("path", sorted((Path(__file__).parent / "weeks").glob("*.yaml")), ids=lambda path: path.stem)
def test_what_users_see(path, engine):
    scenario = yaml.safe_load(path.read_text(encoding="utf-8"))
    run, expected = Run(scenario, engine), dict(scenario["expect"])
    for figure in ("start_hours", "finish_hours"):
        for stream, most in expected.pop(figure, {}).items():
            assert run.longest(getattr(run, figure), stream) <= most, figure
    assert run.preemptions <= expected.pop("preemptions", run.preemptions)
    assert expected == {}
