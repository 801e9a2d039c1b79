"""The rule `eligibility`: a cap under which a job starts ends within its limit. The rest of it needs no row."""

from __future__ import annotations

from collections import Counter, defaultdict

from gpuplan.models.problem.budgets import Cap
from gpuplan.models.programme.linear import Sum
from gpuplan.models.programme.model import Model


def eligibility(model: Model) -> None:
    programme = model.programme
    held: Counter[Cap] = Counter()
    returning: Counter[Cap] = Counter()
    changes: defaultdict[Cap, Sum] = defaultdict(list)
    starts: defaultdict[Cap, Sum] = defaultdict(list)
    for job in model.occupancy.settled:
        for cap, amount in job.caps:
            held[cap] += amount
            if job in model.leaves:
                changes[cap].append((model.leaves[job], -amount))
    for each in model.demand.classes:
        for cap, amount in each.job.caps:
            changes[cap].append((each.variable, amount))
            returning[cap] += amount * each.job.must_leave
            if not each.job.running:
                starts[cap].append((each.variable, 1))
    for cap, terms in changes.items():
        # A cap that is exceeded already may stay so, as long as nothing starts under it.
        over = max(0, held[cap] + returning[cap] - cap.most)
        if over:
            grows = programme.add(f"grows[{cap.id}]", 1, int(programme.hinted(starts[cap]) > 0))
            most = sum(programme.upper[variable] for variable, _ in starts[cap])
            programme.require(f"eligibility[{cap.id},grows]", [*starts[cap], (grows, -most)], upper=0)
            terms = [*terms, (grows, over)]
        programme.at_most(f"eligibility[{cap.id}]", terms, cap.most - held[cap] + over)
