"""A plan as an operator reads it: actions, waits, budgets, fragmentation and the proof."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TypeVar

from gpuplan.api.cli._table import counted, paragraph, table
from gpuplan.models.reading import compress_hosts, format_duration
from gpuplan.models.schema import (
    Budget,
    Migrate,
    Notify,
    Plan,
    Preempt,
    Reservation,
    Resize,
    Snapshot,
    Start,
    Wait,
)
from gpuplan.models.words import rights_in_words
from gpuplan.scenarios.outcome import busy_gpus, gpus_by_job

Action = TypeVar("Action", Start, Preempt, Migrate, Resize, Notify, Wait)
_INDENT = "  "
_ROWS = 8
_BUDGET_ROWS = 30
_EXPLAINED_ROWS = 4
_CELL = 32


class Summary:
    """Long lists show their largest jobs only, unless `everything` is asked for."""

    def __init__(self, snapshot: Snapshot, plan: Plan, everything: bool = False) -> None:
        self._snapshot, self._plan, self._everything = snapshot, plan, everything
        self._jobs = {job.id: job for job in snapshot.jobs}
        self._held = gpus_by_job(snapshot, plan)

    def lines(self) -> Iterator[str]:
        yield from self._cluster()
        sections = (self._starts, self._preemptions, self._moves, self._resizes, self._notices, self._waits)
        for section in (*sections, self._budgets, self._fragmentation, self._warnings, self._proof):
            if lines := list(section()):
                yield from ("", *lines)

    def _cluster(self) -> Iterator[str]:
        snapshot, plan = self._snapshot, self._plan
        gpus = sum(node.gpus for node in snapshot.nodes)
        states = Counter(node.state for node in snapshot.nodes if node.state != "up")
        unwell = ", ".join(f"{count:,} {state}" for state, count in sorted(states.items()))
        running = [job.gpus_in(job.run) for job in snapshot.jobs if job.run]
        yield (
            f"{plan.now:%Y-%m-%d %H:%M} UTC: {counted(gpus, 'GPU')} on {counted(len(snapshot.nodes), 'node')}"
            f"{f' ({unwell})' if unwell else ''}; {counted(len(running), 'job')} running, "
            f"{len(snapshot.jobs) - len(running):,} pending"
        )
        yield f"GPUs at work: {sum(running):,} now, {busy_gpus(snapshot, plan):,} after the plan"
        if not plan.acts:
            yield "Nothing starts, stops or moves."

    def _starts(self) -> Iterator[str]:
        def row(start: Start) -> list[object]:
            window = (start.protected_until - self._plan.now).total_seconds()
            protection = format_duration(window) if window > 0 else None
            return [*self._job(start.job), protection, self._nodes(start.nodes), self._names(start.after)]

        shown = self._largest(self._plan.start)
        yield from self._section("Start", self._plan.start, ["protected", "nodes", "after"], [*map(row, shown)])

    def _preemptions(self) -> Iterator[str]:
        victims = self._largest(self._plan.preempt, _EXPLAINED_ROWS)
        rows = [
            [
                *self._job(victim.job),
                self._later(victim.stop_at),
                "requeued" if victim.requeue else "ends",
                victim.message,
            ]
            for victim in victims
        ]
        yield from self._section("Preempt", self._plan.preempt, ["stops at", "then", "why"], rows)

    def _moves(self) -> Iterator[str]:
        def row(move: Migrate) -> list[object]:
            run = self._jobs[move.job].run
            origin = self._nodes(run.nodes if run else [])
            return [
                *self._job(move.job),
                origin,
                self._nodes(move.nodes),
                self._later(move.stop_at),
                self._names(move.after),
            ]

        shown = self._largest(self._plan.migrate)
        yield from self._section("Move", self._plan.migrate, ["from", "to", "stops at", "after"], [*map(row, shown)])

    def _resizes(self) -> Iterator[str]:
        shown = self._largest(self._plan.resize, _EXPLAINED_ROWS)
        rows = [[*self._job(one.job), self._later(one.stop_at), self._names(one.after), one.message] for one in shown]
        yield from self._section("Resize", self._plan.resize, ["at", "after", "why"], rows)

    def _notices(self) -> Iterator[str]:
        shown = self._largest(self._plan.notify, _EXPLAINED_ROWS)
        rows = [[*self._job(notice.job), self._later(notice.stop_at), notice.message] for notice in shown]
        yield from self._section("Warn", self._plan.notify, ["stops at", "why"], rows)

    def _waits(self) -> Iterator[str]:
        """Each reason shows its largest job before any shows a second, so that no kind of wait is hidden."""
        by_reason: dict[str, list[Wait]] = defaultdict(list)
        for wait in sorted(self._plan.wait, key=lambda wait: -self._gpus(wait.job)):
            by_reason[wait.reason].append(wait)
        ranked = sorted(((i, wait) for group in by_reason.values() for i, wait in enumerate(group)), key=lambda p: p[0])
        shown = [
            wait
            for _, wait in ranked[
                : None if self._everything else max(_shown(len(ranked), _EXPLAINED_ROWS), len(by_reason))
            ]
        ]
        rows = [
            [
                *self._job(wait.job),
                wait.reason,
                self._date(wait.reservation),
                wait.message,
            ]
            for wait in sorted(shown, key=lambda wait: (wait.reservation is None, wait.reason))
        ]
        yield from self._section("Wait", self._plan.wait, ["reason", "promised", "why"], rows)
        if len(shown) < len(self._plan.wait):
            counts = ", ".join(f"{len(group):,} {reason}" for reason, group in sorted(by_reason.items()))
            yield from paragraph(f"by reason: {counts}", _INDENT)

    def _budgets(self) -> Iterator[str]:
        reports = {report.id: report for report in self._plan.budgets}
        tree = _in_tree_order(self._snapshot.budgets)
        if not tree:
            return
        # In a large tree, the upper levels and then the largest shares.
        ranked = sorted(tree, key=lambda entry: (entry[0], -reports[entry[1]].entitled_gpu_hours))
        shown = set(ranked[: None if self._everything else _BUDGET_ROWS])
        rows = []
        for depth, name in filter(shown.__contains__, tree):
            report = reports[name]
            figures = (report.entitled_gpu_hours, report.used_gpu_hours, report.deficit_gpu_hours, report.target_gpus)
            rows.append(["  " * min(depth, 10) + self._short(name), *map(round, figures), report.planned_gpus])
        yield f"Budgets, in GPU-hours over the last {format_duration(self._snapshot.policy.lookback)}"
        yield from table(["budget", "entitled>", "used>", "deficit>", "target GPUs>", "planned GPUs>"], rows, _INDENT)
        yield from _more(len(tree) - len(rows))

    def _fragmentation(self) -> Iterator[str]:
        report, bound = self._plan.fragmentation, self._snapshot.policy.max_avoidable_partial_nodes
        verdict = f"the bound of {bound} avoidable a pool is {'met' if report.bound_met else 'NOT met'}"
        yield (
            f"Fragmentation: {counted(report.partial_nodes, 'partial node')}, {report.inherent_partial_nodes:,} "
            f"inherent, SIF {report.sif:.4f}; {'no bound is set' if bound is None else verdict}"
        )
        if len(report.pools) > 1:
            pools = sorted(report.pools, key=lambda pool: pool.inherent_partial_nodes - pool.partial_nodes)
            rows = [
                [p.gpu_type or None, p.gpus_per_node, p.nodes, p.partial_nodes, p.inherent_partial_nodes, p.allowed]
                for p in pools[: None if self._everything else _ROWS]
            ]
            yield from table(["pool", "GPUs a node>", "nodes>", "partial>", "inherent>", "allowed>"], rows, _INDENT)
            yield from _more(len(pools) - len(rows))

    def _warnings(self) -> Iterator[str]:
        shown = self._plan.warnings[: None if self._everything else _ROWS]
        if shown:
            yield "Warnings"
        for warning in shown:
            yield from paragraph(warning, _INDENT)
        yield from _more(len(self._plan.warnings) - len(shown))

    def _proof(self) -> Iterator[str]:
        solver = self._plan.solver
        cut = ", cut short by the time limit" if solver.timed_out else ""
        yield f"Solver: {solver.status} ({solver.engine}, {solver.seconds:.2f} s{cut})"
        if solver.rights:
            differs = solver.greedy_rights and solver.greedy_rights != solver.rights
            beside = (
                f"; greedy served {rights_in_words(solver.greedy_rights)}" if differs and solver.greedy_rights else ""
            )
            yield from paragraph(f"rights served: {rights_in_words(solver.rights)}{beside}", _INDENT)
        proof = "nothing proved" if solver.bound is None else f"bound {solver.bound:,}, gap {solver.gap or 0:.3%}"
        greedy = "" if solver.engine == "greedy" else f"; greedy reached {solver.greedy_objective:,}"
        yield f"{_INDENT}objective {solver.objective:,}, {proof}{greedy}"

    def _section(
        self, title: str, actions: Sequence[Action], heads: list[str], rows: list[list[object]]
    ) -> Iterator[str]:
        if not actions:
            return
        yield f"{title}: {counted(len(actions), 'job')}, {counted(sum(self._gpus(a.job) for a in actions), 'GPU')}"
        heads = ["job", "budget", "GPUs>", *heads]
        used = [column for column in range(len(heads)) if any(row[column] is not None for row in rows)]
        yield from table([heads[i] for i in used], ([row[i] for i in used] for row in rows), _INDENT)
        yield from _more(len(actions) - len(rows))

    def _largest(self, actions: list[Action], most: int = _ROWS) -> list[Action]:
        ranked = sorted(actions, key=lambda action: -self._gpus(action.job))
        return ranked if self._everything else ranked[: _shown(len(ranked), most)]

    def _gpus(self, name: str) -> int:
        return self._held[name]

    def _job(self, name: str) -> list[object]:
        budget = self._jobs[name].budget
        return [self._short(name), budget and self._short(budget), self._gpus(name)]

    def _nodes(self, nodes: list[str]) -> str:
        distinct = sorted(set(nodes), key=lambda name: (len(name), name))
        return self._short(compress_hosts(distinct), f" ({counted(len(distinct), 'node')})")

    def _names(self, jobs: list[str]) -> str | None:
        return self._short(", ".join(jobs), f" ({counted(len(jobs), 'job')})") or None

    def _short(self, text: str, note: str = "") -> str:
        return text if self._everything or len(text) <= _CELL else f"{text[: _CELL - len(note) - 3]}...{note}"

    def _date(self, promise: Reservation | None) -> str | None:
        return self._later(promise.start_by) if promise else None

    def _later(self, moment: datetime | None) -> str | None:
        """A time after now, with its date unless that is today's."""
        if moment is None or moment <= self._plan.now:
            return None
        return moment.strftime("%H:%M" if moment.date() == self._plan.now.date() else "%Y-%m-%d %H:%M")


def _shown(count: int, most: int) -> int:
    """A short list is shown whole."""
    return count if count <= _ROWS else most


def _more(count: int) -> Iterator[str]:
    if count:
        yield f"{_INDENT}and {count:,} more (--all lists them)"


def _in_tree_order(budgets: list[Budget]) -> list[tuple[int, str]]:
    """Each budget's depth and id, with children under their parent."""
    children = defaultdict(list)
    for budget in sorted(budgets, key=lambda budget: budget.id, reverse=True):
        children[budget.parent].append(budget.id)
    ordered, stack = [], [(0, name) for name in children[None]]
    while stack:
        ordered.append(stack.pop())
        depth, name = ordered[-1]
        stack += [(depth + 1, child) for child in children[name]]
    return ordered
