"""What a trace needs before it can be replayed: shares, prices, and the fields that no trace has."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random
from statistics import median

from gpuplan.models.reading import InputError, format_duration
from gpuplan.models.schema import Budget, Instances, Job, Node, Role
from gpuplan.scenarios.simulator.workload.jobs import DAY, HOUR, JobSpec, Part, segment_for, shape
from gpuplan.scenarios.simulator.workload.settings import Settings
from gpuplan.scenarios.simulator.workload.teams import Teams
from gpuplan.scenarios.simulator.workload.traits import with_traits
from gpuplan.scenarios.traces import Stretch, Trace, TraceJob, same_names


def days_of(trace: Trace) -> list[int]:
    """The days on which jobs arrive. Day 1 begins with the first."""
    return sorted({_day(trace, job) for job in trace.jobs})


def _day(trace: Trace, job: TraceJob) -> int:
    return int((job.submit - trace.jobs[0].submit) // DAY) + 1


def select(trace: Trace, day: int | None, length: float) -> list[TraceJob]:
    """The jobs of one day, or of all, that arrive within `length` of the first of them."""
    rows = [job for job in trace.jobs if day is None or _day(trace, job) == day]
    if not rows:
        raise InputError(f"no job arrives on day {day}; the trace's last day is {days_of(trace)[-1]}")
    return [job for job in rows if job.submit - rows[0].submit < length]


def respelled(rows: Sequence[TraceJob], known: Iterable[str]) -> list[TraceJob]:
    """The jobs, with their teams spelled as among the known names, whatever their case."""
    names = same_names({job.team for job in rows}, known)
    return [job if names[job.team] == job.team else replace(job, team=names[job.team]) for job in rows]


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
    total = sum(hours.values()) or 1.0
    return [Budget(id=team, share=100 * hours[team] / total) for team in sorted(hours)]


def billed_prices(rows: Sequence[TraceJob], nodes: Sequence[Node], notes: list[str]) -> dict[str, float]:
    """What Slurm billed for a GPU of each of the nodes' types, with the cheapest as 1. Empty if it cannot be told."""
    types = {node.gpu_type.lower() for node in nodes if node.gpus}
    billed = defaultdict(list)
    for job in rows:
        # With no TRESBillingWeights, Slurm bills a job's CPUs, which says nothing of its GPUs.
        if job.ran_on in types and job.billing and job.billing != job.cpus:
            billed[str(job.ran_on)].append(job.billing / job.gpus)
    if len(types) < 2 or billed.keys() != types:
        return {}
    usual = {name: median(amounts) for name, amounts in sorted(billed.items())}
    prices = {name: round(amount / min(usual.values()), 2) for name, amount in usual.items()}
    listed = ", ".join(f"{name} {price:g}" for name, price in prices.items())
    notes.append(f"Prices are the median billing for a GPU, with the cheapest type as 1: {listed}.")
    return prices


