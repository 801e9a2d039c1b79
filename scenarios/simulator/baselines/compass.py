"""FIFO with COMPASS-ABS as its paper runs it: slots are kept between events, and any job may be moved."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gpuplan.models.inherent import slot_width
from gpuplan.models.reading import InputError
from gpuplan.scenarios.simulator.baselines.fitting import fit_part, only
from gpuplan.scenarios.simulator.baselines.placement import oldest_first
from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.workload.jobs import JobSpec, Part
from gpuplan.scenarios.simulator.workload.task import Task

Instance = tuple[Task, int]


@dataclass(eq=False)
class _Slot:
    """An anchor and its fillers. On a filler node, every instance anchors a slot of width 1."""

    width: int
    anchor: Instance
    fillers: list[Instance] = field(default_factory=list)

    @property
    def vacancies(self) -> int:
        return self.width - self.anchor[0].spec.parts[0].gpus_per_instance - len(self.fillers)


def _by_gpus_alone(spec: JobSpec) -> bool:
    part = spec.parts[0]
    plain = Part(part.instances, part.gpus_per_instance, segment=part.segment, gpu_types=part.gpu_types)
    return part == plain and part.gpus > 0


class Compass(Scheduler):
    """Works on its own map of slots, and then tells the cluster the net moves."""

    def __init__(self, cluster: SimulatedCluster, typical: Sequence[JobSpec]) -> None:
        super().__init__(cluster)
        self._size = int(cluster.size[0])
        if len(cluster.hardware.of_type) > 1 or (cluster.size != self._size).any():
            raise InputError("the compass baseline needs nodes of one type and size; leave it out, or give --nodes")
        if not all(_by_gpus_alone(spec) for spec in typical) or cluster.calendar.next_closing(-math.inf) < math.inf:
            raise InputError(
                "the compass baseline knows no roles, levels, resources but GPUs, maintenance or bookings; leave it out"
            )
        self._slots: list[list[_Slot]] = [[] for _ in cluster.nodes]
        self._room = cluster.size.copy()
        self._restarts: dict[Task, int] = {}

    def admits(self, spec: JobSpec) -> bool:
        if spec.min_instances or spec.replace_lost:
            raise InputError("the compass baseline knows no elastic jobs and no replacements; leave it out")
        return True

    def decide(self) -> None:
        self._remove_departed()
        self._tidy()
        starts = []
        for task in oldest_first(self.cluster):
            if not self._place(task):
                break
            starts.append(task)
            self._restarts[task] = task.restarts
            self._tidy()
        self._carry_out(starts)

    def _remove_departed(self) -> None:
        gone = {task for task, restarts in self._restarts.items() if not task.running or task.restarts != restarts}
        if not gone:
            return
        for task in gone:
            del self._restarts[task]
        orphans = []
        for node, slots in enumerate(self._slots):
            for slot in list(slots):
                slot.fillers = [filler for filler in slot.fillers if filler[0] not in gone]
                if slot.anchor[0] in gone:
                    self._take(node, slot)
                    orphans += [(node, _Slot(1, filler)) for filler in slot.fillers]
        for node, one in orphans:
            self._put(node, one)
        for node, one in orphans:
            if self.cluster.up[node] and any(slot.width > 1 for slot in self._slots[node]):
                self._take(node, one)
                self._put(self._host(1), one)

    def _place(self, task: Task) -> bool:
        spec, up = task.spec.parts[0], self.cluster.up
        # An instance that must share a rack takes a whole node's slot, which compaction never moves.
        width = self._size if spec.segment > 1 else min(self._size, slot_width(spec.gpus_per_instance))
        if width == self._size:
            whole = replace(spec, gpus_per_instance=width)
            nodes = self._best_fit(whole)
            if nodes is None and spec.gpus_per_instance < width and not self._restarts:
                return self._place_packed(task)
            for index, node in enumerate(nodes or []):
                self._put(node, _Slot(width, (task, index)))
            return nodes is not None
        vacant = [slot for _, slot in self._vacant() for _ in range(slot.vacancies)] if width == 1 else []
        if len(vacant) + (self._room * up // width).sum() < spec.instances:
            return not self._restarts and self._place_packed(task)
        for index in range(spec.instances):
            if index < len(vacant):
                vacant[index].fillers.append((task, index))
            else:
                self._put(self._host(width), _Slot(width, (task, index)))
        return True

    def _place_packed(self, task: Task) -> bool:
        """For a job that fits an empty cluster only without slots, and would else block the queue for ever."""
        nodes = self._best_fit(task.spec.parts[0])
        for index, node in enumerate(nodes or []):
            self._put(node, _Slot(task.spec.parts[0].gpus_per_instance, (task, index)))
        return nodes is not None

    def _best_fit(self, part: Part) -> list[int] | None:
        hardware = self.cluster.hardware
        room = np.vstack([self._room, hardware.room[1:]])
        return fit_part(hardware, part, only(room, self.cluster.up))

    def _host(self, width: int) -> int:
        """The fullest node of the slot's own kind, else an empty one, else any with room rather than none."""

        def rank(node: int) -> tuple[int, int]:
            slots = self._slots[node]
            own_kind = all((slot.width == 1) == (width == 1) for slot in slots)
            return (1 if not slots else 0 if own_kind else 2), self._room[node]

        return min(map(int, np.flatnonzero(self.cluster.up & (self._room >= width))), key=rank)

    def _tidy(self) -> None:
        self._fill_vacancies()
        while self._compact():
            pass

    def _vacant(self) -> list[tuple[int, _Slot]]:
        nodes = map(int, np.flatnonzero(self.cluster.up))
        return [(node, slot) for node in nodes for slot in self._slots[node] if slot.vacancies]

    def _fill_vacancies(self) -> None:
        """Draw fillers from the sparsest hosts, or from the slot's own node, which costs no move."""
        for target, slot in self._vacant():
            loose = [(node, one) for node, slots in enumerate(self._slots) for one in slots if self._is_filler(one)]
            loose.sort(key=lambda pair: (pair[0] != target, -self._room[pair[0]]))
            for node, one in loose[: slot.vacancies]:
                self._take(node, one)
                slot.fillers.append(one.anchor)

    def _is_filler(self, slot: _Slot) -> bool:
        return slot.width == 1 and slot.anchor[0].spec.parts[0].segment == 1

    def _compact(self) -> bool:
        """One step towards a single partial node with loose fillers, and a single one without."""
        nodes = np.flatnonzero(self.cluster.up & (self._room > 0) & (self._room < self._size))
        partial = sorted(map(int, nodes), key=lambda node: -self._room[node])
        loose = [node for node in partial if any(map(self._is_filler, self._slots[node]))]
        if len(loose) > 1:
            one = next(filter(self._is_filler, self._slots[loose[0]]))
            self._take(loose[0], one)
            self._put(loose[-1], one)
            return True
        slotted = [node for node in partial if node not in loose]
        pairs = ((sparse, full) for index, sparse in enumerate(slotted) for full in reversed(slotted[index + 1 :]))
        return any(self._pour(sparse, full) or self._pour(full, sparse) for sparse, full in pairs)

    def _pour(self, source: int, target: int) -> bool:
        """Move slots across, widest first, if that empties the source or fills the target."""
        room, moving = int(self._room[target]), []
        for slot in sorted(self._slots[source], key=lambda slot: (-slot.width, len(slot.fillers))):
            if slot.width <= room and slot.anchor[0].spec.parts[0].segment == 1:
                room -= slot.width
                moving.append(slot)
        if room and len(moving) < len(self._slots[source]):
            return False
        for slot in moving:
            self._take(source, slot)
            self._put(target, slot)
        return True

    def _put(self, node: int, slot: _Slot) -> None:
        self._slots[node].append(slot)
        self._room[node] -= slot.width

    def _take(self, node: int, slot: _Slot) -> None:
        self._slots[node].remove(slot)
        self._room[node] += slot.width

    def _carry_out(self, starts: list[Task]) -> None:
        places = {task: [0] * task.spec.parts[0].instances for task in self._restarts}
        for node, slots in enumerate(self._slots):
            for slot in slots:
                for task, index in (slot.anchor, *slot.fillers):
                    places[task][index] = node
        self.cluster.move(
            {task: nodes for task, nodes in places.items() if task.running and sorted(nodes) != sorted(task.nodes)}
        )
        for task in starts:
            self.cluster.start(task, places[task])
