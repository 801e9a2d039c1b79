"""What a trace needs before it can be replayed: a cluster, shares, and the fields that no trace has."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np

from gpuplan.models.reading import InputError, format_duration
from gpuplan.models.schema import Budget, Node
from gpuplan.scenarios.simulator.settings import Settings
from gpuplan.scenarios.simulator.teams import Teams
from gpuplan.scenarios.simulator.workload import DAY, HOUR, JobSpec, segment_for, shape
from gpuplan.scenarios.traces import Trace, TraceJob


def days_of(trace: Trace) -> list[int]:
    """The days on which jobs arrive. Day 1 begins with the first."""
    return sorted({_day(trace, job) for job in trace.jobs})


def _day(trace: Trace, job: TraceJob) -> int:
    return int((job.submit - trace.jobs[0].submit) // DAY) + 1


def select(trace: Trace, day: int | None, length: float) -> list[TraceJob]:
    rows = [job for job in trace.jobs if day is None or _day(trace, job) == day]
    if not rows:
        raise InputError(f"no job arrives on day {day}; the trace's last day is {days_of(trace)[-1]}")
    return [job for job in rows if job.submit - rows[0].submit < length]


def nodes_for_demand(rows: Sequence[TraceJob], node_gpus: int) -> int:
    """Enough for the largest job, and for what would run at once, 90% of the time that jobs arrive, if none waited."""
    submit, duration, gpus = np.array([(job.submit, job.duration, job.gpus) for job in rows]).T
    times = np.concatenate([submit, np.minimum(submit + duration, submit[-1] + 1)])
    order = np.argsort(times, kind="stable")
    demand, lasts = np.cumsum(np.concatenate([gpus, -gpus])[order])[:-1], np.diff(times[order])
    usual = float(np.percentile(demand, 90, weights=lasts, method="inverted_cdf"))
    shapes = {shape(job.gpus, node_gpus, job.nodes) for job in rows}
    return max(math.ceil(usual / node_gpus), *(math.ceil(count / (node_gpus // size)) for count, size in shapes))


def budgets_for(
    rows: Sequence[TraceJob], quotas: Mapping[str, float], shares: Mapping[str, float], notes: list[str]
) -> list[Budget]:
    """A budget for each team: by its quota if there are quotas, else by its per cent of the trace's GPU hours."""
    hours: dict[str, float] = defaultdict(float)
    for job in rows:
        hours[job.team] += job.gpus * job.duration / HOUR
    if quotas and quotas.keys().isdisjoint(hours):
        raise InputError(f"the quotas name none of the trace's teams, which include {', '.join(sorted(hours)[:5])}")
    if quotas:
        if unlisted := sorted(hours.keys() - quotas.keys()):
            notes.append(f"Teams with no quota get a share of 0: {', '.join(unlisted[:10])}.")
        return [Budget(id=team, share=quotas.get(team, 0)) for team in sorted(hours)]
    if len(hours) > 1 and not hours.keys() <= shares.keys():
        notes.append("Shares are made up: each team has its per cent of the trace's GPU hours.")
    total = sum(hours.values())
    return [Budget(id=team, share=100 * hours[team] / total) for team in sorted(hours)]


def job_specs(
    rows: Sequence[TraceJob], settings: Settings, nodes: Sequence[Node], teams: Teams, segment: int, notes: list[str]
) -> list[JobSpec]:
    random = Random(f"{settings.seed}/jobs")
    node_gpus: dict[str, int] = defaultdict(int)
    for node in nodes:
        node_gpus[node.gpu_type.lower()] = max(node_gpus[node.gpu_type.lower()], node.gpus)
    typed = set(node_gpus) != {""}

    def spec(job: TraceJob) -> JobSpec:
        types = job.gpu_types if typed else ()
        largest = max((node_gpus[name] for name in types if name in node_gpus), default=max(node_gpus.values()))
        instances, size = shape(job.gpus, largest, job.nodes)
        resumable, migratable = random.random() >= settings.non_resumable, random.random() < settings.migratable
        usual = min(settings.min_runtime, job.time_limit or math.inf)
        return JobSpec(
            id=job.id,
            team=job.team if job.team in teams.fraction else None,
            submit=round(job.submit - rows[0].submit, 6),
            duration=job.duration,
            instances=instances,
            gpus_per_instance=size,
            min_runtime=usual if job.min_runtime is None else job.min_runtime,
            segment=min(job.segment, instances) if job.segment and segment > 1 else segment_for(instances, segment),
            priority=job.priority,
            resumable=resumable if job.resumable is None else job.resumable,
            migratable=migratable if job.migratable is None else job.migratable,
            gpu_types=types,
        )

    notes += _assumptions(rows, settings, teams, segment, typed)
    return [spec(job) for job in rows]


def _assumptions(rows: Sequence[TraceJob], settings: Settings, teams: Teams, segment: int, typed: bool) -> list[str]:
    notes = []
    if any(job.min_runtime is None for job in rows):
        notes.append(f"min_runtime is made up: {format_duration(settings.min_runtime)}, or a job's time limit if less.")
    if segment > 1 and any(job.segment is None for job in rows):
        notes.append(f"Segments are made up: the whole job up to {segment} instances, else a power of two.")
    if segment == 1 and any(job.segment and job.segment > 1 for job in rows):
        notes.append("The jobs' segments are left out, as the cluster has no racks or --segment is 1.")
    if not typed and any(job.gpu_types for job in rows):
        notes.append("The jobs' GPU types are left out, as the nodes have none.")
    if strangers := sorted({job.team for job in rows} - teams.fraction.keys()):
        notes.append(f"Teams that are not leaves of the budget tree run as spare work: {', '.join(strangers[:10])}.")
    return notes
