"""The site's limits applied to one reading: which bind a job, what is left of each, and the snapshot's `limits`.

A cap on GPUs or on running jobs is one of the snapshot's limits as it stands. Any other, such as a cap on CPUs or a
licence, becomes a cap on how many of the waiting jobs may start in this epoch: as many as fit whichever are chosen.
A job that a limit keeps out for now names one that allows no job at all. So no plan stops anybody for a job that Slurm
would refuse, and the job's message quotes the limit.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from gpuplan.api.adapters.slurm.read.limits import Association, Measure, Qos, Rule, Spent
from gpuplan.api.adapters.slurm.read.records import NO_TIME_LIMIT, JobRecord
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.read.tres import Gres
from gpuplan.models.schema import Limit

Needs = dict[Rule, float]
"""How much a job takes of each limit that jobs share."""

_SHARED = (Measure.AT_ONCE, Measure.MINUTES_LEFT, Measure.MINUTES_SPENT)
_LIFTED_BY = {"MaxTime": "partitiontimelimit", "MaxNodes": "partitionmaxnodes", "MinNodes": "partitionminnodes"}
_REPLACED_BY = {"MaxJobs": ("MaxJobsPU", "MaxJobsPA")}


class Use(NamedTuple):
    """What a job takes, by the names of Slurm's trackable resources."""

    amounts: Mapping[str, float]
    minutes: float | None
    """How long it may yet run. None for no limit."""


class _Rules(NamedTuple):
    binding: list[Rule]
    counted: list[Rule]
    """Also those that a QOS overrides for this job: it still counts against them for others."""


def trackable(nodes: int, gpus: int, cpus: int, memory_mib: int, gres: Iterable[Gres]) -> Counter[str]:
    """The amounts on so many nodes, each with these."""
    each = Counter({"node": 1, "gres/gpu": gpus, "cpu": cpus, "mem": memory_mib})
    for one in gres:
        if one.name != "gpu":
            each[f"gres/{one.name}"] += one.amount
        if one.kind:
            each[f"gres/{one.name}:{one.kind}"] += one.amount
    return Counter({name: amount * nodes for name, amount in each.items()})


