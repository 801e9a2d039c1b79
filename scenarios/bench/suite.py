"""Which measurements a run of the benchmark takes."""

from __future__ import annotations

import multiprocessing
import os
import platform
import re
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from gpuplan.models.reading import InputError
from gpuplan.models.schema import Snapshot
from gpuplan.scenarios import library
from gpuplan.scenarios.bench import trials

T = TypeVar("T")

FILE_SECONDS = 2.0
SEED_SECONDS = 4.0
KINDS = ("hgx-128", "nvl-252", "hgx-1250", "nvl-5004")
HUGE = "hgx-25000"
TIME_LIMITS = (0.01, 0.03, 0.1, 0.3, 1.0, 2.0)
_TENFOLD = (("hgx-250", "hgx-2500"), ("nvl-504", "nvl-5040"))
_BASELINE_GPUS = 1_100
"""The baseline has a variable for each job and node, so beyond this it only measures memory."""


@dataclass
class Results:
    machine: str
    files: list[trials.Solve] = field(default_factory=list)
    seeds: list[trials.Solve] = field(default_factory=list)
    baseline: list[trials.Race] = field(default_factory=list)
    growth: list[trials.Growth] = field(default_factory=list)
    huge: list[trials.Solve] = field(default_factory=list)
    limits: list[trials.Deadline] = field(default_factory=list)


def run(
    sources: Sequence[str], parts: Collection[str], seeds: int, baseline_seconds: float, note: Callable[[str], None]
) -> Results:
    """One measurement at a time. `note` is told of each before it begins."""

    def apart(trial: Callable[..., T], *arguments: Any) -> T:
        note(" ".join([trial.__name__, *(argument for argument in arguments if isinstance(argument, str))]))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            return child.submit(trial, *arguments).result()

    gpus = {source: _gpus(source) for source in sources}
    results = Results(_machine())
    if "files" in parts:
        results.files = [apart(trials.solve, source, FILE_SECONDS) for source in sorted(gpus, key=gpus.__getitem__)]
    if "seeds" in parts:
        names = [f"{kind}-s{seed + 1}{end}" for kind in KINDS for end in ("", "-reserved") for seed in range(seeds)]
        results.seeds = [apart(trials.solve, name, SEED_SECONDS) for name in names]
    if "baseline" in parts:
        small = [source for source in sources if gpus[source] <= _BASELINE_GPUS] or KINDS[:2]
        results.baseline = [apart(trials.race, source, baseline_seconds) for source in small]
    if "growth" in parts:
        results.growth = [apart(trials.growth, *pair) for pair in _TENFOLD]
    if "huge" in parts:
        results.huge = [apart(trials.solve, HUGE, FILE_SECONDS)]
    if "limits" in parts:
        for source in sources or KINDS:
            for engine in ("cpsat", "milp"):
                results.limits += apart(trials.deadlines, source, engine, TIME_LIMITS)
    return results


def _gpus(source: str) -> int:
    if source == "-" or (os.path.exists(source) and not os.path.isfile(source)):
        raise InputError("can be read only once, and each measurement reads it again; save it to a file", source)
    return sum(node.gpus for node in library.open_source(source).validate(Snapshot).nodes)


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
