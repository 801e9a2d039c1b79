"""The segments that elastic jobs could gain."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from gpuplan.models.problem import Problem
from gpuplan.models.problem.elastic import Growth, open_to_a_segment
from gpuplan.models.problem.jobs import PlannedJob, Right, Shape
from gpuplan.models.problem.precedence import shares_a_cap
from gpuplan.models.problem.room import lies_soundly
from gpuplan.planner.prepare.cutting import piece_of
from gpuplan.planner.prepare.jobs import JobReader
from gpuplan.planner.prepare.punctual import slow_to_leave
from gpuplan.planner.prepare.shapes import ShapeReader


def allow_growth(problem: Problem, reader: JobReader, shapes: ShapeReader) -> None:
    """A start's extras go only where its protection could. A run's are unprotected from the first."""
    waiting = [job for job in reader.special if job.whole and not job.running and job.ready and job.possible]
    twins = [twin for job in waiting for twin in problem.twins.get(job, ())]
    runs = [job for job in reader.special if job.pieces and not job.pieces.replacement]
    slow = slow_to_leave(problem) if waiting or runs else []
    delay, index = max((job.notice_left for job in slow), default=0.0), len(problem.jobs) + len(problem.replacements)
    for job in (*waiting, *twins, *runs):
        if job.right is Right.DATE and shares_a_cap(job, slow):
            continue  # Room under the cap for more than its minimum could cost it a notice, and so its date.
        for position, shape, most in _room_to_grow(problem, job, shapes):
            sample = piece_of(job, index, shape, position)
            sample.caps = reader.caps(sample)
            sample.until, sample.delay = (problem.now, delay) if job.running else (job.until, job.delay)
            job.growth += (Growth(most, [sample]),)
            index += most
        problem.growth += job.growth


def _room_to_grow(problem: Problem, job: PlannedJob, shapes: ShapeReader) -> Iterator[tuple[int, Shape, int]]:
    """For each role that is short: its position, the shape of a segment, and how many are missing."""
    assert job.whole
    topology, whole = problem.topology, job.whole
    segments = job.pieces.segments if job.pieces else []
    held = [[node for nodes, holder in own if holder and not holder.must_leave for node in nodes] for own in segments]
    if held and not lies_soundly(topology, shapes.resized(whole, list(map(len, held))), list(chain(*held))):
        return  # Others have placed it, and no further segment could agree with all that it has.
    for position, role in enumerate(whole.roles):
        most = (role.instances - (len(held[position]) if held else role.fewest)) // role.segment
        if role.fewest and most > 0:
            nodes = topology.subset(open_to_a_segment(topology, whole, position, held)) if held else role.nodes
            yield position, shapes.made_of(whole, [replace(role, instances=role.segment, nodes=nodes)]), most
