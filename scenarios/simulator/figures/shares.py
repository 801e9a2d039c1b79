"""What each team is owed and what it gets, in priced GPU seconds, over the whole run and day by day."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpuplan.scenarios.simulator.workload.hardware import Hardware
from gpuplan.scenarios.simulator.workload.task import Task
from gpuplan.scenarios.simulator.workload.teams import Teams

OWED, DELIVERED, SPARE = range(3)
"""The rows of `Shares.seconds`."""


class Shares:
    """A team is owed the smaller of its fraction of the working nodes and what its jobs ask for and could use.

    The arrays have a column for each team, and a last one for jobs that have none.
    """

    def __init__(self, teams: Teams, hardware: Hardware) -> None:
        self._teams, self._hardware = teams, hardware
        self.columns = {team: index for index, team in enumerate(teams.fraction)}
        self.fractions = np.array([*teams.fraction.values(), 0.0])
        """With no boost."""
        self.worth = float(hardware.worth.sum())
        """The priced hours in an hour of the nodes that are not down."""
        self.seconds = np.zeros((3, len(self.fractions)))
        self.delivered_daily = np.zeros_like(self.fractions)
        """The sum over the days of the smaller of what was delivered and what was owed on that day."""

        self.lost = np.zeros_like(self.fractions)
        """The part of what was delivered that was done again, or spent on stopping, moving and restarting."""

        self._fractions_now = self.fractions
        self._rates = np.zeros_like(self.seconds)
        self._at_dawn = self.seconds.copy()
        self._demand = np.zeros_like(self.fractions)
        self._asked: dict[tuple[int, float], float] = defaultdict(float)  # by team, and by the worth of usable nodes
        self._reach = lru_cache(maxsize=4096)(hardware.reach)

    def follow_boosts(self) -> None:
        """The teams' fractions have changed."""
        self._fractions_now = np.array([*self._teams.fraction.values(), 0.0])

    def elapse(self, seconds: float) -> None:
        """Let time pass with nothing changed."""
        np.minimum(self._fractions_now * self.worth, self._demand, out=self._rates[OWED])
        self.seconds += self._rates * seconds

    def close_day(self) -> None:
        """What a team got beyond its due today makes up for no other day."""
        today = self.seconds - self._at_dawn
        self.delivered_daily += np.minimum(today[DELIVERED], today[OWED])
        self._at_dawn = self.seconds.copy()

    def ask(self, task: Task, sign: int) -> None:
        """Add a job to its team's demand, or with -1 take it out."""
        if task.spec.spare:
            return
        column, reach = self._column(task), self._reach(task.asked.parts)
        before = self._asked[column, reach]
        after = self._asked[column, reach] = round(before + sign * task.demand, 9)
        self._demand[column] = round(self._demand[column] + min(after, reach) - min(before, reach), 9)

    def hold(self, task: Task, sign: int) -> None:
        """Add a job to what its team holds, or with -1 take it out."""
        cell = SPARE if task.spec.spare else DELIVERED, self._column(task)
        self._rates[cell] = round(self._rates[cell] + sign * task.price, 9)

    def lose(self, task: Task, seconds: float) -> None:
        """So much of a job's time was of no use."""
        if not task.spec.spare:
            self.lost[self._column(task)] += task.price * seconds

    def useful(self) -> NDArray[np.float64]:
        """What each team got of what it was owed, less the part of its time that was of no use."""
        owed, delivered, _ = self.seconds
        wasted = np.divide(self.lost, delivered, out=np.zeros_like(self.lost), where=delivered > 0)
        useful: NDArray[np.float64] = np.minimum(delivered, owed) * (1 - np.clip(wasted, 0, 1))
        return useful

    def _column(self, task: Task) -> int:
        return -1 if task.spec.team is None else self.columns[task.spec.team]
