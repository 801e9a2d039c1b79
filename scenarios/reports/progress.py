"""Progress, on standard error. Off a terminal it is a line for each finished run."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from gpuplan.models.reading import printable
from gpuplan.scenarios.simulator.simulation import Simulation
from gpuplan.scenarios.simulator.workload.jobs import DAY


class Bars:
    """The progress bars of one command, and the notes that are printed above them."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def say(self, text: str) -> None:
        """Prints a note."""
        self._progress.console.print(printable(text), markup=False, emoji=False, highlight=False, soft_wrap=True)

    def count(self, what: str, total: int) -> Callable[[str], None]:
        """Adds a bar, and returns what to call with the name of each thing that is done."""
        bar, done = self._progress.add_task(what, total=total, detail=f"0 of {total}"), itertools.count(1)

        def tick(name: str) -> None:
            detail = f"{next(done)} of {total}"
            self._progress.update(bar, advance=1, detail=detail)
            if self._progress.disable:
                self.say(f"{detail}: {name}")

        return tick

    @contextmanager
    def simulation(self, name: str) -> Iterator[Callable[[Simulation], None]]:
        """Shows a bar while one run lasts, and yields what to call before each of its plans."""
        bar = self._progress.add_task(printable(name), total=1, detail="")

        def watch(simulation: Simulation) -> None:
            now, waiting = simulation.cluster.now, len(simulation.cluster.pending)
            done = min(0.99, now / max(1.0, simulation.world.horizon))
            self._progress.update(bar, completed=done, detail=f"day {now / DAY:.1f}, {waiting:,} waiting")

        try:
            yield watch
        finally:
            self._progress.remove_task(bar)


@contextmanager
def progress_bars() -> Iterator[Bars]:
    """Bars that vanish when the work is done."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
    )
    progress = Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    with progress:
        yield Bars(progress)
