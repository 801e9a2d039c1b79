"""Which measurements a run of the benchmark takes."""

from __future__ import annotations

import multiprocessing
import os
import platform
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from gpuplan.models.reading import InputError
from gpuplan.models.schema import Snapshot
from gpuplan.scenarios import library
from gpuplan.scenarios.bench import generator, trials, untidy

T = TypeVar("T")

FILE_SECONDS = 2.0
SEED_SECONDS = 4.0
RULES_SECONDS = 1.0
HUGE_SECONDS = 20.0
MILP_SECONDS = 30.0
UNTIDY_SECONDS = {2_000: 2.0, 6_212: 2.0, 20_000: 10.0}
"""The limit at each size in GPUs."""
TIME_LIMITS = (0.01, 0.03, 0.1, 0.3, 1.0, 2.0)

KINDS = ("hgx-128", "nvl-252", "hgx-1250", "nvl-5004")
PLAIN, ROLES, HUGE = "nvl-5004", "spines-5004", "hgx-25000"
_TENFOLD = (("hgx-250", "hgx-2500"), ("nvl-504", "nvl-5040"))
_BASELINE_GPUS = 1_100
"""The baseline has a variable for each job and node, so beyond this it only measures memory."""


@dataclass
class Results:
    """A list for each part of the benchmark."""

    machine: str
    files: list[trials.Solve] = field(default_factory=list)
    seeds: list[trials.Solve] = field(default_factory=list)
    baseline: list[trials.Race] = field(default_factory=list)
    growth: list[trials.Growth] = field(default_factory=list)
    huge: list[trials.Solve] = field(default_factory=list)
    limits: list[trials.Deadline] = field(default_factory=list)
    untidy: list[trials.Solve] = field(default_factory=list)
    rules: list[trials.Solve] = field(default_factory=list)
    roles: list[trials.Solve] = field(default_factory=list)
    milp: list[trials.Solvers] = field(default_factory=list)
    forecast: list[trials.Foresight] = field(default_factory=list)

    @property
    def solves(self) -> list[trials.Solve]:
        """The plans of all parts."""
        return [*self.files, *self.seeds, *self.untidy, *self.rules, *self.roles, *self.huge]


def kind_of(snapshot: str) -> str:
    """A generated snapshot's name without its seed."""
    return re.sub(r"-s\d+", "", snapshot) if generator.is_generated(snapshot) else snapshot


def run(
    sources: Sequence[str],
    parts: Collection[str],
    seeds: int,
    baseline_seconds: float,
    note: Callable[[str], None],
) -> Results:
    """One measurement at a time. `note` is told of each before it begins."""

    def apart(trial: Callable[..., T], *arguments: Any) -> T:
        note(" ".join([trial.__name__, *(argument for argument in arguments if isinstance(argument, str))]))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            return child.submit(trial, *arguments).result()

    def solves(kind: str, seconds: float, end: str = "") -> list[trials.Solve]:
        return [apart(trials.solve, f"{kind}-s{seed}{end}", seconds) for seed in range(1, seeds + 1)]

    gpus = {source: _gpus(source) for source in sources}
    with_untidy = "untidy" in parts or not sources
    results = Results(_machine())
    if "files" in parts:
        results.files = [apart(trials.solve, source, FILE_SECONDS) for source in sorted(gpus, key=gpus.__getitem__)]
    if "seeds" in parts:
        for kind, end in product(KINDS, ("", "-reserved")):
            results.seeds += solves(kind, SEED_SECONDS, end)
    if "untidy" in parts:
        for size, kind in product(UNTIDY_SECONDS, untidy.KINDS):
            results.untidy += solves(f"{kind}-{size}", UNTIDY_SECONDS[size])
    if "rules" in parts:
        results.rules = solves(PLAIN, RULES_SECONDS, "-rules")
    if "roles" in parts:
        plain = [solve for solve in results.seeds if kind_of(solve.snapshot) == PLAIN]
        results.roles = [*([] if plain else solves(PLAIN, SEED_SECONDS)), *solves(ROLES, SEED_SECONDS)]
    if "huge" in parts:
        results.huge = [apart(trials.solve, f"{HUGE}-s1", seconds) for seconds in (FILE_SECONDS, HUGE_SECONDS)]
    if "milp" in parts:
        names = [*_first_seed(KINDS), f"{PLAIN}-s1-rules", f"{ROLES}-s1", *_untidy(2_000), *_untidy(6_212)]
        results.milp = [apart(trials.solvers, name, MILP_SECONDS) for name in names]
    if "baseline" in parts:
        small = [source for source in sources if gpus[source] <= _BASELINE_GPUS] or KINDS[:2]
        more = _untidy(1_000) if with_untidy else []
        results.baseline = [apart(trials.race, source, baseline_seconds) for source in [*small, *more]]
    if "growth" in parts:
        pairs = [*_TENFOLD, *zip(_untidy(2_000), _untidy(20_000), strict=True)]
        results.growth = [apart(trials.growth, *pair) for pair in pairs]
    if "limits" in parts:
        more = _untidy(6_212) if with_untidy else []
        for source, engine in product([*(sources or KINDS), *more], ("cpsat", "milp")):
            results.limits += apart(trials.deadlines, source, engine, TIME_LIMITS)
    if "forecast" in parts:
        names = ["lab-1024", *(f"hgx-128-s{seed}{end}" for end in ("", "-rules") for seed in range(1, seeds + 1))]
        results.forecast = [apart(trials.foresight, name, FILE_SECONDS) for name in names]
        results.forecast += [apart(trials.foresight, f"{HUGE}-s1", FILE_SECONDS, 1)] if "huge" in parts else []
    return results


def _first_seed(kinds: Iterable[str]) -> list[str]:
    return [f"{kind}-s1" for kind in kinds]


def _untidy(gpus: int) -> list[str]:
    return _first_seed(f"{kind}-{gpus}" for kind in untidy.KINDS)


def _gpus(source: str) -> int:
    if source == "-" or (os.path.exists(source) and not os.path.isfile(source)):
        raise InputError("can be read only once, and each measurement reads it again; save it to a file", source)
    return sum(node.gpus for node in library.open_source(source).validate(Snapshot).nodes)


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
