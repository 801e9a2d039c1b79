"""The verifier's reading of one job: its class, its caps, and the state of its run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gpuplan.models import schema
from gpuplan.planner.verify.asks import Ask
from gpuplan.planner.verify.budgets import Cap, CheckedBudget
from gpuplan.planner.verify.nodes import NodeList, Nodes
from gpuplan.planner.verify.times import NEVER, after

Fields = dict[str, Any]
"""A record's `vars`. They are several times quicker to read than its attributes, which counts for 200,000 jobs."""

DEBUG_SECONDS = 15 * 60
DEBUG_GPUS = 8


class Setting:
    """What the jobs of one snapshot are read against."""

    def __init__(self, snapshot: schema.Snapshot, nodes: Nodes, budgets: list[CheckedBudget]) -> None:
        self.moment, self.now, self.nodes = snapshot.now, snapshot.now.timestamp(), nodes
        self.max_min_runtime, self.reclaim = snapshot.policy.max_min_runtime, snapshot.policy.reclaim
        self.by_user = snapshot.policy.fair_between_users
        self.leaves: dict[str | None, CheckedBudget] = {budget.id: budget for budget in budgets if not budget.children}
        self._limits: defaultdict[str, list[Cap]] = defaultdict(list)
        for limit in snapshot.limits:
            if limit.max_gpus is not None:
                self._limits[limit.id].append(Cap(f"limit {limit.id}", "gpus", limit.max_gpus))
            if limit.max_jobs is not None:
                self._limits[limit.id].append(Cap(f"limit {limit.id}", "jobs", limit.max_jobs))

    def caps(self, leaf: CheckedBudget | None, limits: list[str], gpus: int) -> tuple[tuple[Cap, int], ...]:
        """Each cap that a job counts against, and by how much."""
        caps = list(leaf.caps) if leaf else []
        for name in dict.fromkeys(limits):
            caps += self._limits[name]
        return tuple([(cap, gpus if cap.counts == "gpus" else 1) for cap in caps if gpus or cap.counts == "jobs"])


@dataclass(slots=True, eq=False, init=False)
class CheckedJob:
    """A job, waiting or running."""

    given: schema.Job
    id: str
    leaf: CheckedBudget | None
    ask: Ask
    gpus: int
    min_runtime: float
    spare: bool
    funded: bool
    """By its budget, an operator's order or, if it runs, a booking. A date can fund a waiting job too."""
    caps: tuple[tuple[Cap, int], ...]
    preempts: bool
    expedite: bool
    priority: int
    user: str | None
    """None unless the policy is fair between users."""
    debug: bool
    """It is small, short and on its first run."""
    place: tuple[object, ...]
    """Within a leaf, the job with the lower place is ahead."""
    ends: float
    """When its time limit ends its run, or would end one that starts now."""
    ready: bool

    running: bool
    home: NodeList
    started: float
    until: float
    """The end of its run's protection."""
    protected: bool
    booked: bool
    """It runs wholly on nodes that are booked for a budget above it."""
    stopping: bool
    broken: bool
    draining: bool
    may_stay: bool
    """It runs, and no rule makes it leave."""
    core: CheckedJob | None
    """Set if it is only a piece of that job: a segment beyond its minimum, or the replacement of what it has lost."""
    extra: bool
    """It is such a segment."""
    whole: Ask | None
    """All that it asks for, if `ask` is only its minimum or what is left of it."""

    def __init__(self, given: schema.Job, fields: Fields, ask: Ask, setting: Setting) -> None:
        self.given, self.id = given, fields["id"]
        self.ask, self.gpus, self.core, self.extra, self.whole = ask, ask.gpus, None, False, None
        self.leaf = leaf = setting.leaves.get(fields["budget"])
        time_limit, min_runtime = fields["time_limit"], fields["min_runtime"]
        if min_runtime > setting.max_min_runtime:
            min_runtime = setting.max_min_runtime
        self.min_runtime = time_limit if time_limit and time_limit < min_runtime else min_runtime
        self.expedite = fields["expedite"]
        if self.expedite:
            self.spare, self.funded = False, True
        elif leaf and min_runtime:
            self.spare, self.funded = False, leaf.solvent
        else:
            self.spare, self.funded = True, False
        self.caps = setting.caps(leaf, fields["limits"], ask.gpus) if fields["limits"] or (leaf and leaf.caps) else ()
        self.preempts = setting.reclaim and fields["preempts"]
        self.priority, self.user = fields["priority"], fields["user"] if setting.by_user and leaf else None
        is_small_and_short = self.min_runtime <= DEBUG_SECONDS and self.gpus <= DEBUG_GPUS
        self.debug, self.booked = is_small_and_short and not self.spare and not fields["restarts"], False
        self.place = -self.priority, fields["submitted_at"] or setting.moment, self.id
        if run := fields["run"]:
            self._read_run(run, time_limit, setting)
        else:
            self.ready = not fields["not_before"] or fields["not_before"] <= setting.moment
            self.ends = after(setting.now, time_limit) if time_limit else NEVER
            self.home, self.started, self.until = (), NEVER, -NEVER
            self.running = self.protected = self.stopping = self.broken = self.draining = self.may_stay = False

    def _read_run(self, run: schema.Run, time_limit: float | None, setting: Setting) -> None:
        nodes = setting.nodes
        self.running = self.ready = True
        self.home = nodes.numbers(run.nodes)
        self.started = run.started_at.timestamp()
        if stated := run.protected_until:
            self.until = stated.timestamp()
        else:
            self.until = self.started if self.spare else after(self.started, self.min_runtime)
        self.ends = after(self.started, time_limit) if time_limit else NEVER
        self.protected = self.until > setting.now
        self.stopping = run.stopping or self.ends <= setting.now
        self.broken, self.draining = len(self.home) < self.ask.instances, False
        if nodes.not_up and not nodes.not_up.isdisjoint(self.home):
            states = {nodes.states[node] for node in self.home}
            self.broken |= "down" in states
            self.draining = "draining" in states
        self.may_stay = not (self.stopping or self.broken or (self.draining and not self.protected))

    def reshape(self, ask: Ask) -> None:
        """From now on it stands for so much. A piece is no further job under a cap."""
        self.ask, self.gpus = ask, ask.gpus
        amounts = ((cap, ask.gpus if cap.counts == "gpus" else int(not self.core)) for cap, _ in self.caps)
        self.caps = tuple([(cap, amount) for cap, amount in amounts if amount])

    def is_ahead_of(self, turn: CheckedJob) -> bool:
        """Whether a turn does not displace it: it is before that job in their leaf, or both are expedited."""
        in_its_leaf = self.leaf is turn.leaf and self.leaf is not None and not self.spare
        return not self.extra and ((in_its_leaf and self.place < turn.place) or (self.expedite and turn.expedite))

    @property
    def too_large_for_a_cap(self) -> bool:
        """A cap on jobs does not count: one of 0 only holds them until it is lifted."""
        return any(amount > cap.most for cap, amount in self.caps if cap.counts == "gpus")

    def is_under(self, budget: str) -> bool:
        return self.leaf is not None and self.leaf.is_under(budget)

    def fits_under_caps(self, held: Mapping[Cap, int]) -> bool:
        """Beside what others hold."""
        return not self.caps or all(held.get(cap, 0) + amount <= cap.most for cap, amount in self.caps)


def held_under_caps(jobs: Iterable[CheckedJob]) -> dict[Cap, int]:
    """What these jobs count against each cap."""
    held: dict[Cap, int] = {}
    for job in jobs:
        for cap, amount in job.caps:
            held[cap] = held.get(cap, 0) + amount
    return held
