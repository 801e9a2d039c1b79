"""What a run is judged by."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from gpuplan.scenarios.simulator.figures.meter import SIZES, Meter
from gpuplan.scenarios.simulator.figures.shares import DELIVERED, OWED, SPARE
from gpuplan.scenarios.simulator.workload.jobs import DAY, HOUR

WAIT_KINDS = ("debug", *SIZES, *(f"spare {size}" for size in SIZES))


class Waits(BaseModel):
    """The spread of some lengths of time."""

    jobs: int
    mean_seconds: float
    p50_seconds: float
    p90_seconds: float
    max_seconds: float


class TeamFigures(BaseModel):
    """How one team fared. Its hours are priced hours."""

    fraction: float
    owed_gpu_hours: float
    delivered_gpu_hours: float
    spare_gpu_hours: float
    useful_hours: float | None = None
    owed_delivered: float | None
    owed_delivered_daily: float | None = None
    jobs: int | None = None
    refused: int | None = None
    unfinished: int | None = None
    wait_mean_seconds: float | None = None
    wait_p90_seconds: float | None = None
    wait_max_seconds: float | None = None
    first_in_line_max_seconds: float | None = None
    completion_mean_seconds: float | None = None
    preemptions: int | None = None
    gpu_hours_by_user: dict[str, float] = {}


class Figures(BaseModel):
    """Shares run from 0 to 1. A figure that nothing was measured for is null."""

    useful_hours: float | None = None
    jobs: int
    finished: int
    timed_out: int | None = None
    killed: int
    refused: int
    unstarted: int
    unfinished: int | None = None
    nodes: int
    days: float
    capacity_gpu_hours: float
    occupancy: float
    goodput: float
    occupancy_while_queued: float | None
    owed_delivered: float | None
    owed_delivered_with_spare: float | None
    owed_delivered_daily: float | None = None
    worst_team: str | None
    worst_team_delivered: float | None
    worst_team_delivered_daily: float | None = None
    lost_gpu_hours: float
    half_started_gpu_hours: float
    wait_mean_seconds: float | None
    wait_p90_seconds: float | None
    wait_max_seconds: float | None = None
    first_in_line_max_seconds: float | None = None
    turn_clock_max_seconds: float | None = None
    debug_wait_p90_seconds: float | None
    debug_first_epoch: float | None
    completion_mean_seconds: float | None
    preemptions: int
    notices: int | None = None
    failed_runs: int
    moves: int
    resizes: int | None = None
    resizes_an_hour_max: float | None = None
    outlived: int | None = None
    sif: float | None
    sif_while_queued: float | None
    sif_breaches: int | None
    wcc_coverage: float | None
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
    no_team: TeamFigures | None = None


class History(BaseModel):
    """Means over the steps that end on each of `days`."""

    days: list[float]
    occupancy: list[float]
    queued_gpus: list[float]
    owed_gpus: dict[str, list[float]]
    delivered_gpus: dict[str, list[float]]


class Result(BaseModel):
    """What a run leaves behind."""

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


def _team(meter: Meter, team: str | None, useful_seconds: float) -> TeamFigures:
    shares, log = meter.shares, meter.logs[team]
    column = -1 if team is None else shares.columns[team]
    hours = shares.seconds[:, column] / HOUR
    waits, completion = _waits(log.waits), _waits(log.completions)
    return TeamFigures(
        fraction=shares.fractions[column],
        owed_gpu_hours=hours[OWED],
        delivered_gpu_hours=hours[DELIVERED],
        spare_gpu_hours=hours[SPARE],
        useful_hours=_ratio(useful_seconds / HOUR, hours[OWED]),
        owed_delivered=_ratio(min(hours[DELIVERED], hours[OWED]), hours[OWED]),
        owed_delivered_daily=_ratio(shares.delivered_daily[column] / HOUR, hours[OWED]),
        jobs=len(log.waits),
        refused=log.refused,
        unfinished=log.unfinished,
        wait_mean_seconds=waits.mean_seconds if waits else None,
        wait_p90_seconds=waits.p90_seconds if waits else None,
        wait_max_seconds=waits.max_seconds if waits else None,
        first_in_line_max_seconds=None if team is None else meter.lines[team].longest_wait,
        completion_mean_seconds=completion.mean_seconds if completion else None,
        preemptions=log.preemptions,
        gpu_hours_by_user={user: seconds / HOUR for user, seconds in sorted(log.seconds_by_user.items())},
    )


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def figures(meter: Meter, nodes: int, jobs: int, seconds: float, planner_seconds: float) -> Figures:
    """The figures of a run that has ended."""
    totals, counts = meter.totals, meter.counts
    useful = meter.shares.useful()
    teams = {team: _team(meter, team, useful[column]) for team, column in meter.shares.columns.items()}
    owed, delivered, spare = meter.shares.seconds
    shares = {name: team.owed_delivered for name, team in teams.items() if team.owed_delivered is not None}
    worst = min(shares, key=shares.__getitem__, default=None)
    waits = {kind: found for kind in WAIT_KINDS if (found := _waits(meter.series[kind]))}
    every, debug = _waits(wait for kind in WAIT_KINDS for wait in meter.series[kind]), waits.get("debug")
    completion = _waits(each for log in meter.logs.values() for each in log.completions)
    drains = _waits(meter.series["drain"])
    placed = meter.packing is not None
    at_work = max(0.0, totals["held"] - totals["lost"] - totals["half_started"])
    return Figures(
        useful_hours=_ratio(useful.sum(), owed.sum()),
        jobs=jobs,
        finished=counts["finished"],
        timed_out=counts["timed_out"],
        killed=counts["killed"],
        refused=counts["refused"],
        unstarted=counts["unstarted"],
        unfinished=sum(log.unfinished for log in meter.logs.values()),
        nodes=nodes,
        days=totals["seconds"] / DAY,
        capacity_gpu_hours=totals["capacity"] / HOUR,
        occupancy=_ratio(totals["held"], totals["capacity"]) or 0.0,
        goodput=_ratio(at_work, totals["capacity"]) or 0.0,
        occupancy_while_queued=_ratio(totals["queued_held"], totals["queued_capacity"]),
        owed_delivered=_ratio(np.minimum(delivered, owed).sum(), owed.sum()),
        owed_delivered_with_spare=_ratio(np.minimum(delivered + spare, owed).sum(), owed.sum()),
        owed_delivered_daily=_ratio(meter.shares.delivered_daily.sum(), owed.sum()),
        worst_team=worst,
        worst_team_delivered=None if worst is None else shares[worst],
        worst_team_delivered_daily=min(_known(team.owed_delivered_daily for team in teams.values()), default=None),
        lost_gpu_hours=totals["lost"] / HOUR,
        half_started_gpu_hours=totals["half_started"] / HOUR,
        wait_mean_seconds=every.mean_seconds if every else None,
        wait_p90_seconds=every.p90_seconds if every else None,
        wait_max_seconds=every.max_seconds if every else None,
        first_in_line_max_seconds=max(_known(line.longest_wait for line in meter.lines.values()), default=None),
        turn_clock_max_seconds=max(_known(line.longest_turn_clock for line in meter.lines.values()), default=None),
        debug_wait_p90_seconds=debug.p90_seconds if debug else None,
        debug_first_epoch=counts["debug_first_epoch"] / debug.jobs if debug else None,
        completion_mean_seconds=completion.mean_seconds if completion else None,
        preemptions=counts["preemptions"],
        notices=counts["notices"],
        failed_runs=counts["failed_runs"],
        moves=counts["moves"],
        resizes=counts["resizes"],
        resizes_an_hour_max=max(meter.series["resizes an hour"], default=None),
        outlived=counts["outlived"],
        sif=(_ratio(totals["sif"], totals["seconds"]) or 0.0) if placed else None,
        sif_while_queued=_ratio(totals["queued_sif"], totals["queued_seconds"]) if placed else None,
        sif_breaches=counts["sif_breaches"] if placed else None,
        wcc_coverage=(totals["wcc"] / totals["seconds"] if totals["seconds"] else 1.0) if placed else None,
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
        no_team=_team(meter, None, useful[-1]) if meter.logs[None].waits else None,
    )


def history(meter: Meter) -> History:
    """The course of a run that has ended, for charts."""
    steps = [(before, after) for before, after in pairwise(meter.samples) if after.at > before.at]

    def rise(name: str) -> list[float]:
        return [after.totals.get(name, 0.0) - before.totals.get(name, 0.0) for before, after in steps]

    def by_team(row: int) -> dict[str, list[float]]:
        means = [(after.teams[row] - before.teams[row]) / (after.at - before.at) for before, after in steps]
        return {team: [round(float(mean[index]), 2) for mean in means] for team, index in meter.shares.columns.items()}

    def quotient(part: str, whole: str) -> list[float]:
        return [round(_ratio(*pair) or 0.0, 4) for pair in zip(rise(part), rise(whole), strict=True)]

    return History(
        days=[round((after.at - meter.begin) / DAY, 6) for _, after in steps],
        occupancy=quotient("held", "capacity"),
        queued_gpus=quotient("queued", "seconds"),
        owed_gpus=by_team(OWED),
        delivered_gpus=by_team(DELIVERED),
    )
