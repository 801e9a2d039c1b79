"""The programme's rows, rule by rule. A row's name starts with its rule."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable

from gpuplan.models.problem import Account
from gpuplan.models.programme.classes import Form
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model, Opening, SharedNode
from gpuplan.models.programme.patterns import footprint
from gpuplan.models.programme.places import Cell, Kind, Lot

_RESOURCES = ("gpus", "cpus", "memory")


def segment(model: Model) -> None:
    """The instances of a form in a domain make up whole segments. Those of a higher level need nodes of that grade."""
    programme = model.programme
    loose: defaultdict[tuple[Form, str], list[Lot]] = defaultdict(list)
    for lot in model.lots():
        if lot.unit == lot.form.shape.segment or lot.domain is None:
            model.segments[lot.form].append((lot.level, lot.variable))
        else:
            loose[lot.form, lot.domain].append(lot)
    hinted = _hinted_segments(model) if loose else Counter()
    for (form, domain), lots in loose.items():
        size, gathered = form.shape.segment, model.gathered.setdefault((form, domain), [])
        levels = sorted({lot.level for lot in lots}, reverse=True)
        for level in levels:
            usable = [(lot.variable, 1) for lot in lots if lot.level >= level]
            most = min(sum(programme.upper[variable] for variable, _ in usable), model.instances[form]) // size
            name = f"{form.name},{domain},level{level}"
            if most:
                gathered.append((level, programme.add(f"segments[{name}]", most, hinted[form, domain, level])))
            terms = [*usable, *((variable, -size) for _, variable in gathered)]
            programme.require(f"segment[{name}]", terms, 0, 0 if level == levels[-1] else None)
        model.segments[form] += gathered


def _hinted_segments(model: Model) -> Counter[Hashable]:
    conditions, hosts = model.conditions, model.problem.hosts
    dates = conditions.dates
    grades = {
        node: (dates.index(promise.start_by), gang)
        for gang, promise in conditions.promises.items()
        for node in promise.nodes
    }
    counts: Counter[Hashable] = Counter()
    for gang, form in model.hinted_forms.items():
        nodes, size = conditions.placed[gang], form.shape.segment
        for first in range(0, len(nodes), size) if size > 1 else ():
            reserved = (grades[node] for node in nodes[first : first + size] if node in grades)
            grade = min((grade for grade, holder in reserved if holder is not gang), default=len(dates))
            counts[form, hosts[nodes[first]].domain, form.levels[bisect_right(form.levels, grade) - 1]] += 1
    return counts


def _asked(model: Model) -> dict[Form, list[tuple[int, int, int]]]:
    """For each form, the level, variable and segments a job of each class that uses it."""
    asked: dict[Form, list[tuple[int, int, int]]] = {form: [] for form in model.forms}
    for each in model.classes:
        for form, variable in each.counts.items():
            asked[form].append((each.level, variable, each.gang.instances // form.shape.segment))
    return asked


def gang(model: Model) -> None:
    """The segments placed are exactly those of the jobs that start or move, and a job that moves leaves whole."""
    programme = model.programme
    for form, asked in _asked(model).items():
        terms = [(variable, 1) for _, variable in model.segments[form]]
        programme.require(f"gang[{form.name}]", [*terms, *((variable, -count) for _, variable, count in asked)], 0, 0)
    for each in model.classes:
        if each.gang in model.leaves:
            programme.require(f"gang[{each.gang.id}]", [*each.terms(1), (model.leaves[each.gang], -1)], upper=0)
        elif len(each.forms) > 1:
            programme.require(f"gang[{each.gang.id}]", each.terms(1), upper=len(each.gangs))


def protection(model: Model) -> None:
    """A job that may move but not be reclaimed leaves only to be placed again. Other protected jobs are constants."""
    moves = {each.gang: each.terms(1) for each in model.classes if each.gang.running}
    for job, leaves in model.leaves.items():
        if not job.reclaimable:
            model.programme.require(f"protection[{job.id}]", [*moves.get(job, ()), (leaves, -1)], lower=0)


def reservation(model: Model) -> None:
    """Due jobs start, and the jobs of each level and above have segments enough on nodes that are free for so long."""
    programme = model.programme
    for each in model.classes:
        if each.gang in model.conditions.required:
            programme.require(f"reservation[{each.gang.id}]", each.terms(1), lower=1)
    for form, asked in _asked(model).items():
        for level in form.levels[1:]:
            terms = [(variable, 1) for served, variable in model.segments[form] if served >= level]
            terms += [(variable, -count) for needed, variable, count in asked if needed >= level]
            programme.require(f"reservation[{form.name},level{level}]", terms, lower=0)


def eligibility(model: Model) -> None:
    """A budget that starts a job ends within its `max_gpus`."""
    programme = model.programme
    held: Counter[Account] = Counter()
    changes: defaultdict[Account, Sum] = defaultdict(list)
    starts: defaultdict[tuple[Account, int], Sum] = defaultdict(list)
    returning: Counter[Account] = Counter()
    for job in model.problem.gangs:
        for account, _ in job.caps if job.running else ():
            (returning if job.must_leave else held)[account] += job.gpus
            if job in model.leaves:
                changes[account].append((model.leaves[job], -job.gpus))
    for each in model.classes:
        for account, cap in each.gang.caps:
            changes[account] += each.terms(each.gang.gpus)
            if not each.gang.running:
                starts[account, cap] += each.terms(1)
    for (account, cap), started in starts.items():
        terms, over = changes[account], max(0, held[account] + returning[account] - cap)
        if over:
            grows = programme.add(f"grows[{account.id}]", 1, int(programme.hinted(started) > 0))
            most = sum(programme.upper[variable] for variable, _ in started)
            programme.require(f"eligibility[{account.id},grows]", [*started, (grows, -most)], upper=0)
            terms = [*terms, (grows, over)]
        programme.require(f"eligibility[{account.id},max_gpus]", terms, upper=cap - held[account] + over)


def capacity(model: Model) -> None:
    """Shared nodes stay within their means, opened nodes hold their instances, and no whole node is given twice."""
    for shared in model.shared:
        model.check_clock()
        _shared_node(model, shared)
    for opening in model.openings:
        _opening(model, opening)
    _whole_nodes(model)


def _at_most(model: Model, name: str, terms: Sum, upper: int) -> None:
    """Add the row in its lowest terms, unless nothing could break it."""
    if sum(model.programme.upper[variable] * factor for variable, factor in terms if factor > 0) > upper:
        divisor = math.gcd(*(factor for _, factor in terms)) or 1
        model.programme.require(
            name, [(variable, factor // divisor) for variable, factor in terms], upper=upper // divisor
        )


def _shared_node(model: Model, shared: SharedNode) -> None:
    programme, host = model.programme, model.problem.hosts[shared.node]
    leavers = {job: count for job, count in model.on[shared.node].items() if job in model.leaves}
    cleared = [] if shared.cleared is None else [(shared.cleared, 1)]
    for job in leavers if cleared else ():
        programme.require(f"capacity[{host.id},cleared]", [*cleared, (model.leaves[job], -1)], upper=0)
    if not shared.lots:
        return
    left = model.left_beside(shared.node, staying_only=False)
    arriving = [(lot.variable, lot.unit * lot.form.shape.gpus) for lot in shared.lots]
    receives = None
    if min(left) < 0:
        # An overbooked node may stay so, as long as it receives nothing.
        receives = programme.add(f"receives[{host.id}]", 1, int(programme.hinted(arriving) > 0))
        programme.require(f"capacity[{host.id},receives]", [*arriving, (receives, -host.gpus)], upper=0)
        programme.require(f"capacity[{host.id},cleared]", [*cleared, (receives, 1)], upper=1)
    for resource, free in zip(_RESOURCES, left, strict=True):
        terms = [(lot.variable, lot.unit * getattr(lot.form.shape, resource)) for lot in shared.lots]
        terms += [(model.leaves[job], -count * getattr(job.shape, resource)) for job, count in leavers.items()]
        if receives is None:
            terms += times(host.gpus, cleared) if resource == "gpus" else ()
        elif free < 0:
            terms.append((receives, -free))
        _at_most(model, f"capacity[{host.id},{resource}]", terms, max(0, free))


def _opening(model: Model, opening: Opening) -> None:
    programme, packing, host = model.programme, opening.packing, opening.kind.host
    name, nodes = f"capacity[{opening.name}", opening.nodes()
    if packing.patterns is None:
        gpus = [(lot.variable, packing.footprints[lot.form].gpus) for lot in opening.lots]
        programme.require(f"{name},gpus]", [*gpus, *times(-host.gpus, nodes)], upper=0)
        programme.require(f"{name},full]", [*gpus, (opening.full[0], -host.gpus)], lower=0)
    else:
        rows: defaultdict[Hashable, Sum] = defaultdict(list)
        for lot in opening.lots:
            rows[packing.footprints[lot.form]].append((lot.variable, -1))
        for pattern, variable in zip(packing.patterns, opening.patterns, strict=True):
            for each, count in pattern:
                rows[each].append((variable, count))
        for number, terms in enumerate(rows.values()):
            programme.require(f"{name},size{number}]", terms, 0, 0)
    if not packing.exact:
        _sums_over_opened_nodes(model, opening)


def _sums_over_opened_nodes(model: Model, opening: Opening) -> None:
    """What can still be said of CPUs, memory and `distinct_nodes` when patterns for them would be too many."""
    host, nodes = opening.kind.host, opening.nodes()
    needs = [(lot.variable, footprint(lot.form, host)) for lot in opening.lots]
    for resource in _RESOURCES[1:]:
        has = getattr(host, resource)
        # In millionths of a node, rounded down, so that the row stays valid and its numbers small.
        terms = [(variable, getattr(each, resource) * 10**6 // has) for variable, each in needs]
        if any(factor for _, factor in terms):
            _at_most(model, f"capacity[{opening.name},{resource}]", [*terms, *times(-(10**6), nodes)], 0)
    for variable, each in needs:
        if each.sole:
            _at_most(model, f"eligibility[{opening.name},distinct]", [(variable, 1), *times(-1, nodes)], 0)


def _whole_nodes(model: Model) -> None:
    taken: defaultdict[Kind | Cell, Sum] = defaultdict(list)
    for lot in model.whole:
        place = lot.kind if lot.domain is None else lot.kind.cells[lot.domain]
        taken[place].append((lot.variable, lot.unit * lot.form.shape.gpus // lot.kind.host.gpus))
    for opening in model.openings:
        taken[opening.cell or opening.kind] += opening.nodes()
    freed: defaultdict[Cell, Counter[int]] = defaultdict(Counter)
    for shared in model.shared:
        if shared.cleared is not None:
            freed[shared.cell][shared.cleared] -= 1
    for kind in model.kinds:
        everywhere, all_empty = taken[kind], 0
        for cell in kind.cells.values():
            held = [model.leaves[job] for node in cell.plain for job in model.on[node]]
            freed[cell].subtract(held)
            terms, empty = [*taken[cell], *freed[cell].items()], len(cell.plain) - len(held)
            if taken[cell]:
                model.programme.require(f"capacity[{kind.name},{cell.domain}]", terms, upper=empty)
                _round_down(model, f"capacity[{kind.name},{cell.domain}", taken[cell], freed[cell], empty)
            everywhere += terms
            all_empty += empty
        model.programme.require(f"capacity[{kind.name}]", everywhere, upper=all_empty)


def _round_down(model: Model, name: str, taken: Sum, freed: Counter[int], empty: int) -> None:
    """Rows that every integer answer keeps anyway: a rack's scraps add up to no segment.

    They are the mixed-integer roundings of its row by each size of segment, counted from nobody leaving and from
    everybody leaving. Without them the linear relaxation builds large segments from the cheap nodes of many racks.
    """
    most = empty - sum(freed.values())
    for size in sorted({nodes for _, nodes in taken if nodes > 1}):
        if all(nodes % size == 0 for nodes in freed.values()):
            continue
        segments = [(variable, nodes // size) for variable, nodes in taken if nodes >= size]
        short, spare = size - empty % size, most % size
        gains = [(variable, -(-nodes // size * short + min(short, -nodes % size))) for variable, nodes in freed.items()]
        _at_most(model, f"{name},by{size}]", [*times(short, segments), *gains], empty // size * short)
        losses = [
            (variable, -(-nodes // size * (size - spare) + max(0, -nodes % size - spare)))
            for variable, nodes in freed.items()
        ]
        upper = most // size * (size - spare) + sum(factor for _, factor in losses)
        _at_most(model, f"{name},by{size},all]", [*times(size - spare, segments), *losses], upper)
