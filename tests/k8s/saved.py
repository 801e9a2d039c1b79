"""`gpuplan k8s snapshot` on saved lists, and what a test wants to know of its output."""

from click.testing import CliRunner

import gpuplan
from gpuplan.api.cli import main
from gpuplan.models.reading import parse_snapshot

NOW = "2026-10-09T12:00:00Z"


def command(*arguments):
    return CliRunner().invoke(main, ["k8s", *map(str, arguments)], catch_exceptions=False)


class Seen:
    def __init__(self, result):
        assert result.exit_code == 0, result.stderr
        self.printed = result.stdout
        self.snapshot, self.warnings = parse_snapshot(result.stdout), result.stderr
        self.jobs = {each.id: each for each in self.snapshot.jobs}
        self.nodes = {each.id: each for each in self.snapshot.nodes}
        self.sizes = {each.id: each.instance_count for each in self.snapshot.jobs}

    @property
    def job(self):
        """The one job that is not foreign."""
        (only,) = (each for each in self.snapshot.jobs if each.budget)
        return only

    @property
    def roles(self):
        """Its instances, and the GPUs of each."""
        return [(part.instances, part.gpus_per_instance) for part in self.job.parts]

    @property
    def eligible(self):
        return self.admitted(self.job)

    def admitted(self, part):
        selector = part.node_selector.items()
        return [n.id for n in self.snapshot.nodes if all(n.labels.get(key) in values for key, values in selector)]

    def plan(self):
        return gpuplan.plan(self.snapshot, engine="greedy")

    def starts(self):
        return {start.job: start.nodes for start in self.plan().start}
