"""The tables of the page of results, as rows of text under a header."""

from collections import defaultdict
from statistics import fmean, median

from gpuplan.scenarios.bench import untidy
from gpuplan.scenarios.bench.suite import kind_of
from gpuplan.scenarios.reports.labels import LABELS
from gpuplan.scenarios.studies import STUDIES
from tests.tools.results.measuring import SEEDS, TRACES
from tests.tools.slurm_stream import SHARES

_SHORTER = {"worst_team_delivered": "Worst team", "first_in_line_max_seconds": "Longest wait"}
_LAB = ("useful_hours", "worst_team_delivered", "first_in_line_max_seconds", "goodput", "preemptions")
_TRACE = ("useful_hours", "occupancy", "wait_mean_seconds", "wait_max_seconds")
_EFFECT = ("useful_hours", "goodput", "preemptions")


def grouped(records, key):
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return dict(groups)


def kind(trial):
    return kind_of(trial["snapshot"])


def family(solve):
    name = kind(solve)
    if name.partition("-")[0] in untidy.KINDS:
        return "untidy"
    return "roles or every rule" if name.startswith("spines") or name.endswith("-rules") else "plain"


def by_kind(solves):
    """The seeds of each kind of snapshot and time limit, the smallest first."""
    in_order = sorted(solves, key=lambda solve: solve["gpus"])
    return grouped(in_order, lambda solve: (kind(solve), solve["time_limit"]))


def _titles(names):
    return [_SHORTER.get(name, LABELS[name].title) for name in names]


def _cells(record, names):
    return [LABELS[name].show(record[name]) for name in names]


def lab(study):
    return [["Policy", *_titles(_LAB)]] + [[row["policy"], *_cells(row, _LAB)] for row in study["rows"]]


def own_columns(name, study, titles):
    """Some columns of the table that `gpuplan study` prints."""
    header, *rows = STUDIES[name].cells(study["rows"])
    chosen = [0, *map(header.index, titles)]
    return [[row[index] for index in chosen] for row in (header, *rows)]


def traces(parts):
    rows = [[name, run["policy"], *_cells(run, _TRACE)] for name in TRACES for run in parts[name]]
    return [["Trace", "Policy", *_titles(_TRACE)], *rows]


def effects(parts):
    rows = [["Study", "Policy", *_titles(_EFFECT)]]
    for name in ("checkpoints", "failures", "elastic", "gangs"):
        variants = grouped(
            parts[name]["runs"], lambda run: ", ".join(filter(None, [run["policy"], run.get("variant")]))
        )
        for variant, runs in variants.items():
            means = {figure: fmean(run[figure] for run in runs) for figure in _EFFECT}
            rows.append([name, variant, *_cells(means, _EFFECT)])
    return rows


def speed(solves):
    rows = [["Snapshot", "GPUs", "Limit, s", "Seconds", "Proved", "Gap", "MiB"]]
    for (name, limit), seeds in by_kind(solves).items():
        proved = sum(solve["status"] == "optimal" for solve in seeds)
        seconds = median(solve["seconds"] for solve in seeds)
        gap, peak = (max(solve[figure] for solve in seeds) for figure in ("gap", "peak_mib"))
        size = f"{seeds[0]['gpus']:,}"
        rows.append([name, size, f"{limit:g}", f"{seconds:.2f}", f"{proved}/{len(seeds)}", f"{gap:.2%}", str(peak)])
    return rows


def baseline(races):
    rows = [["Snapshot", "Variables", "Seconds", "Proved", "Baseline's variables", "Its seconds", "Proved"]]
    for snapshot, seeds in grouped(races, kind).items():
        row = [snapshot]
        proofs = [race["status"] == "optimal" for race in seeds], [race["baseline_proved"] for race in seeds]
        for side, proved in zip(("", "baseline_"), proofs, strict=True):
            variables, seconds = (median(race[side + name] for race in seeds) for name in ("variables", "seconds"))
            row += [f"{variables:,.0f}", f"{seconds:.2f}", f"{sum(proved)}/{len(seeds)}"]
        rows.append(row)
    return rows


def streams(parts):
    """By scheduler, its figures on each seed."""
    found = defaultdict(list)
    for seed in SEEDS:
        for scheduler, figures in parts[f"live{seed}"].items():
            occupancy = (sum(figures["held"].values()) - figures["lost"]) / figures["offered"]
            found[scheduler].append(figures | {"seed": seed, "occupancy": occupancy})
    return dict(found)


def live(parts):
    rows = []
    for scheduler, seeds in streams(parts).items():
        for one in seeds:
            shares = "/".join(f"{100 * one['held'][name] / sum(one['held'].values()):.0f}" for name in SHARES)
            waits = f"{one['mean_wait']:.0f}", f"{one['longest_wait']:.0f}"
            rows.append([str(one["seed"]), scheduler, f"{one['occupancy']:.1%}", shares, *waits, str(one["finished"])])
    header = ["Seed", "Scheduler", "Occupancy", "Shares", "Mean wait, s", "Longest, s", "Finished"]
    return [header, *sorted(rows, key=lambda row: row[0])]
