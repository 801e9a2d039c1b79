"""What a run is judged by."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from gpuplan.scenarios.simulator.meter import DELIVERED, OWED, SIZES, SPARE, Meter
from gpuplan.scenarios.simulator.workload import DAY, HOUR

WAIT_KINDS = ("debug", *SIZES, *(f"spare {size}" for size in SIZES))


class Waits(BaseModel):
    jobs: int
    mean_seconds: float
    p50_seconds: float
    p90_seconds: float
    max_seconds: float


class TeamFigures(BaseModel):
    fraction: float
    owed_gpu_hours: float
    delivered_gpu_hours: float
    spare_gpu_hours: float
    owed_delivered: float | None


class Figures(BaseModel):
    """Shares run from 0 to 1. A figure that nothing was measured for is null."""

    jobs: int
    finished: int
    killed: int
    refused: int
    unstarted: int
    nodes: int
    days: float
    capacity_gpu_hours: float
    occupancy: float
    goodput: float
    occupancy_while_queued: float | None
    owed_delivered: float | None
    owed_delivered_with_spare: float | None
    worst_team: str | None
    worst_team_delivered: float | None
    lost_gpu_hours: float
    half_started_gpu_hours: float
    wait_mean_seconds: float | None
    wait_p90_seconds: float | None
    debug_wait_p90_seconds: float | None
    debug_first_epoch: float | None
    completion_mean_seconds: float | None
    preemptions: int
    failed_runs: int
    moves: int
    sif: float
    sif_while_queued: float | None
    sif_breaches: int
    wcc_coverage: float
    promises_kept: int
    promises_broken: int
    drains: int
    drain_mean_seconds: float | None
    drain_max_seconds: float | None
    plans: int
    cpu_seconds: float
    planner_cpu_seconds: float
    statuses: dict[str, int]
    waits: dict[str, Waits]
    teams: dict[str, TeamFigures]


class History(BaseModel):
    """Means over the steps that end on each of `days`."""

    days: list[float]
    occupancy: list[float]
    queued_gpus: list[float]
    owed_gpus: dict[str, list[float]]
    delivered_gpus: dict[str, list[float]]


class Result(BaseModel):
    figures: Figures
    history: History


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def _waits(seconds: Iterable[float]) -> Waits | None:
    values = np.fromiter(seconds, dtype=float)
    if not values.size:
        return None
    p50, p90 = np.percentile(values, [50, 90])
    return Waits(
        jobs=values.size, mean_seconds=values.mean(), p50_seconds=p50, p90_seconds=p90, max_seconds=values.max()
    )


def _teams(meter: Meter) -> dict[str, TeamFigures]:
    hours = meter.team_seconds / HOUR
    return {
        team: TeamFigures(
            fraction=meter.fractions[index],
            owed_gpu_hours=hours[OWED, index],
            delivered_gpu_hours=hours[DELIVERED, index],
            spare_gpu_hours=hours[SPARE, index],
            owed_delivered=_ratio(min(hours[DELIVERED, index], hours[OWED, index]), hours[OWED, index]),
        )
        for team, index in meter.teams.items()
    }


def figures(meter: Meter, nodes: int, jobs: int, seconds: float, planner_seconds: float) -> Figures:
    totals, counts, teams = meter.totals, meter.counts, _teams(meter)
    owed, delivered, spare = meter.team_seconds
    shares = {name: team.owed_delivered for name, team in teams.items() if team.owed_delivered is not None}
    worst = min(shares, key=shares.__getitem__, default=None)
    waits = {kind: found for kind in WAIT_KINDS if (found := _waits(meter.series[kind]))}
    every, debug = _waits(wait for kind in WAIT_KINDS for wait in meter.series[kind]), waits.get("debug")
    completion, drains = _waits(meter.series["completion"]), _waits(meter.series["drain"])
    useful = max(0.0, totals["held"] - totals["lost"] - totals["half_started"])
    return Figures(
        jobs=jobs,
        finished=counts["finished"],
        killed=counts["killed"],
        refused=counts["refused"],
        unstarted=counts["unstarted"],
        nodes=nodes,
        days=totals["seconds"] / DAY,
        capacity_gpu_hours=totals["capacity"] / HOUR,
        occupancy=_ratio(totals["held"], totals["capacity"]) or 0.0,
        goodput=_ratio(useful, totals["capacity"]) or 0.0,
        occupancy_while_queued=_ratio(totals["queued_held"], totals["queued_capacity"]),
        owed_delivered=_ratio(np.minimum(delivered, owed).sum(), owed.sum()),
        owed_delivered_with_spare=_ratio(np.minimum(delivered + spare, owed).sum(), owed.sum()),
        worst_team=worst,
        worst_team_delivered=None if worst is None else shares[worst],
        lost_gpu_hours=totals["lost"] / HOUR,
        half_started_gpu_hours=totals["half_started"] / HOUR,
        wait_mean_seconds=every.mean_seconds if every else None,
        wait_p90_seconds=every.p90_seconds if every else None,
        debug_wait_p90_seconds=debug.p90_seconds if debug else None,
        debug_first_epoch=counts["debug_first_epoch"] / debug.jobs if debug else None,
        completion_mean_seconds=completion.mean_seconds if completion else None,
        preemptions=counts["preemptions"],
        failed_runs=counts["failed_runs"],
        moves=counts["moves"],
        sif=_ratio(totals["sif"], totals["seconds"]) or 0.0,
        sif_while_queued=_ratio(totals["queued_sif"], totals["queued_seconds"]),
        sif_breaches=counts["sif_breaches"],
        wcc_coverage=totals["wcc"] / totals["seconds"] if totals["seconds"] else 1.0,
        promises_kept=counts["promises_kept"],
        promises_broken=counts["promises_broken"],
        drains=drains.jobs if drains else 0,
        drain_mean_seconds=drains.mean_seconds if drains else None,
        drain_max_seconds=drains.max_seconds if drains else None,
        plans=meter.plans,
        cpu_seconds=seconds,
        planner_cpu_seconds=planner_seconds,
        statuses=dict(sorted(meter.statuses.items())),
        waits=waits,
        teams=teams,
    )


def history(meter: Meter) -> History:
    steps = [(before, after) for before, after in pairwise(meter.samples) if after.at > before.at]

    def rise(name: str) -> list[float]:
        return [after.totals.get(name, 0.0) - before.totals.get(name, 0.0) for before, after in steps]

    def by_team(row: int) -> dict[str, list[float]]:
        means = [(after.teams[row] - before.teams[row]) / (after.at - before.at) for before, after in steps]
        return {team: [round(float(mean[index]), 2) for mean in means] for team, index in meter.teams.items()}

    def quotient(part: str, whole: str) -> list[float]:
        return [round(_ratio(*pair) or 0.0, 4) for pair in zip(rise(part), rise(whole), strict=True)]

    return History(
        days=[round((after.at - meter.begin) / DAY, 6) for _, after in steps],
        occupancy=quotient("held", "capacity"),
        queued_gpus=quotient("queued", "seconds"),
        owed_gpus=by_team(OWED),
        delivered_gpus=by_team(DELIVERED),
    )
