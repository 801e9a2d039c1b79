"""Measure all that docs/results.md shows, and write that page, its charts and the README's headlines.

As root, on a quiet machine: `source .ci/slurm.sh && uv run python -m tests.tools.results --traces FOLDER`. It takes
some hours. Each part is kept as it ends, so the same command goes on where it stopped. Delete the folder of `--keep`
to measure afresh. `measuring.TRACES` names the files of the traces.
"""

import json
from pathlib import Path

import click

from tests.slurm.lab import ROOT
from tests.tools.results import measuring, page

TOP = Path(__file__).parents[3]


@click.command(help=__doc__)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), default=TOP / ".results_cache")
@click.option("--traces", type=click.Path(file_okay=False, exists=True, path_type=Path), required=True)
@click.option("--part", "parts", multiple=True, help="Measure only these, and write nothing.")
def main(keep, traces, parts):
    if not ROOT:
        raise click.UsageError("source .ci/slurm.sh first, as root")
    keep.mkdir(parents=True, exist_ok=True)
    measures = measuring.parts(keep, traces)
    if unknown := set(parts) - measures.keys():
        raise click.UsageError(f"there is no part {unknown.pop()}; choose from {', '.join(measures)}")
    for name in parts or measures:
        if not (path := keep / f"{name}.json").exists():
            click.echo(f"measuring: {name}", err=True)
            path.write_text(json.dumps(measures[name](), indent=1))
    if not parts:
        page.write({name: json.loads((keep / f"{name}.json").read_text()) for name in measures}, TOP)


if __name__ == "__main__":
    main()
