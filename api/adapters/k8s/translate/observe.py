"""A reading as the loop's Observation: its gangs as jobs, and everything else as work that is in their way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from gpuplan.api.adapters.cluster import FAR_OFF, Ended, Observation
from gpuplan.api.adapters.k8s.objects.fields import MALFORMED, Unplannable, fault
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.resources import ONE, is_slice
from gpuplan.api.adapters.k8s.translate import demands, roles
from gpuplan.api.adapters.k8s.translate.capacity import Capacity
from gpuplan.api.adapters.k8s.translate.eligibility import Eligibility, Selector
from gpuplan.api.adapters.k8s.translate.gangs import EXPEDITE, Gang
from gpuplan.api.adapters.k8s.translate.levels import Levels
from gpuplan.api.adapters.k8s.translate.placement import Placement
from gpuplan.api.adapters.k8s.translate.reading import Reading
from gpuplan.api.adapters.k8s.translate.roles import Shape
from gpuplan.api.adapters.k8s.translate.room import NodeRoom
from gpuplan.api.adapters.k8s.translate.runs import Standing, standing_of
from gpuplan.api.adapters.k8s.workloads.parts import by_rank
from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.notice import NOTICE_IF_NOT_RESUMABLE
from gpuplan.models.schema import Budget, Job, Run, limits


class Observer:
    """`expedited` holds an operator's orders: for each job, the owners of the pods that it had then."""

    def __init__(self, seen: Reading, expedited: Mapping[str, Collection[str]]) -> None:
        self._seen, self._expedited = seen, expedited
        self.shapes: dict[str, Shape] = {}
        """Of each job, with its pods in the order of a plan's lists of nodes."""
        self._standings = {gang.id: standing_of(gang, seen) for gang in seen.gangs.values() if gang.has_run}
        self._in_runs = {pod for each in self._standings.values() for pod in (*each.held, *each.leaving)}
        self._nodes = self._nodes_in_play()
        self._named = self._named_resources()
        self.observation = self._observe()

    def _observe(self) -> Observation:
        seen = self._seen
        jobs: list[Job] = []
        unplannable = {}
        for job_id in sorted(seen.gangs):
            try:
                jobs += filter(None, [self._job(seen.gangs[job_id])])
            except MALFORMED as error:
                unplannable[job_id] = fault(error)
        others = [pod for pod in seen.tenants if pod not in self._in_runs]
        capacity = Capacity(seen, self._nodes, self._named, jobs, [pod for pod in others if not pod.accelerated])
        up = (pod for pod in others if pod.accelerated and seen.states.get(seen.tenants[pod], "down") != "down")
        half_started = frozenset(gang.id for gang in seen.gangs.values() if seen.half_started(gang))
        launching = half_started | {gang.id for gang in seen.gangs.values() if self._released_for_nothing(gang)}
        return Observation(
            now=seen.now,
            nodes=capacity.nodes(self._eligibility.labels),
            jobs=jobs,
            foreign=[*map(self._foreign, up), *self._leavers(), *capacity.in_the_way],
            marks={job_id: self._mark(job_id) for job_id in seen.records},
            launching=launching,
            half_started=half_started,
            delays={job_id: why for job_id in launching if (why := _why_unbound(seen.gangs[job_id]))},
            unplannable=unplannable,
            warnings=[*self._warnings(), *capacity.warnings],
            ended=list(filter(None, map(self._ended, seen.gangs.values()))),
            unstoppable=frozenset(i for i, each in self._standings.items() if seen.disruption.forbid(each.held)),
            requeue_is_a_failure=False,
        )

    def _nodes_in_play(self) -> list[KubeNode]:
        """A node with no GPU matters only to a launcher or the like."""
        seen = self._seen
        waiting = (gang for gang in seen.gangs.values() if gang.needs_plan and not gang.has_run)
        if any(not pod.accelerated for gang in waiting for pod in gang.unplaced):
            return seen.objects.nodes
        # A node's slices go while its driver restarts. Were the node left out, its jobs would count as broken.
        hosts = {seen.tenants[pod] for pod in self._in_runs}
        return [node for node in seen.objects.nodes if node.accelerated or node.name in hosts]

    def _named_resources(self) -> frozenset[str]:
        """The devices that the plan counts. Where a node has GPUs of two names, so are those."""
        is_gpu = self._seen.devices.is_gpu
        offers: Counter[str] = Counter()
        for node in self._nodes:
            for name, amount in node.allocatable.items():
                if is_gpu(name):
                    offers[name] += amount < node.gpus * ONE
                elif node.accelerated and "/" in name:
                    offers[name] += 1
        ranked = sorted(+offers, key=lambda name: (not is_slice(name), -offers[name], name))
        return frozenset(ranked[: limits.RESOURCE_NAMES - 1])

    @cached_property
    def _eligibility(self) -> Eligibility:
        seen = self._seen
        lasting = {pod: node for pod, node in seen.tenants.items() if pod not in self._in_runs}
        return Eligibility(
            self._nodes, seen.room, NodeRoom(seen.objects, seen.now, lasting), self._named, seen.devices.is_gpu
        )

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self._eligibility)

    def _job(self, gang: Gang) -> Job | None:
        """None for a gang that is over, is held, or needs no GPU."""
        if gang.has_run:
            return self._running(gang)
        if not gang.pending or gang.held:
            return None
        seen, mark = self._seen, self._seen.mark(gang.id)
        # Its pods are being replaced, and a new reason would overwrite the back-off or the move.
        if gang.missing and (mark.moving or (mark.not_before or seen.now) > seen.now):
            return None
        settings, faults = seen.memo.get(("settings", gang), lambda: demands.settings(gang))
        if why := gang.fault or "; ".join(faults):
            raise Unplannable(why)
        if gang.missing:
            raise Unplannable(f"only {gang.needs - gang.missing} of its {gang.needs} pods exist")
        if any(pod.volume_claims for pod in gang.unplaced):
            self._is_plannable(gang)
        else:
            seen.memo.get(("plannable", gang), lambda: self._is_plannable(gang))
        if gang.needs_plan:
            return self._waiting(gang, settings)
        if all(seen.room.best_for_helper(pod, ()) for pod in gang.helpers if seen.scope.binds(pod)):
            return None
        raise Unplannable("it needs no GPU, and no node that it may use has room for it")

    def _is_plannable(self, gang: Gang) -> bool:
        """True, or it raises `Unplannable`."""
        demands.check_pods(gang.unplaced, self._seen.objects, self._seen.scope)
        return True

    def _waiting(self, gang: Gang, settings: dict[str, Any]) -> Job:
        def described() -> tuple[Job, Shape]:
            shape = self._placed(gang, gang.unplaced, settings, gang.optional)
            queued_at = min(filter(None, (pod.created_at for pod in gang.pending)), default=None)
            return self._described(gang, shape, settings | {"queued_at": queued_at}, None), shape

        eligibility = self._eligibility
        models = {pod.template: pod for pod in gang.unplaced}.values()
        suits = [
            (repr(eligibility.selector(p)), len(gang.unplaced) > 1 and eligibility.needs_own_nodes(p)) for p in models
        ]
        job, shape = self._seen.memo.get((self._key(gang), self._levels.layout, *suits), described)
        if shape.follows_load:
            job, shape = described()
        for level in shape.levels:
            eligibility.show(level)
        self.shapes[gang.id] = shape
        return job

    def _key(self, gang: Gang) -> object:
        """What a job depends on, apart from the nodes. A gang is a new object once its pods or workloads change."""
        record = self._seen.records.get(gang.id)
        remembered = record and (record.started_at, record.submitted_at, record.runs)
        return gang, remembered, self._named, self._is_expedited(gang), self._seen.priority(gang)

    def _placed(
        self,
        gang: Gang,
        pods: Sequence[Pod],
        settings: dict[str, Any],
        optional: Collection[Pod] = (),
        held: Mapping[Pod, str] | None = None,
    ) -> Shape:
        seen, promised = self._seen, self._seen.mark(gang.id).nodes
        placement = Placement(gang, pods, seen.objects, self._eligibility, self._levels, promised, optional, held)
        shape = placement.shape(settings)
        for level in shape.levels:
            self._eligibility.show(level)
        return shape

    def _running(self, gang: Gang) -> Job:
        """Whatever is wrong with its settings, a job that holds GPUs is charged and can be preempted."""
        seen, standing = self._seen, self._standings[gang.id]
        made = None
        with suppress(*MALFORMED):
            made = (
                self._growing(gang, standing) if standing.joining or standing.damaged else self._movable(gang, standing)
            )
        if made is None:
            suits = [repr(self._lasting(pod)) for pod in {pod.template: pod for pod in standing.held}.values()]
            made = seen.memo.get((self._key(gang), standing, *suits), lambda: self._staying(gang, standing))
        job, self.shapes[gang.id] = made
        return job

    def _lasting(self, pod: Pod) -> Selector:
        with suppress(*MALFORMED):
            return self._eligibility.lasting_selector(pod)
        return {}

    def _growing(self, gang: Gang, standing: Standing) -> tuple[Job, Shape]:
        seen, (settings, _) = self._seen, demands.settings(gang)
        demands.check_pods(standing.joining, seen.objects, seen.scope)
        held = {pod: seen.tenants[pod] for pod in standing.held}
        shape = self._placed(gang, by_rank([*held, *standing.joining]), settings, standing.optional, held)
        return self._with_run(gang, shape, settings | {"migratable": False, "replace_lost": standing.replace_lost})

    def _movable(self, gang: Gang, standing: Standing) -> tuple[Job, Shape] | None:
        """Only a gang that comes back under the same name can be moved."""
        seen = self._seen
        if not gang.tag("gpuplan/migratable") or gang.id == gang.pods[0].id or seen.half_started(gang):
            return None
        settings, _ = demands.settings(gang)
        if (
            standing.broken
            or standing.optional
            or not (settings.get("migratable") and all(pod.running for pod in standing.held))
        ):
            return None
        demands.check_pods(standing.held, seen.objects, seen.scope)
        return self._with_run(gang, self._placed(gang, standing.held, settings), settings)

    def _staying(self, gang: Gang, standing: Standing) -> tuple[Job, Shape]:
        settings, _ = demands.settings(gang)
        segment = None if standing.broken else settings.get("segment")
        shape = roles.as_they_run(standing.held, self._named, standing.optional, self._lasting, segment)
        if standing.broken:
            # Fewer nodes than instances is what tells the planner so.
            (shape.fields.get("roles") or [shape.fields])[-1]["instances"] += 1
        return self._with_run(gang, shape, settings | {"migratable": False})

    def _with_run(self, gang: Gang, shape: Shape, settings: dict[str, Any]) -> tuple[Job, Shape]:
        held = set(self._standings[gang.id].held)
        sizes = [(sum(pod in held for pod in pods), len(pods)) for pods in shape.by_role]
        named = zip(shape.fields.get("roles", ()), sizes, strict=False)
        run = Run(
            started_at=self._seen.started_at(gang),
            nodes=[self._seen.tenants[pod] for pod in shape.lineup if pod in held],
            role_sizes={role["name"]: size for role, (size, most) in named if size < most},
            stopping=gang.suspended or not (gang.seats or any(pod.running for pod in gang.holders)),
            checkpointed_at=demands.checkpointed_at(gang),
        )
        return self._described(gang, shape, settings, run), shape

    def _described(self, gang: Gang, shape: Shape, settings: dict[str, Any], run: Run | None) -> Job:
        record, pods = self._seen.records.get(gang.id), shape.lineup
        resumable = settings.get("resumable", gang.comes_back)
        fields = {
            "id": gang.id,
            "budget": pods[0].namespace,
            "min_runtime": self._seen.scope.min_runtime,
            "time_limit": demands.time_limit(gang, pods, run.started_at if run else None),
            "resumable": resumable,
            "notice": 0 if resumable else NOTICE_IF_NOT_RESUMABLE,
            "priority": self._seen.priority(gang),
            "preempts": all(pod.preempts for pod in pods),
            "expedite": self._is_expedited(gang),
            "submitted_at": self._seen.submitted_at(gang),
            "restarts": max(0, record.runs - bool(record.started_at and run)) if record else 0,
            "run": run,
        }
        of_the_job = {name: value for name, value in settings.items() if name not in ("segment", "distinct_nodes")}
        if gang.filler:
            of_the_job = {"budget": None, "min_runtime": 0, "notice": 0}
        return Job.model_validate(fields | of_the_job | shape.fields)

    def _is_expedited(self, gang: Gang) -> bool:
        return gang.id in self._expedited and not gang.owners.isdisjoint(self._expedited[gang.id])

    def _foreign(self, pod: Pod) -> Job:
        seen = self._seen
        job_id = f"{pod.id}/stuck" if pod.id in seen.gangs else pod.id

        def described() -> Job:
            started_at = pod.started_at or seen.now
            run = Run(started_at=started_at, nodes=[seen.tenants[pod]], protected_until=FAR_OFF)
            limit = pod.deadline if pod.bound else None
            return Job(id=job_id, run=run, time_limit=limit, **roles.as_they_run([pod], self._named).fields)

        return seen.memo.get((job_id, pod, self._named), described)

    def _leavers(self) -> Iterator[Job]:
        """Each is charged to its namespace from when it was told to exit."""
        seen = self._seen
        for pod in (pod for each in self._standings.values() for pod in each.leaving):
            told_at = min(pod.gone_by - timedelta(seconds=pod.grace), seen.now) if pod.gone_by else seen.now
            run = Run(started_at=told_at, nodes=[seen.tenants[pod]], stopping=True)
            terms = {"budget": pod.namespace, "min_runtime": seen.scope.min_runtime}
            yield Job(id=f"{pod.id}/exiting", run=run, **terms, **roles.as_they_run([pod], self._named).fields)

    def _ended(self, gang: Gang) -> Ended | None:
        """A run whose pods have finished and are still listed, even if no reading ever saw it run."""
        if gang.has_run or not any(pod.finished for pod in gang.pods):
            return None
        workers = [pod for pod in self._seen.claimed(gang) if pod.accelerated]
        ends = [pod.finished_at for pod in workers if pod.finished_at]
        starts = [pod.started_at for pod in workers if pod.started_at]
        if not (ends and starts):
            return None
        started_at: datetime = self._seen.records[gang.id].started_at or min(starts)

        def described() -> Ended:
            shape = roles.as_they_run(workers, self._named)
            run = Run(started_at=started_at, nodes=[pod.node or "" for pod in shape.lineup])
            job = self._described(gang, shape, demands.settings(gang)[0] | {"migratable": False}, run)
            outcome = "Succeeded" if all(pod.phase == "Succeeded" for pod in workers) else "Failed"
            return Ended(job, max(started_at, *ends), outcome)

        with suppress(*MALFORMED):
            return self._seen.memo.get(("ended", started_at, *workers), described)
        return None

    def _mark(self, job_id: str) -> Mark:
        """Release 0.1 promised nodes only to pods with GPUs. Such a promise stands, with nodes found for the rest."""
        mark, gang = self._seen.mark(job_id), self._seen.gangs[job_id]
        lineup = self.shapes[job_id].lineup if job_id in self.shapes and not (gang.has_run or gang.optional) else []
        if not 0 < len(mark.nodes) == sum(pod.accelerated for pod in lineup) < len(lineup):
            return mark
        found = [self._seen.room.best_for_helper(pod, mark.nodes) for pod in lineup[len(mark.nodes) :]]
        return mark.but(nodes=(*mark.nodes, *filter(None, found)))

    def _released_for_nothing(self, gang: Gang) -> bool:
        """A take-back was cut short, or the job's record is lost."""
        waits = self._seen.mark(gang.id).phase == "waiting" and gang.comes_back
        return waits and any(not pod.bound for pod in gang.running)

    def _warnings(self) -> list[str]:
        seen = self._seen
        warnings = list(seen.objects.warnings)
        if not any(node.accelerated for node in self._nodes):
            warnings.append("no node offers GPUs")
        if not seen.scope.gates and any(pod.gated and not seen.scope.manages(pod) for pod in seen.objects.pods):
            warnings.append("some pods wait behind gpuplan's gate; to plan them, pass --gates")
        elif seen.objects.saved and not seen.gangs and (names := {p.scheduler for p in seen.objects.pods if p.gpus}):
            warnings.append(
                f"no pod names the scheduler {seen.scope.scheduler}; "
                f"to plan those of {', '.join(sorted(names))}, pass --scheduler-name"
            )
        for job_id in self.shapes.keys() - self._standings.keys():
            if seen.gangs[job_id].asks_to_be_expedited:
                warnings.append(f"{job_id} sets {EXPEDITE}, which is ignored: only an operator can expedite a job")
        return warnings


def _why_unbound(gang: Gang) -> str | None:
    """What kube-scheduler says of the first released pod that it has not bound."""
    unbound = [pod for pod in gang.running if not pod.bound]
    for pod in unbound:
        if not pod.awaits_scheduler:
            words = str(pod.conditions["PodScheduled"].get("message", "")).rstrip(". ")
            return f"kube-scheduler did not bind {pod.name} to {pod.node}: {words[:500]}"
    return f"kube-scheduler has not looked at {unbound[0].name}" if unbound else None


def with_even_budgets(seen: Observation) -> Observation:
    """One equal budget for each namespace that has a job, so that a snapshot can be planned as it stands."""
    names = sorted({job.budget for job in seen.jobs if job.budget})
    return replace(seen, budgets=[Budget(id=name, share=1) for name in names])
