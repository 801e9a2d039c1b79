"""The planner's waiting jobs, as the snapshot has them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from pydantic import ValidationError

from gpuplan.api.adapters.slurm.jobs import terms
from gpuplan.api.adapters.slurm.jobs.admin_comment import excluded_by_owner
from gpuplan.api.adapters.slurm.jobs.comment import Comment, settings_in
from gpuplan.api.adapters.slurm.jobs.submissions import MOST_TASKS, Submission
from gpuplan.api.adapters.slurm.jobs.unplannable import Unplannable
from gpuplan.api.adapters.slurm.read.limits import is_limit
from gpuplan.api.adapters.slurm.read.records import JobRecord
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.read.tres import SHARED
from gpuplan.api.adapters.slurm.translate.demand import Demand
from gpuplan.api.adapters.slurm.translate.headroom import Headroom, Needs
from gpuplan.api.adapters.slurm.translate.nodes import Inventory
from gpuplan.api.adapters.slurm.translate.requests import Request, Requests
from gpuplan.api.adapters.slurm.translate.shards import Shards
from gpuplan.models.schema import Job

COMPONENT = "component"
"""Slurm gives no node to two components of one job. So each node has one of this, and each instance asks for it."""

_FEWEST_TASKS = 16


class Waiting:
    """Takes in the waiting jobs, in the order in which an array's limit on running tasks is to be used up."""

    def __init__(
        self,
        state: State,
        inventory: Inventory,
        headroom: Headroom,
        requests: Requests,
        shards: Sequence[Shards],
        chosen: terms.SiteTerms,
    ) -> None:
        self._now = state.now
        self._inventory = inventory
        self._headroom = headroom
        self._requests = requests
        self._shards = shards
        self._chosen = chosen
        self._shapes: dict[object, Job] = {}
        self._opened: set[tuple[str, Demand]] = set()
        self._tasks_taken = Counter(job.array_job_id for job in state.jobs if job.holds_nodes)
        # Slurm keeps the limit on one of an array's records only.
        self._most_tasks = {job.array_job_id: job.array_max_tasks for job in state.jobs if job.array_max_tasks}
        self._refusals: dict[object, tuple[str, datetime | None]] = {}
        self.warnings: set[str] = set()

    def note_refusals(self, queue: Sequence[Submission]) -> None:
        """What Slurm has refused one job for a limit that is not known here, it would refuse to its like."""
        for job in sorted((job for job in queue if job.stamp and job.stamp.mark.refused), key=_retry_at):
            assert job.stamp is not None
            self._refusals[_likeness(job.lead)] = job.stamp.mark.refused, job.stamp.mark.not_before

    def jobs_of(self, job: Submission) -> list[Job]:
        """One job, or one for each task of an array that could start. Raises `Unplannable`."""
        comment = self._chosen.comment(job.lead)
        if job.lead.comment and (barred := settings_in(job.lead.comment).keys() - self._chosen.owner_settings):
            self.warnings.add(
                f"Jobs set {', '.join(sorted(barred))}, which --owner-settings does not allow: passed over."
            )
        requests = [self._request(job, part) for part in job.parts]
        shape = self._shape(job, requests, comment)
        ids = self._ids(job, shape)
        limit = terms.shortest([request.time_limit for request in requests])
        fields = terms.terms(job, comment, limit, self._inventory.site, self._chosen)
        fields |= self._times(job) | self._limits(job, requests, len(ids))
        jobs = []
        for job_id in ids:
            own: dict[str, Any] = fields | {"id": job_id}
            if job.lead.array_job_id and fields["submitted_at"]:
                # The planner takes like jobs by age, and would take those of one age by their ids as text.
                own["submitted_at"] += timedelta(microseconds=int(job_id.partition("_")[2] or 0))
            jobs.append((self._opener(job, requests, comment) or shape).model_copy(update=own))
        return jobs

    def movable(self, job: Submission, running: Job) -> Job:
        """A running job may move if it says so, and asking afresh gives the gang that it has."""
        with suppress(Unplannable):
            comment, lead, topology = self._chosen.comment(job.lead), job.lead, self._inventory.topology
            if not (comment.migratable and running.resumable and running.run) or lead.het_job_id:
                return running
            blocks = {topology.domain(node) if topology.blocks_of(node) else None for node in running.run.nodes}
            if lead.segment or len(blocks) == 1:
                asked = self._shape(job, [self._request(job, lead)], comment)
                if (asked.instances, asked.gpus_per_instance) == (running.instances, running.gpus_per_instance):
                    where = "distinct_nodes", "segment", "distinct_domains", "within", "gpu_types", "node_selector"
                    placing = {name: getattr(asked, name) for name in where}
                    return running.model_copy(
                        update=placing | {"migratable": asked.resources_per_instance.keys().isdisjoint(SHARED)}
                    )
        return running

    def _request(self, job: Submission, part: JobRecord) -> Request:
        return self._requests.request(part, excluded_by_owner(part), _promised(job))

    def _shape(self, job: Submission, requests: Sequence[Request], comment: Comment) -> Job:
        """A valid job with the size and the selectors, and none of the owner's terms."""
        promised = _promised(job)
        key = (
            tuple((request.demand, request.within) for request in requests),
            comment.segment,
            promised,
            bool(job.lead.het_job_id),
        )
        if key not in self._shapes:
            roles = []
            for part, request in zip(job.parts, requests, strict=True):
                own, promised = promised[: request.demand.instances], promised[request.demand.instances :]
                roles.append(self._requests.shape(part, request, comment.segment, own))
            self._shapes[key] = _validated({"roles": _as_roles(job, roles)} if job.lead.het_job_id else roles[0])
        return self._shapes[key]

    def _opener(self, job: Submission, requests: Sequence[Request], comment: Comment) -> Job | None:
        """Of an account's like jobs that find no shards, the first asks for a whole GPU in their stead."""
        demand = requests[0].demand
        if demand.gpus or job.lead.het_job_id or (job.lead.account, demand) in self._opened:
            return None
        self._opened.add((job.lead.account, demand))
        whole = next(filter(None, (shards.as_whole_gpus(demand) for shards in self._shards)), None)
        return self._shape(job, [requests[0]._replace(demand=whole)], comment) if whole else None

    def _ids(self, job: Submission, shape: Job) -> list[str]:
        """More tasks than may run at once, by the array's own limit or by the cluster's size, add nothing to a plan."""
        array = job.lead.array_job_id
        if not array:
            return [job.handle]
        fewest = sum(part.fewest * part.gpus_per_instance for part in shape.parts)
        room = 1 + (self._inventory.total_gpus // fewest if fewest else sum(shards.total for shards in self._shards))
        allowed = self._most_tasks.get(array, MOST_TASKS) - self._tasks_taken[array]
        ids = list(islice(job.ids(), max(min(max(room, _FEWEST_TASKS), allowed), 0)))
        self._tasks_taken[array] += len(ids)
        return ids

    def _times(self, job: Submission) -> dict[str, Any]:
        """A requeue sets the time of submission anew. `eligible_time` has `--begin`, and the pause after a requeue."""
        lead = job.lead
        eligible = terms.moment(lead.eligible_time)
        if eligible > self._now:
            return {"not_before": eligible, "queued_at": terms.moment(lead.submit_time) if lead.submit_time else None}
        # A release sets it too.
        joined = max(lead.submit_time, 0 if job.keeps_room else lead.eligible_time)
        return {"queued_at": terms.moment(joined) if joined else None}

    def _limits(self, job: Submission, requests: Sequence[Request], copies: int) -> dict[str, Any]:
        """The limits that the job names, and whether anybody may be stopped for it."""
        headroom, lead = self._headroom, job.lead
        if barred_by := next((request.barred_by for request in requests if request.barred_by), None):
            return {"limits": [headroom.allowing(0, barred_by)]}
        needs: Needs = {}
        for request in requests:
            needs = needs | {rule: needs.get(rule, 0) + amount for rule, amount in request.needs.items()}
        if lead.priority and is_limit(lead.state_reason) and not headroom.full(needs):
            return {"limits": [headroom.allowing(0, f"Slurm's {lead.state_reason}")]}
        limits = headroom.claim(needs, copies) if needs else []
        if self._refusals and (refusal := self._refusals.get(_likeness(lead))):
            reason, retry_at = refusal
            words = f"Slurm's {reason} for {lead.user_name} in {lead.account}"
            paused = retry_at is not None and retry_at > self._now
            trial = headroom.allowing(0, words) if paused else headroom.allowing(1, f"{words} (one job is tried)")
            return {"limits": [*limits, trial], "preempts": False}
        for part in job.parts:
            if part.licenses and not headroom.knows_licences(part.licenses):
                self.warnings.add(
                    f"No count is known of the licences {part.licenses}. Nobody is stopped for their jobs."
                )
                return {"limits": limits, "preempts": False}
        return {"limits": limits}


def _promised(job: Submission) -> tuple[str, ...]:
    return job.stamp.mark.nodes if job.stamp else ()


def _retry_at(job: Submission) -> datetime:
    return (job.stamp.mark.not_before if job.stamp else None) or terms.moment(0)


def _likeness(job: JobRecord) -> tuple[object, ...]:
    """Equal for jobs that the same limits would refuse."""
    return job.user_name, job.account, job.qos, job.partition, job.time_limit, job.licenses, job.tres_req_str


def _as_roles(job: Submission, shapes: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        shape
        | {"name": str(part.het_job_offset), "resources_per_instance": shape["resources_per_instance"] | {COMPONENT: 1}}
        for part, shape in zip(job.parts, shapes, strict=True)
    ]


def _validated(fields: dict[str, Any]) -> Job:
    try:
        return Job(id="shape", **fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Unplannable(f"Its {fault['loc'][-1]} is beyond what the planner takes: {fault['msg']}.") from None
