"""The charts of the page of results."""

from statistics import fmean

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from tests.tools.results import tables
from tests.tools.results.measuring import LABS, SEEDS

SOLVER, GREEDY, OTHER, WARM = "#1f5fa8", "#8db4e0", "#b3b3b3", "#d9730d"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gpuplan",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_PLAIN = FuncFormatter(lambda value, _: f"{value:,g}")


def draw(parts, folder):
    charts = {"useful-hours": useful_hours, "solver-and-greedy": gaps, "speed": speed, "live-slurm": live}
    with rc_context(STYLE):
        for name, chart in charts.items():
            chart(parts).savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})


def useful_hours(parts):
    figure = Figure((9, 3.9), layout="constrained")
    figure.suptitle("Useful hours, as a part of what teams are owed")
    *panels, key = figure.subplots(2, 3).flat
    for axes, name in zip(panels, LABS, strict=True):
        policies = tables.grouped(parts[name]["runs"], lambda run: run["policy"])
        for policy, runs in policies.items():
            seeds = [run["useful_hours"] for run in runs]
            axes.barh(policy, fmean(seeds), color={"cpsat": SOLVER, "greedy": GREEDY}.get(policy, OTHER))
            axes.plot(seeds, [policy] * len(seeds), "k|", markersize=6)
            axes.text(0.02, policy, f"{fmean(seeds):.1%}", va="center", color="w" if policy == "cpsat" else "k")
        axes.set(title=name, xlim=(0, 1.01))
        axes.invert_yaxis()
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    for label, colour in {"gpuplan, by its solver": SOLVER, "gpuplan's fallback": GREEDY, "baselines": OTHER}.items():
        key.fill([], [], color=colour, label=label)
    key.plot([], [], "k|", label="each seed")
    key.legend(loc="center")
    key.axis("off")
    return figure


def gaps(parts):
    figure = Figure((9, 4.2), layout="constrained")
    axes = figure.subplots()
    kinds = tables.grouped(sorted(parts["speed"]["solves"], key=lambda solve: solve["gpus"]), tables.kind)
    for label, name, colour, shift in (("greedy", "greedy_gap", WARM, -0.15), ("cpsat", "gap", SOLVER, 0.15)):
        points = [(place + shift, solve[name]) for place, seeds in enumerate(kinds.values()) for solve in seeds]
        axes.plot(*zip(*points, strict=True), "o", color=colour, markersize=4, alpha=0.8, label=label)
    axes.set_xticks(range(len(kinds)), kinds, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yscale("symlog", linthresh=0.001)
    axes.set_ylim(-0.0001, 2 * max(solve["greedy_gap"] for solve in parts["speed"]["solves"]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    axes.set_ylabel("gap to the bound, for each seed")
    axes.grid(color="#eee")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def speed(parts):
    figure = Figure((9, 4), layout="constrained")
    axes = figure.subplots()
    for label, solves in tables.grouped(parts["speed"]["solves"], tables.family).items():
        colour = {"plain": SOLVER, "untidy": WARM}.get(label, "#555")
        for proved, some in sorted(tables.grouped(solves, lambda solve: solve["status"] == "optimal").items())[::-1]:
            sizes, seconds = ([solve[name] for solve in some] for name in ("gpus", "seconds"))
            name = f"{label}, {'proved' if proved else 'not proved'}"
            axes.plot(sizes, seconds, "o" if proved else "x", color=colour, markersize=5, alpha=0.7, label=name)
    axes.set(xscale="log", yscale="log", xlabel="GPUs", ylabel="seconds for a plan by cpsat")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_PLAIN)
        axis.set_minor_formatter(NullFormatter())
    axes.set_xticks([1_000, 2_000, 5_000, 10_000, 20_000, 50_000, 200_000])
    axes.grid(color="#eee")
    figure.legend(loc="outside right center")
    return figure


def live(parts):
    figure = Figure((9, 2.9), layout="constrained")
    titles = {"occupancy": "Occupancy", "mean_wait": "Mean wait, in seconds"}
    for axes, (name, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        write = "{:.0%}" if name == "occupancy" else "{:.0f}"
        for place, (scheduler, seeds) in enumerate(tables.streams(parts).items()):
            places = [one["seed"] + 0.28 * (place - 1) for one in seeds]
            colour = (OTHER, GREEDY, SOLVER)[place]
            bars = axes.bar(places, [one[name] for one in seeds], 0.28, color=colour, label=scheduler.replace("`", ""))
            axes.bar_label(bars, fmt=write)
        axes.set_xticks(SEEDS, [f"seed {seed}" for seed in SEEDS])
        axes.set(title=title, yticks=[])
        axes.margins(y=0.1)
        axes.spines["left"].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