class Casting:
    """Turns a trace's rows into jobs for these nodes. `segment` is the largest that is made up."""

    def __init__(self, settings: Settings, nodes: Sequence[Node], teams: Teams, segment: int) -> None:
        self._settings, self._teams, self._segment = settings, teams, segment
        self._random = Random(f"{settings.seed}/jobs")
        self._node_gpus: dict[str, int] = defaultdict(int)
        for node in nodes:
            self._node_gpus[node.gpu_type.lower()] = max(self._node_gpus[node.gpu_type.lower()], node.gpus)
        self._typed = set(self._node_gpus) != {""}
        self._has_cpus = any(node.cpus is not None for node in nodes)
        self._has_memory = any(node.memory_gib is not None for node in nodes)
        self._has_resources = any(node.resources for node in nodes)

    def job(self, row: TraceJob, first_submit: float) -> JobSpec:
        """The job of a row, on a clock that begins at `first_submit`."""
        job = JobSpec(
            id=row.id,
            team=row.team if row.team in self._teams.fraction else None,
            submit=round(row.submit - first_submit, 6),
            duration=row.duration,
            parts=(),
            user=row.user,
            priority=row.priority,
            time_limit=_time_limit(row),
            notice=row.notice or 0.0,
            restart_cost=row.restart_cost or 0.0,
            checkpoint_every=row.checkpoint_every or None,
            stretches=tuple(
                Stretch(run.start - first_submit, run.end - first_submit, run.gpus) for run in row.stretches
            ),
        )
        job = self._as_requested(job, row.request) if row.request else self._made_whole(job, row)
        return with_traits(self._settings, job)

    def notes(self, rows: Sequence[TraceJob]) -> Iterator[str]:
        """What is made up for these rows, and what is left out of them."""
        settings, segment = self._settings, self._segment
        plain = [job for job in rows if job.request is None]
        if any(job.request and job.request.roles and (job.request.elastic or job.request.replace_lost) for job in rows):
            yield "Jobs with roles run at their full size, and a lost instance stops them."
        if any(job.min_runtime is None for job in plain):
            yield f"min_runtime is made up: {format_duration(settings.min_runtime)}, or a job's time limit if less."
        if settings.time_limits and any(job.time_limit is None for job in rows):
            yield "Time limits are made up where a job has none: up to twice its length, rounded up."
        if segment > 1 and any(job.segment is None for job in plain):
            yield f"Segments are made up: the whole job up to {segment} instances, else a power of two."
        if segment == 1 and any(job.segment and job.segment > 1 for job in plain):
            yield "The jobs' segments are left out, as the cluster has no racks or --segment is 1."
        if not self._typed and any(job.gpu_types for job in plain):
            yield "The jobs' GPU types are left out, as the nodes have none."
        if not (self._has_cpus or self._has_memory) and any(job.cpus or job.memory_gib for job in plain):
            yield "The jobs' CPUs and memory are left out, as the nodes state none."
        if not self._has_resources and any(job.resources for job in plain):
            yield "The jobs' named resources are left out, as the nodes have none."
        if strangers := sorted({job.team for job in rows} - self._teams.fraction.keys() - {""}):
            yield f"Teams that are not leaves of the budget tree run as spare work: {', '.join(strangers[:10])}."

    def _made_whole(self, job: JobSpec, row: TraceJob) -> JobSpec:
        settings = self._settings
        resumable = self._random.random() >= settings.non_resumable
        migratable = self._random.random() < settings.migratable
        usual = min(settings.min_runtime, row.time_limit or math.inf)
        return replace(
            job,
            parts=(self._part(row),),
            min_runtime=usual if row.min_runtime is None else row.min_runtime,
            resumable=resumable if row.resumable is None else row.resumable,
            migratable=migratable if row.migratable is None else row.migratable,
        )

    def _part(self, row: TraceJob) -> Part:
        types = row.gpu_types if self._typed else ()
        sizes = [self._node_gpus[name] for name in types if self._node_gpus.get(name)] or self._node_gpus.values()
        instances, size = shape(row.gpus, max(sizes), row.nodes)
        stated = row.segment if self._segment > 1 else None
        resources = row.resources if self._has_resources else ()
        return Part(
            instances,
            size,
            segment=min(stated, instances) if stated else segment_for(instances, self._segment),
            gpu_types=types,
            cpus_per_instance=(row.cpus or 0) / instances if self._has_cpus else 0.0,
            memory_gib_per_instance=(row.memory_gib or 0) / instances if self._has_memory else 0.0,
            resources_per_instance=tuple((name, math.ceil(amount / instances)) for name, amount in resources),
        )

    def _as_requested(self, job: JobSpec, request: Job) -> JobSpec:
        """A snapshot's job needs nothing made up."""
        return replace(
            job,
            parts=tuple(self._requested_part(part, request) for part in request.parts),
            within=request.within if request.roles else None,
            prefer_within=tuple(request.prefer_within) if request.roles else (),
            limits=tuple(request.limits),
            min_runtime=request.min_runtime,
            resumable=request.resumable,
            migratable=request.migratable,
            preempts=request.preempts,
            expedite=request.expedite,
            min_instances=request.min_instances if request.elastic else None,
            replace_lost=request.replace_lost and not request.roles,
        )

    def _requested_part(self, part: Instances, job: Job) -> Part:
        selector, step = part.node_selector or job.node_selector, math.gcd(part.instances, part.fewest)
        return Part(
            part.instances,
            part.gpus_per_instance,
            name=part.name if isinstance(part, Role) else "",
            segment=segment_for(step, self._segment) if part.segment == "auto" else part.segment or 1,
            gpu_types=tuple(name.lower() for name in part.gpu_types or job.gpu_types),
            node_selector=tuple((key, tuple(values)) for key, values in selector.items()),
            cpus_per_instance=part.cpus_per_instance,
            memory_gib_per_instance=part.memory_gib_per_instance,
            resources_per_instance=tuple(part.resources_per_instance.items()),
            distinct_nodes=part.distinct_nodes,
            distinct_domains=part.distinct_domains,
            within=part.within,
            prefer_within=tuple(part.prefer_within),
        )


def _time_limit(row: TraceJob) -> float | None:
    """A job whose runs were added up is allowed all of them, as its limit was for each."""
    if row.time_limit and len(row.stretches) > 1:
        return max(row.time_limit, row.duration)
    return row.time_limit or None
