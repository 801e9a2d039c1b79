"""The budget of writes for reasons and expected starts."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from gpuplan.api.adapters import explanations as module
from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.explanations import Explainer, explanations, promises_changed
from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.adapters.steps import Steps
from gpuplan.models.schema import Job, Plan, Reservation, Wait

NOW = datetime(2026, 10, 9, 12, tzinfo=UTC)
JOBS = [Job(id=str(number), gpus_per_instance=1) for number in range(1000)]
DATE = Reservation(start_by=NOW + timedelta(hours=1), nodes=["a"])


class Queue:
    """A thousand waiting jobs, and a clock that only `explain` moves."""

    def __init__(self, monkeypatch):
        self.seconds, self.marks = 0.0, dict.fromkeys((job.id for job in JOBS), Mark(reason="old", message="old"))
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: self.seconds))
        self._explainer = Explainer(Steps(self, Settings(name="test")))

    def record(self, marks):
        self.marks |= marks
        return set()

    def explain(self, *, after=0, changed=True, interrupted=False, **wait):
        """Returns how many marks were written."""
        self.seconds += after
        seen = Observation(NOW, [], JOBS, marks=dict(self.marks))
        waits = [Wait(**{"job": job.id, "reason": "old", "message": "old"} | wait) for job in JOBS]
        self._explainer.note(changed=changed)
        self._explainer.explain(lambda: explanations(Plan.model_construct(wait=waits), seen), lambda: interrupted)
        return sum(mark is not seen.marks[job_id] for job_id, mark in self.marks.items())


@pytest.fixture
def queue(monkeypatch):
    return Queue(monkeypatch)


def test_new_reasons_are_written_300_at_once_and_then_ten_a_second(queue):
    assert [queue.explain(after=seconds, reason="new") for seconds in (0, 0, 2, 3600)] == [300, 0, 20, 300]


def test_an_event_cuts_the_writing_short(queue):
    assert queue.explain(reason="new", interrupted=True) == 8


def test_dates_are_all_written_whatever_the_budget(queue):
    assert queue.explain(reservation=DATE, interrupted=True) == len(JOBS)


def test_messages_are_reworded_only_after_a_change_and_once_an_interval(queue):
    steps = [(0, False), (0, True), (1, True), (60, False), (0, True)]
    assert [queue.explain(after=after, changed=changed, message="new") for after, changed in steps] == [0, 50, 0, 0, 50]


@pytest.mark.parametrize(("marked", "planned"), [(False, False), (False, True), (True, False), (True, True)])
def test_a_date_that_is_given_or_withdrawn_shows_in_the_steps_alone(marked, planned):
    seen = Observation(NOW, [], JOBS, marks={"0": Mark(start_by=DATE.start_by, nodes=("a",))} if marked else {})
    plan = Plan.model_construct(wait=[Wait(job="0", reason="r", reservation=DATE)] * planned)
    assert promises_changed(plan, seen) == (marked != planned)
