"""Notice, ended runs and planning without the service, on readings that are written out."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

import gpuplan
from gpuplan.api.adapters.cluster import ClusterError, Ended, Observation
from gpuplan.api.adapters.endings import Endings
from gpuplan.api.adapters.execution import carry_out
from gpuplan.api.adapters.explanations import explanations
from gpuplan.api.adapters.intents import intents
from gpuplan.api.adapters.marks import Mark, with_mark
from gpuplan.api.adapters.settings import Settings, StoredSettings
from gpuplan.api.adapters.standalone import Standalone
from gpuplan.api.adapters.steps import Steps
from gpuplan.models.schema import Budget, Job, Node, Notify, Plan, Policy, Preempt, Run, Start, Wait

NOW = datetime.now(UTC)
MINUTE = timedelta(minutes=1)
NODES = [Node(id="a", gpus=8)]
SETTINGS = Settings(name="test", apply=True, engine="greedy", stop_wait=0)


def job(name, running=False, **fields):
    run = Run(started_at=NOW - 120 * MINUTE, nodes=["a"]) if running else None
    return Job(**{"id": name, "gpus_per_instance": 4, "run": run} | fields)


def plan(**actions):
    return Plan.model_construct(now=NOW, **actions)


class Recorder:
    """A cluster that only notes what it is told. It refuses every step for the jobs in `refusing`."""

    def __init__(self, refusing=()):
        self.steps, self.marks, self._refusing = [], {}, refusing

    def leading(self):
        return True

    def objection(self, job, mark):
        return None

    def record(self, marks):
        self.marks |= marks
        return set()

    def notify(self, job, **_):
        self._take("notify", job)

    def stop(self, job, **_):
        self._take("stop", job)

    def _take(self, step, job):
        if job.id in self._refusing:
            raise ClusterError("no")
        self.steps.append((step, job.id))


def carried_out(the_plan, marks=None, refusing=()):
    seen = Observation(NOW, NODES, [job("x", True), job("y", True), job("big")], marks=marks or {})
    cluster = Recorder(refusing)
    carry_out(Steps(cluster, SETTINGS), seen, the_plan, intents(the_plan, seen, seen), Policy())
    return cluster


def reclaim(x_stops_at):
    stops = {"x": x_stops_at, "y": NOW}
    return plan(
        preempt=[Preempt(job=name, reason="reclaimed", requeue=True, stop_at=at) for name, at in stops.items()],
        start=[Start(job="big", nodes=["a"], protected_until=NOW + 60 * MINUTE, after=["x", "y"])],
    )


def test_a_victim_with_notice_is_warned_and_the_other_runs_on_while_their_heir_keeps_its_claim():
    cluster = carried_out(reclaim(NOW + 5 * MINUTE))
    assert cluster.steps == [("notify", "x")]
    assert (cluster.marks["big"].phase, cluster.marks["big"].expected_start) == ("starting", NOW + 5 * MINUTE)
    assert with_mark(job("x", True), cluster.marks["x"], NOW).run.notified_at >= NOW


@pytest.mark.parametrize(("minutes_ago", "steps"), [(1, []), (61, [("notify", "x")])])
def test_a_warning_is_given_again_only_once_it_has_lapsed(minutes_ago, steps):
    warned = Mark(phase="running", notified_at=NOW - minutes_ago * MINUTE, stop_at=NOW + MINUTE)
    assert carried_out(reclaim(NOW + MINUTE), {"x": warned}).steps == steps


def test_at_the_end_of_the_notice_all_the_victims_are_stopped():
    assert carried_out(reclaim(NOW)).steps == [("stop", "x"), ("stop", "y")]


def test_a_victim_that_cannot_be_stopped_spares_the_next_and_one_that_cannot_be_warned_is_not_taken_as_warned():
    refused = carried_out(reclaim(NOW), refusing="x")
    assert (refused.steps, refused.marks["y"].phase) == ([], "running")
    unwarned = carried_out(reclaim(NOW + MINUTE), refusing="x").marks["x"]
    assert (unwarned.notified_at, unwarned.not_before > NOW) == (None, True)


def test_a_job_in_notify_is_warned_and_keeps_its_protection_and_a_stop_that_never_came_is_withdrawn():
    marks = {"x": Mark(phase="running", protected_until=NOW + MINUTE), "y": Mark(phase="running", stop_at=NOW - MINUTE)}
    cluster = carried_out(plan(notify=[Notify(job="x", stop_at=NOW + MINUTE)]), marks)
    assert cluster.steps == [("notify", "x")]
    assert (cluster.marks["x"].protected_until, cluster.marks["y"].stop_at) == (NOW + MINUTE, None)


def test_a_warning_does_not_reach_a_later_run():
    assert with_mark(job("x", True), Mark(phase="running", notified_at=NOW - 200 * MINUTE), NOW).run.notified_at is None


def test_an_expected_start_is_rewritten_only_when_it_has_moved_by_much():
    old = Mark(reason="r", expected_start=NOW + 100 * MINUTE)
    seen, waits = Observation(NOW, NODES, [job("w")], marks={"w": old}), plan(wait=[Wait(job="w", reason="r")])
    assert not any(explanations(waits, seen, {"w": NOW + 105 * MINUTE}))
    assert explanations(waits, seen, {"w": NOW + 50 * MINUTE}).shifts["w"].expected_start == NOW + 50 * MINUTE


def test_each_end_is_told_once_as_the_cluster_reports_it_or_else_as_last_seen():
    endings, both = Endings(), Observation(NOW, NODES, [job("x", True), job("y", True)])
    gone = replace(both, now=NOW + 5 * MINUTE, jobs=[], ended=[Ended(job("x", True), NOW + MINUTE)])
    endings.note(both)
    endings.note(gone)
    assert {ended.job.id: ended.at for ended in endings.untold()} == {"x": NOW + MINUTE, "y": NOW}
    endings.told(endings.untold())
    endings.note(gone)
    assert endings.untold() == []


CONTEST = Observation(NOW, NODES, [job("spare", True, gpus_per_instance=8), job("w", budget="old", min_runtime=60)])


def test_without_the_service_plans_follow_its_last_settings_and_stop_nobody_if_there_are_none():
    stored = StoredSettings(budgets=[Budget(id="new", share=1)], aliases={"old": "new"})
    standalone = Standalone(gpuplan.plan, SETTINGS)
    assert [victim.job for victim in standalone.plan(CONTEST, stored).preempt] == ["spare"]
    assert standalone.plan(CONTEST, None).preempt == []


def test_without_the_service_users_keep_their_hours():
    budgets, policy = (
        [Budget(id="team", share=1, used_gpu_hours=168, used_by_user={"u": 168})],
        Policy(fair_between_users=True),
    )
    seen, standalone = Observation(NOW, NODES, [], budgets=budgets), Standalone(gpuplan.plan, SETTINGS)
    standalone.follow(gpuplan.plan(seen.snapshot(policy=policy), "greedy"), seen)
    later = standalone.plan(replace(seen, now=NOW + 60 * MINUTE), StoredSettings(budgets=budgets, policy=policy))
    assert later.budgets[0].used_by_user == pytest.approx({"u": 167})


def test_without_the_service_use_goes_on_from_its_last_plan():
    budgets = [Budget(id="top", share=1), Budget(id="team", parent="top", share=1, used_gpu_hours=168)]
    seen = Observation(NOW, NODES, [job("x", True, budget="team", min_runtime=60)], budgets=budgets)
    stored, standalone = StoredSettings(budgets=budgets), Standalone(gpuplan.plan, SETTINGS)
    standalone.follow(gpuplan.plan(seen.snapshot(), "greedy"), seen)
    later = standalone.plan(replace(seen, now=NOW + 60 * MINUTE), stored)
    # One hour of the week's 168 has left the window, and four GPUs have run for an hour.
    assert [report.used_gpu_hours for report in later.budgets] == pytest.approx([171, 171])
