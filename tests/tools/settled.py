"""Time settled epochs over HTTP: `uv run python -m tests.tools.settled SNAPSHOT...`.

Each snapshot's plans are carried out until one does nothing. Then, before each timed epoch, ten seconds pass, and with
--ends one running job ends and is submitted again. A time is from the request's first byte to the answer's last.
"""

import itertools
import json
import random
import shlex
import statistics
import tempfile
from datetime import timedelta
from pathlib import Path

import click

from gpuplan.models.reading import read_snapshot
from gpuplan.models.schema import Plan
from gpuplan.planner.carry.advance import advance
from tests.service.labs import Lab, ok
from tests.service.servers import GPUPLAN, serve

MOST_TO_SETTLE = 8
WAYS = {"whole": "the whole snapshot, and the whole plan", "changes": "only the changes, and only the steps"}


def written(records):
    return [record.model_dump(mode="json", exclude_defaults=True) for record in records]


def body(snapshot, last, tag):
    if tag is None:
        return {"now": snapshot.now.isoformat(), "nodes": written(snapshot.nodes), "jobs": written(snapshot.jobs)}
    before = {job.id: job for job in last.jobs}
    changed = [job for job in snapshot.jobs if before.pop(job.id, None) != job]
    return {"now": snapshot.now.isoformat(), "since": tag, "jobs": written(changed), "gone_jobs": list(before)}


def with_one_end(snapshot, chance, names):
    now, ending = snapshot.now, chance.choice([job for job in snapshot.jobs if job.run])
    again = ending.model_copy(update={"id": next(names), "run": None, "restarts": 0, "submitted_at": now})
    return snapshot.model_copy(update={"jobs": [*(job for job in snapshot.jobs if job is not ending), again]})


def epochs(lab, snapshot, way, ends):
    """Yields the seconds of each timed epoch, and those of its plan."""
    ok(lab.put(**snapshot.model_dump(mode="json", include={"budgets", "policy"}, exclude_defaults=True)))
    chance, names = random.Random(1), (f"again-{number}" for number in itertools.count())
    last, tag, settled = None, None, False
    for number in itertools.count():
        query = {"answer": "steps"} if way == "changes" else {}
        content = json.dumps(body(snapshot, last, tag))
        reply = lab.server.http.post(f"{lab.path}/plan", content=content, params=query)
        plan = Plan.model_validate(ok(reply))
        if settled:
            yield reply.elapsed.total_seconds(), plan.solver.seconds
        settled = settled or not plan.acts or number == MOST_TO_SETTLE
        last, tag = snapshot, reply.headers["State-Tag"] if way == "changes" else None
        # The service remembers the dates.
        snapshot = advance(snapshot, plan.model_copy(update={"wait": []}))
        snapshot = snapshot.model_copy(update={"now": snapshot.now + timedelta(seconds=10 * settled)})
        snapshot = with_one_end(snapshot, chance, names) if settled and ends else snapshot


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--epochs", "count", default=15, show_default=True)
@click.option("--way", "ways", multiple=True, type=click.Choice(list(WAYS)), default=list(WAYS), show_default=True)
@click.option("--gpuplan", default=shlex.join(GPUPLAN), help="The command to measure, such as an earlier release's.")
@click.option("--ends", is_flag=True, help="A job ends before each epoch.")
def main(files, count, ways, gpuplan, ends):
    click.echo(
        "| snapshot | sent and answered | median epoch | longest | its plan |\n| --- | --- | ---: | ---: | ---: |"
    )
    for file, way in itertools.product(files, ways):
        with tempfile.TemporaryDirectory() as folder, serve(folder, program=shlex.split(gpuplan)) as server:
            seconds, planning = zip(
                *itertools.islice(epochs(Lab(server), read_snapshot(file), way, ends), count), strict=True
            )
        figures = statistics.median(seconds), max(seconds), statistics.median(planning)
        click.echo(f"| {file.stem} | {WAYS[way]} | {' | '.join(f'{figure:.2f} s' for figure in figures)} |")


if __name__ == "__main__":
    main()
