"""The rule `resize`: a job bends within its sizes, after its notice, and is not left short while there is room."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np

from gpuplan.models.words import clock
from gpuplan.planner.verify.asks import Ask
from gpuplan.planner.verify.dates import notice_ends
from gpuplan.planner.verify.fitting import Space
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.nodes import DOMAIN, GPU_TYPE, Mask, NodeList, Nodes
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.pieces import ResizableRun, by_role, one_role, piece_of
from gpuplan.planner.verify.shapes import flaws
from gpuplan.planner.verify.table import Table


def resize(out: Outcome) -> Iterator[str]:
    """A size that a job does not run on is found earlier, as `misnamed`."""
    growing = {job.core for job in out.starts}
    for job, run in out.cluster.resizable.items():
        if job in out.resizes:
            yield from _unsound(out, job, run, job in growing)
        elif run.names_a_down_node and job not in out.victims:
            yield f"{job.id} has lost an instance, and must be resized"


def _unsound(out: Outcome, job: CheckedJob, run: ResizableRun, grows: bool) -> Iterator[str]:
    action, given_up = out.resizes[job], [extra for _, extra in run.extras if extra in out.victims]
    is_reclaimed = any(extra.may_stay for extra in given_up)
    if not (grows or given_up or run.names_a_down_node):
        yield f"{job.id} is resized to what it holds"
    if grows and job.whole and not _keeps_its_shape(out, job.whole, out.all_nodes[job]):
        yield f"{job.id} gains instances, and does not then keep its shape"
    if grows and is_reclaimed and not run.mended:
        yield f"{job.id} both gives up sound instances and gains others"
    due = max([out.now, *(notice_ends(out.cluster, extra) for extra in given_up)])
    if abs((action.stop_at.timestamp() if action.stop_at else out.now) - due) > 1:
        yield f"{job.id} must be resized when its notice ends, at {clock(due, out.now)}"
    has_lost = run.names_a_down_node or run.mended or any(extra.broken for extra in given_up)
    if is_reclaimed or not (has_lost or given_up):
        reason = "reclaimed" if is_reclaimed else "grown"
    else:
        reason = "drain" if not has_lost else "replaced" if grows else "lost"
    if action.reason != reason:
        yield f"{job.id} is resized as {action.reason}, which should be {reason}"
    if job.whole and job.given.run and run.mended:
        types, before = out.cluster.nodes.types, out.cluster.nodes.numbers(job.given.run.nodes)
        for role, old, new in zip(
            job.whole.roles, by_role(before, job.given.sizes(job.given.run)), out.all_nodes[job], strict=True
        ):
            if role.gpus and old and not {types[node] for node in new} <= {types[node] for node in old}:
                yield f"{job.id} gets a replacement of another GPU type"


def left_short(out: Outcome) -> Iterator[str]:
    """For `no_idle_room`: the jobs that could have one more segment in free room, at no cost."""
    shrinking = {extra.core for extra in out.victims if extra.may_stay}
    for job in dict.fromkeys([*out.all_nodes, *out.cluster.resizable]):
        run = out.cluster.resizable.get(job)
        is_free = job in out.all_nodes or not (job.given.restart_cost or (job.given.run and job.given.run.resizes))
        if (
            not (job.whole and is_free)
            or job in out.victims
            or job in shrinking
            or out.has_a_claim(job)
            or (run and run.mended)
        ):
            continue
        held = out.all_nodes.get(job) or by_role(*_listed(out, job))
        for position, role in enumerate(job.whole.roles if _keeps_its_shape(out, job.whole, held) else ()):
            ask = one_role(job.whole, position, role.segment)
            if len(held[position]) + role.segment <= role.instances and out.room.might_fit(ask):
                extra, nodes = piece_of(job, ask, out.cluster.setting), out.cluster.nodes
                usable = nodes.subset(out.open_to(extra).mask & _beside(nodes, job.whole, position, held))
                if out.room.fits(extra, usable) and out.room.within_caps(extra):
                    yield f"{job.id} is left short, though one more segment fits the free GPUs"


def _keeps_its_shape(out: Outcome, whole: Ask, held: list[NodeList]) -> bool:
    """A run that others have placed may not, and then gains nothing."""
    nodes, ask, chosen = out.cluster.nodes, whole.resized(list(map(len, held))), tuple(chain(*held))
    own, places = np.unique(chosen, return_inverse=True)
    loads = np.array([np.bincount(places, needs) for needs in zip(*ask.needs, strict=True)])
    return not any(flaws(nodes, ask, chosen)) and bool((loads <= nodes.has[:, own] + 1e-6).all())


def _listed(out: Outcome, job: CheckedJob) -> tuple[NodeList, list[int]]:
    assert job.given.run
    return out.cluster.nodes.numbers(job.given.run.nodes), job.given.sizes(job.given.run)


def left_broken(out: Outcome) -> Iterator[str]:
    """For `drain`: the job that is stopped though a replacement would surely have fitted."""
    cluster, nodes = out.cluster, out.cluster.nodes
    damaged = [job for job in out.victims if job.broken and job.given.replace_lost and not job.core]
    if len(damaged) != 1 or out.replacements or cluster.windows.any_maintenance or cluster.windows.bookings:
        return
    (job,), has_dates = damaged, any(other.given.reservation for other in cluster.waiting)
    left = tuple([node for node in job.home if nodes.states[node] != "down"])
    whole = job.whole or job.ask
    role = whole.roles[0]
    is_plain = len(whole.roles) == role.segment == 1 and not (role.within or role.distinct_domains)
    if has_dates or job.draining or not (left and is_plain and _keeps_its_shape(out, whole, [left])):
        return
    preempts = job.preempts and not job.spare
    pinned = {other: other.home for other in cluster.running if other.may_stay and (other.protected or not preempts)}
    space = Space(nodes, Table(nodes, cluster.role_needs, pinned | {job: left}).left())
    of_its_type = nodes.level(GPU_TYPE) == nodes.level(GPU_TYPE)[job.home[0]]
    usable = nodes.subset(nodes.up.mask & of_its_type & _beside(nodes, whole, 0, [left]))
    if space.fits(whole.resized([role.fewest - len(left)]), usable):
        yield f"{job.id} is stopped, though there is room to replace what it has lost"


def _beside(nodes: Nodes, whole: Ask, position: int, held: list[NodeList]) -> Mask:
    """Where another segment of a role would agree with all the job's instances."""
    role, own = whole.roles[position], list(held[position])
    mask = ~nodes.mask_of(own if role.distinct_nodes else ())
    levels = [(GPU_TYPE, own)] * bool(role.gpus) + [(key, own) for key in filter(None, [role.within])]
    for key, among in [*levels, *((key, list(chain(*held))) for key in filter(None, [whole.within]))]:
        values = nodes.level(key)
        mask &= (values == values[among].min()) & (values == values[among].max())
    if role.distinct_domains:
        mask &= ~np.isin(nodes.level(DOMAIN), nodes.level(DOMAIN)[own])
    return mask
