"""The pass that every engine's plan ends with: nothing more fits, nobody is stopped or moved for nothing."""

from __future__ import annotations

from collections.abc import Mapping

from gpuplan.models.problem import Gang, Pool, Tier
from gpuplan.planner.compass.compaction import compact
from gpuplan.planner.compass.placer import Placer
from gpuplan.planner.compass.queue import Queue
from gpuplan.planner.compass.terms import FREE, Terms

_COMPACTIONS = 12


def finish(placer: Placer, allowed: Mapping[Pool, int], hold_back: bool = False) -> None:
    """Keep `no_needless_victim`, `funded_first` and `no_idle_room`, and get as near to `allowed` as moves can.

    With `hold_back`, a job is left waiting if its start would take a pool further past `allowed`.
    """
    finisher = _Finisher(placer, allowed, hold_back)
    finisher.settle()
    for _ in range(_COMPACTIONS):
        if not compact(placer.state, allowed):
            break
        finisher.settle()


class _Finisher:
    def __init__(self, placer: Placer, allowed: Mapping[Pool, int], hold_back: bool) -> None:
        self._placer, self._state, self._allowed, self._hold_back = placer, placer.state, allowed, hold_back

    def settle(self) -> None:
        """Every step favours a higher class of work, or stops or moves fewer jobs, so this comes to an end."""
        state, mark = self._state, -1
        while state.release_promises() or state.mark() != mark:
            mark = state.mark()
            self._send_movers_home()
            self._restore_victims()
            self._admit()

    def _send_movers_home(self) -> None:
        state = self._state
        for gang in sorted((gang for gang in state.arrivals if gang.running), key=lambda gang: gang.index):
            mark, excess, worth = state.mark(), state.excess(self._allowed), state.worth
            home = gang in state.arrivals and self._placer.reprieve(gang)
            if home and (state.excess(self._allowed) > excess or state.worth <= worth):
                state.undo(mark)

    def _restore_victims(self) -> None:
        state, placer = self._state, self._placer

        def spare_start(gang: Gang) -> float | None:
            return gang.gpus if gang.tier is Tier.SPARE and not gang.running else None

        def unfunded(gang: Gang) -> float | None:
            return state.tally.loss(gang) if gang.tier is not Tier.FUNDED and state.yields(gang) else None

        for victim in sorted(state.victims, key=lambda gang: (-gang.tier, -state.tally.gain(gang), gang.index)):
            placer.go_home(victim, unfunded if victim.tier is Tier.FUNDED else spare_start)

    def _admit(self) -> None:
        state, unfunded = self._state, self._placer.reclaiming(Tier.OVER_BUDGET)
        yielding = sum(gang.gpus for gang in unfunded.givers())
        idle, largest = state.free_gpus, state.free_gpus + yielding
        for gang in Queue(state, lambda gang: gang.gpus <= (largest if gang.tier is Tier.FUNDED else idle)):
            if not self._try(gang, FREE) and gang.tier is Tier.FUNDED and yielding and not gang.running:
                self._try(gang, unfunded)

    def _try(self, gang: Gang, terms: Terms) -> bool:
        state = self._state
        mark = state.mark()
        excess = state.excess(self._allowed) if self._hold_back else 0
        if not self._placer.place(gang, terms):
            return False
        self._placer.save_victims(mark)
        if self._hold_back:
            compact(state, self._allowed)
            if state.excess(self._allowed) > excess:
                state.undo(mark)
        return gang in state.where
