"""Write docs/results.md from page.md, with its charts, and the README's headlines from the same figures."""

import json
from pathlib import Path
from statistics import fmean, median
from string import Template

from gpuplan.scenarios.reports.tables import to_markdown
from gpuplan.scenarios.simulator.workload.settings import ENGINES
from tests.tools.results import charts, tables
from tests.tools.results.measuring import LABS

BEGIN, END = "<!-- results -->\n", "<!-- end of results -->\n"


def write(parts, top):
    charts.draw(parts, top / "docs/images")
    (top / "docs/results.json").write_text(json.dumps(parts, separators=(",", ":")) + "\n")
    (top / "docs/results.md").write_text(page(parts))
    before, rest = (top / "README.md").read_text().split(BEGIN)
    (top / "README.md").write_text(before + BEGIN + headlines(parts) + END + rest.split(END)[1])


def page(parts):
    found = {name.replace("-", "_"): tables.lab(parts[name]) for name in LABS}
    own_columns = {
        "maintenance": ["GPU hours lost to the window"],
        "fragmentation": ["Utilisation", "Mean completion time", "SIF x N", "Plans over 2/N under WCC"],
        "forecast": ["Starts foretold", "Median wait", "Median error", "90th percentile"],
    }
    found |= {name: tables.own_columns(name, parts[name], titles) for name, titles in own_columns.items()}
    found |= {"traces": tables.traces(parts), "effects": tables.effects(parts), "live": tables.live(parts)}
    found |= {"speed": tables.speed(parts["speed"]["solves"]), "baseline": tables.baseline(parts["baseline"]["races"])}
    texts = {"machine": parts["speed"]["machine"], "dates": _dates(parts), "handover": _handover(parts)}
    template = Template(Path(__file__).with_name("page.md").read_text())
    return template.substitute({name: "\n".join(to_markdown(rows)) for name, rows in found.items()} | texts)


def _dates(parts):
    rows = [_row(parts[name], "cpsat") for name in LABS]
    kept, broken = (sum(row[name] for row in rows) for name in ("promises_kept", "promises_broken"))
    return f"Over these five studies, `cpsat` kept {kept:,} promised dates and broke {broken:,}."


def _handover(parts):
    slurm, ours = (median(parts["handovers"][way]) for way in ("Slurm", "hooks"))
    return (
        f"Where jobs follow each other on one node, the next script begins {ours:.2f} s after an end under gpuplan,\n"
        f"and {slurm:.2f} s under Slurm alone. These are medians of {len(parts['handovers']['Slurm'])}."
    )


def _row(study, policy):
    return next(row for row in study["rows"] if row["policy"] == policy)


def _useful(study):
    best = max(row["useful_hours"] for row in study["rows"] if row["policy"] not in ENGINES)
    return f"{_row(study, 'cpsat')['useful_hours']:.1%}", f"{best:.1%}"


def _plans(solves):
    proved = sum(solve["status"] == "optimal" for solve in solves)
    seconds = [solve["seconds"] for solve in solves]
    return f"{min(seconds):.1f} to {max(seconds):.1f} s, with {proved} of {len(solves)} plans proved"


def _stream(seeds):
    full = [100 * one["occupancy"] for one in seeds]
    wait = fmean(one["mean_wait"] for one in seeds)
    return f"fills {min(full):.0f} to {max(full):.0f}% of the cluster and waits {wait:.0f} s on average"


def headlines(parts):
    (lab, lab_rival), (racks, racks_rival) = _useful(parts["budgets"]), _useful(parts["racks"])
    large = [solve for solve in parts["speed"]["solves"] if 20_000 <= solve["gpus"] < 21_000]
    families = tables.grouped(large, tables.family)
    streams = tables.streams(parts)
    return f"""\
- **Fairness.** In a simulated lab, teams get {lab} of their owed GPU hours as useful work, and {lab_rival} under the
  best baseline. On NVL72 racks they get {racks}, against {racks_rival}.
- **Speed.** On one core, 20,000 GPUs in plain racks take {_plans(families.pop("plain"))}.
  With mixed nodes, roles or every rule they take {_plans([solve for some in families.values() for solve in some])}.
- **On a live Slurm**, a stream of short jobs {_stream(streams["gpuplan"])}.
  Under Slurm alone it {_stream(streams["Slurm"])}.
"""
