"""Past usage from `sacct`, as the records that the service's ledger imports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import fmean
from typing import Any, NamedTuple

from gpuplan.api.adapters.service import Service
from gpuplan.api.adapters.settings import Settings, StoredSettings
from gpuplan.api.adapters.slurm.jobs.admin_comment import read_stamp
from gpuplan.api.adapters.slurm.jobs.submissions import submissions
from gpuplan.api.adapters.slurm.jobs.terms import moment
from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.translate.prices import Prices
from gpuplan.api.client import Client
from gpuplan.models.costs import part_of_a_gpu
from gpuplan.models.schema import Budget, Policy

LABEL = "sacct"
PERIODS = 56
"""The time is cut in so many, and each user's hours in one are one record: three hours each, for a week."""

# The one free text comes last, where a `|` in it does no harm.
_COLUMNS = "JobIDRaw,Account,User,QOS,Start,End,ElapsedRaw,AllocTRES,NodeList,AdminComment"


class PastRun(NamedTuple):
    """One row of `sacct`. Times are Unix seconds."""

    job_id: str
    account: str
    user: str
    qos: str
    start: int
    end: int | None
    """None if it goes on."""
    seconds: int
    """Without the time that it was suspended."""
    allocated: str
    nodes: str
    stamped: bool
    """It was the planner's. `sacct` shows that only once a run has ended."""


@dataclass
class PastUsage:
    """What an import holds, and what it leaves out."""

    records: list[dict[str, Any]] = field(default_factory=list)
    runs: int = 0
    without_budget: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Hours by account."""


def import_past(
    slurm: Slurm,
    client: Client,
    name: str,
    budgets: tuple[Budget, ...] | None,
    policy: Policy | None,
    *,
    seconds: float | None,
    adopt: bool,
) -> PastUsage:
    """Import into the cluster `name`, which gets the budgets and the policy if no adapter applies plans to it.

    `seconds` is how far back to go, by default the lookback. `adopt` is as for the adapter.
    """
    state = State(datetime.now(UTC), slurm.nodes(), slurm.jobs(), slurm.site())
    service = Service(client, Settings(name, budgets=budgets, policy=policy))
    service.send_budgets(state.site.accounts.budgets)
    stored = StoredSettings.model_validate(client.cluster(name))
    seconds = stored.policy.lookback if seconds is None else seconds
    # The ledger charges the planner's own runs, each from its start.
    own = {str(part.job_id) for job in submissions(state.jobs, adopt) if job.managed for part in job.parts}
    runs = (run for run in past_runs(slurm, seconds) if not (run.stamped if run.end else run.job_id in own))
    names = {budget.id: budget.id for budget in stored.budgets} | stored.aliases
    usage = past_usage(runs, state, seconds, names, stored.policy.prices)
    client.import_usage(name, LABEL, usage.records)
    return usage


def past_runs(slurm: Slurm, seconds: float) -> Iterator[PastRun]:
    """Every run with GPUs in the last `seconds`. A job that was requeued has several."""
    options = "--allusers", "--allocations", "--duplicates", "--parsable2", "--noheader", f"--format={_COLUMNS}"
    window = f"--starttime=now-{seconds:.0f}seconds", "--endtime=now"
    # Times with no zone would be read wrongly from another host, and when the clocks go back.
    for line in slurm.run("env", "SLURM_TIME_FORMAT=%s", "sacct", *options, *window).splitlines():
        # A comment may run over several lines.
        if len(cells := line.split("|", 9)) < 10:
            continue
        job_id, account, user, qos, start, end, elapsed, allocated, nodes, comment = cells
        if start.isdecimal() and elapsed.isdecimal() and tres.gpus(allocated):
            ended, stamped = int(end) if end.isdecimal() else None, bool(read_stamp(comment))
            yield PastRun(job_id, account, user, qos, int(start), ended, int(elapsed), allocated, nodes, stamped)


def past_usage(
    runs: Iterable[PastRun], state: State, seconds: float, budgets: Mapping[str, str], prices: Mapping[str, float]
) -> PastUsage:
    """Priced hours in the last `seconds`. `budgets` has the ledger's name for each, and `prices` are the policy's."""
    now = int(state.now.timestamp())
    first, length = now - int(seconds), max(int(seconds) // PERIODS, 1)
    pricing = Prices(state)
    by_type = pricing.by_name() | {name.lower(): price for name, price in prices.items()}
    records = {node.name: node for node in state.nodes}

    def price_on(name: str, run: PastRun) -> float:
        if (node := records.get(name)) is None:
            return min(map(part_of_a_gpu, tres.gpus_by_type(run.allocated)))
        return by_type.get(pricing.gpu_type(node), 1.0) * pricing.against_the_mean(node, tres.entries(run.allocated))

    usage = PastUsage()
    hours: dict[tuple[str, str, int], float] = defaultdict(float)
    for run in runs:
        end, nodes = min(run.end or now, now), plain.hosts(run.nodes)
        if end <= max(run.start, first):
            continue
        price = fmean(price_on(node, run) for node in nodes or [""]) * state.site.qos_named(run.qos).usage_factor
        each_second = tres.gpus(run.allocated) * price * min(run.seconds / (end - run.start), 1) / 3600
        budget = budgets.get(state.site.accounts.budget_of(run.account) or "")
        if budget is None:
            usage.without_budget[run.account] += each_second * (end - max(run.start, first))
            continue
        usage.runs += 1
        for begins in range(first + max(run.start - first, 0) // length * length, end, length):
            hours[budget, run.user, begins] += each_second * (min(end, begins + length) - max(run.start, begins))
    usage.records = [
        {"budget": budget, "user": user or None, "gpu_hours": used}
        | {"start": moment(begins), "end": moment(min(begins + length, now))}
        for (budget, user, begins), used in hours.items()
    ]
    return usage