class Headroom:
    """First `count` every running job, then ask about the waiting ones, and last take the `limits`."""

    def __init__(self, state: State) -> None:
        self._site = state.site
        self._licences = state.licences
        self._rules = cache(self._find_rules)
        self._used: Needs = defaultdict(float)
        self._unplanned: Needs = defaultdict(float)
        self._asked: dict[Rule, Counter[float]] = defaultdict(Counter)
        self._fixed: dict[str, int] = {}
        self.id_of = cache(lambda rule: str(rule.id))

    def applies(self, job: JobRecord, partition: str) -> bool:
        """Whether there is any limit to work the job's use out for."""
        return bool(job.licenses or self._rules(job.user_name, job.account, job.qos, partition).counted)

    def count(self, job: JobRecord, use: Use, *, planned: bool) -> list[str]:
        """Count a running job. One that is `planned` gets the ids to name; any other comes off the caps."""
        named = []
        for rule in self._rules(job.user_name, job.account, job.qos, job.partition).counted:
            if rule.kind in _SHARED and (amount := self._taken(rule, use)):
                self._used[rule] += amount
                # Slurm counts each component of a heterogeneous job as a job.
                if planned and _is_exact(rule) and not (rule.resource == "jobs" and job.het_job_offset):
                    named.append(self.id_of(rule))
                    self._asked.setdefault(rule, Counter())
                else:
                    self._unplanned[rule] += amount
        return named

    def needs(self, job: JobRecord, partition: str, use: Use) -> Needs:
        """What a waiting job would take of the limits that bind it, and of licences."""
        binding = self._rules(job.user_name, job.account, job.qos, partition).binding
        needs = {
            rule: self._taken(rule, use) for rule in binding if rule.kind in _SHARED and use.amounts.get(rule.resource)
        }
        return needs | self._licence_needs(job.licenses) if job.licenses else needs

    def exceeded(self, job: JobRecord, partition: str, use: Use) -> str | None:
        """The limit on single jobs that this one is over, whatever else runs."""
        for rule in self._rules(job.user_name, job.account, job.qos, partition).binding:
            amount = use.amounts.get(rule.resource, 0)
            if rule.kind is Measure.JOB_ON_NODE:
                amount /= use.amounts["node"]
            elif rule.kind is Measure.JOB_MINUTES:
                # Slurm shortens a job that has no limit, or that has a --time-min.
                amount *= job.time_minimum or job.time_limit
            if (
                amount < rule.most
                if rule.kind is Measure.JOB_AT_LEAST
                else amount > rule.most and rule.kind not in _SHARED
            ):
                return self.id_of(rule)
        return None

    def full(self, needs: Needs) -> list[Rule]:
        """The limits that have too little left for a job."""
        return [rule for rule, amount in needs.items() if amount > (left := self._left(rule)) or left <= 0]

    def claim(self, needs: Needs, copies: int) -> list[str]:
        """The ids that so many like waiting jobs are to name."""
        for rule in self.full(needs):
            # The planner can tell for itself when its own jobs fill a cap, and it counts a heterogeneous job as one.
            filled_by_others = rule.most - self._unplanned[rule] < needs[rule]
            if filled_by_others or not _is_exact(rule) or (rule.resource == "jobs" and needs[rule] > 1):
                return [self.allowing(0, f"{self.id_of(rule)} (too little is left)")]
        for rule, amount in needs.items():
            self._asked[rule][amount] += copies
        return sorted(map(self.id_of, needs))

    def allowing(self, jobs: int, words: str) -> str:
        """The id of a limit of so many jobs."""
        self._fixed[words] = jobs
        return words

    def knows_licences(self, licences: str) -> bool:
        """Whether a count is known of each that a job names."""
        return all(name in self._licences for choice in _licence_choices(licences) for name in choice)

    def limits(self) -> list[Limit]:
        """Those that some job names."""
        limits = [Limit(id=words, max_jobs=jobs) for words, jobs in self._fixed.items()]
        for rule, asked in self._asked.items():
            left = max(int(rule.most - self._unplanned[rule]), 0)
            if not _is_exact(rule):
                limits.append(Limit(id=rule.id, max_jobs=_how_many_fit(asked, self._left(rule))))
            elif rule.resource == "jobs":
                limits.append(Limit(id=rule.id, max_jobs=left))
            else:
                limits.append(Limit(id=rule.id, max_gpus=left))
        return sorted(limits, key=lambda limit: limit.id)

    def _left(self, rule: Rule) -> float:
        spent = self._site.spent.get(Spent(rule.owner, rule.resource), 0) if rule.kind is Measure.MINUTES_SPENT else 0
        return rule.most - spent - self._used[rule]

    def _taken(self, rule: Rule, use: Use) -> float:
        amount = use.amounts.get(rule.resource, 0)
        if rule.kind is Measure.AT_ONCE:
            return amount
        # Only with `safe` does Slurm ask whether a job could finish within the minutes that are left.
        if rule.kind is Measure.MINUTES_SPENT and "safe" not in self._site.enforces:
            return 0
        return amount * (NO_TIME_LIMIT if use.minutes is None else use.minutes)

    def _licence_needs(self, licences: str) -> Needs:
        """Of alternatives, the first that is free."""
        choices = [
            {
                Rule(f"licence {name}", "", Measure.AT_ONCE, f"license/{name}", self._licences[name]): float(count)
                for name, count in choice.items()
                if count and name in self._licences
            }
            for choice in _licence_choices(licences)
        ]
        return next((needs for needs in choices if not self.full(needs)), choices[0])

    def _find_rules(self, user: str, account: str, qos_name: str, partition_name: str) -> _Rules:
        """In Slurm's order, a limit that a QOS sets takes the place of the same limit further down."""
        partition, qos = self._site.partition(partition_name), self._site.qos.get(qos_name, Qos())
        binding = [rule for rule in partition.rules if _LIFTED_BY.get(rule.name) not in qos.flags]
        counted = list(binding)
        if "limits" not in self._site.enforces:
            return _Rules(binding, counted)
        names = (qos_name, partition.qos) if "overpartqos" in qos.flags else (partition.qos, qos_name)
        levels = [
            [_for(rule, user, account) for rule in self._site.qos.get(name, Qos()).rules]
            for name in dict.fromkeys(names)
        ]
        decided: set[tuple[str, str]] = set()
        for level in (*levels, list(self._association_rules(user, account, partition_name))):
            counted += level
            for rule in level:
                if not any((name, rule.resource) in decided for name in _REPLACED_BY.get(rule.name, (rule.name,))):
                    binding.append(rule)
            decided |= {(rule.name, rule.resource) for rule in level}
        return _Rules(binding, counted)

    def _association_rules(self, user: str, account: str, partition: str) -> Iterator[Rule]:
        accounts = self._site.accounts
        if user:
            anywhere = accounts.rules.get(Association(account, user), ())
            yield from accounts.rules.get(Association(account, user, partition), anywhere)
        for name in accounts.lineage(account):
            yield from accounts.rules.get(Association(name), ())


def _for(rule: Rule, user: str, account: str) -> Rule:
    """A QOS's limit on each user or account, as that on this one."""
    return rule._replace(whose={"PU": user, "PA": account}.get(rule.name[-2:], ""))


def _is_exact(rule: Rule) -> bool:
    """Whether a snapshot's limit can say the same."""
    return rule.kind is Measure.AT_ONCE and rule.resource.partition(":")[0] in ("jobs", "gres/gpu")


def _how_many_fit(asked: Counter[float], left: float) -> int:
    """How many jobs fit even if the largest are chosen."""
    fitting = 0
    for amount, jobs in sorted(asked.items(), reverse=True):
        taken = min(jobs, int(left // amount)) if amount else jobs
        fitting, left = fitting + taken, left - taken * amount
        if taken < jobs:
            break
    return fitting


@cache
def _licence_choices(text: str) -> list[dict[str, int]]:
    """`a:2,b` asks for both. From 25.05, `a:2|b` asks for either."""
    item = r"([^,;:*]+)(?:[:*](\d+))?"
    return [{name: int(count or 1) for name, count in re.findall(item, choice)} for choice in text.lower().split("|")]
