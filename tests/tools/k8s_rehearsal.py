"""Rehearse installing gpuplan and going back, beside the same cluster under kube-scheduler alone.

Fails if that costs any work. Run `source .ci/k8s.sh && uv run python -m tests.tools.k8s_rehearsal`.
"""

import os
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import click

from tests.k8s import ordinary
from tests.k8s.builders import GATE, node, node_affinity
from tests.k8s.installing import gates_given, install, template_of, webhook
from tests.k8s.lab import Lab, address_of
from tests.k8s.plane import CONTROLLERS, Plane
from tests.k8s.saved import command
from tests.service.servers import GPUPLAN, environment, free_ports, serve, wait_until
from tests.tools.rehearsing import charged_seconds, conclude, print_harm

SHARES = {"large": 6, "middle": 3, "small": 1}
NODES, DRAINED = 6, "n3"
SECONDS_BETWEEN_ARRIVALS = 26
SECONDS_FOR_A_VOLUME = 65
LONGEST_TAIL = 1800
KINDS = {"Job": 6, "Deployment": 2, "StatefulSet": 1, "Pod": 3}


class Work(NamedTuple):
    at: float
    seconds: int
    item: dict
    beside: list


def one_workload(rng, name, at):
    (kind,), team, seconds = (
        rng.choices(list(KINDS), list(KINDS.values())),
        rng.choice(list(SHARES)),
        rng.randint(40, 160),
    )
    marks, beside = {"lab/seconds": str(seconds)}, []
    options = {"gpus": rng.choice([1, 1, 2, 4]), "annotations": marks}
    if kind in ("Job", "Pod") and rng.random() < 0.25:
        beside.append(ordinary.disk(name, team))
        options |= ordinary.mounting(name)
    size = 1 if beside else rng.choice([1, 2, 4, 8]) // options["gpus"] or 2
    if kind == "Pod":
        # It could not outlive a drain under any scheduler.
        item = ordinary.pod(
            name, team=team, affinity=node_affinity("kubernetes.io/hostname", "NotIn", DRAINED), **options
        )
    elif kind == "Job":
        marks |= rng.choice([{}, {"lab/flaky": "yes"}]) | rng.choice([{}, {}, {"gpuplan/gang": name}])
        item = ordinary.job(name, size, team, **options)
    else:
        size = rng.randint(2, 4)
        item = ordinary.replicated(
            kind, name, size, team, gpus=1, labels=rng.choice([{}, {"gpuplan/gang-size": str(size)}])
        )
        beside += rng.choice([[], [ordinary.disruption_budget(name, team)]])
    return Work(at, seconds, item, beside)


def workload(seed, seconds):
    rng, at, works = random.Random(seed), 0.0, []
    while (at := at + rng.expovariate(1 / SECONDS_BETWEEN_ARRIVALS)) < seconds:
        works.append(one_workload(rng, f"w{len(works)}", at))
    return works


class Site:
    """One cluster, with what happens to it whoever schedules."""

    def __init__(self, folder, stack):
        folder.mkdir(parents=True)
        self.stack, self.plane = stack, Plane(Path(os.environ["GPUPLAN_K8S_BIN"]), folder)
        stack.enter_context(self.plane.running([*CONTROLLERS, "garbage-collector"]))
        stack.enter_context(self.plane.component("kube-scheduler"))
        for team in SHARES:
            self.plane.kubectl("create", "namespace", team)
        self.lab = Lab(self.plane, None, None, folder, pause=0.25)
        self.lab.hurried = False
        stack.callback(self.lab.kubelet.stop)
        self.lab.create(ordinary.SLOW_DISKS, *(node(f"n{i}") for i in range(NODES)))
        self.live, self.outcomes, self._since = {}, {}, {}

    def events(self):
        """Each at its part of the run."""
        drain = threading.Thread(target=self.plane.call, args=["drain", DRAINED, "--timeout=150s"])
        return [(0.35, drain.start), (0.41, lambda: self.plane.kubectl("uncordon", DRAINED))]

    def submit(self, work):
        self.lab.create(*work.beside, work.item)
        self.live[work.item["metadata"]["name"]] = work

    def play(self, works, seconds):
        steps = [(part * seconds, event) for part, event in self.events()]
        steps += [(work.at, lambda work=work: self.submit(work)) for work in works]
        steps.sort(key=lambda step: step[0])
        began = time.monotonic()
        while steps or (self.live and time.monotonic() < began + seconds + LONGEST_TAIL):
            while steps and time.monotonic() >= began + steps[0][0]:
                steps.pop(0)[1]()
            self._provision()
            for name, work in list(self.live.items()):
                if outcome := self._outcome(work):
                    self.outcomes[name] = outcome
                    del self.live[name]
            time.sleep(1)
        assert self.lab.kubelet.error is None, self.lab.kubelet.error

    def _has_lasted(self, what, seconds):
        return time.monotonic() - self._since.setdefault(what, time.monotonic()) >= seconds

    def _provision(self):
        for claim in filter(ordinary.is_wanted, self.lab.http.get("/api/v1/persistentvolumeclaims").json()["items"]):
            if self._has_lasted(claim["metadata"]["uid"], SECONDS_FOR_A_VOLUME):
                ordinary.provision(self.lab, claim)

    def _outcome(self, work):
        """Replicas serve for half their time, are updated, serve for the other half, and are deleted."""
        item, meta = self.lab.get(work.item), work.item["metadata"]
        if item["kind"] == "Status":
            return "Failed"
        if item["kind"] == "Pod":
            return {"Succeeded": "Complete", "Failed": "Failed"}.get(item["status"]["phase"])
        if item["kind"] == "Job":
            return self.lab.job_ended(meta["name"], meta["namespace"])
        generation = item["metadata"]["generation"]
        if not (ordinary.is_rolled_out(item) and self._has_lasted((meta["name"], generation), work.seconds / 2)):
            return None
        if generation == 1:
            self.lab.change(item, spec={"template": {"metadata": {"labels": {"version": "2"}}}})
            return None
        self.lab.http.delete(f"{address_of(item)}/{meta['name']}").raise_for_status()
        return "Complete"

    def harm(self):
        """The names of what came to each kind of harm."""
        return {
            "workloads that failed": {name for name, outcome in self.outcomes.items() if outcome == "Failed"},
            "workloads that never completed": set(self.live),
            "pods left gated": {pod["metadata"]["name"] for pod in self.lab.pods() if "schedulingGates" in pod["spec"]},
            "nodes given too many pods": self.lab.kubelet.overfull,
        }


class SwitchingSite(Site):
    """It follows the manual. The adapter has the arguments and the rights that the manifests give it."""

    def __init__(self, folder, stack):
        super().__init__(folder, stack)
        self.server = stack.enter_context(serve(folder, "--port", free_ports(1)[0]))
        self.config, self.log = folder / "budgets.yaml", folder / "adapter.log"
        self.config.write_text(f"budgets: {[{'id': team, 'share': share} for team, share in SHARES.items()]}")
        self.account = self.adapter = None
        self.on_at = self.back_at = 0

    def events(self):
        ours = {
            0.1: self.switch_on,
            0.48: self.server.process.kill,
            0.5: self.server.start,
            0.56: lambda: self.adapter.kill(),
            0.58: self.start_the_adapter,
            0.85: self.go_back,
        }
        return [*super().events(), *ours.items()]

    def switch_on(self):
        options = "--apply", f"--gate={','.join(SHARES)}", "--min-runtime=30s", f"--service={self.server.url}"
        token = install(self.plane, *options, "--cluster=site", f"--config={self.config}")
        self.account = self.plane.kubeconfig("adapter", {"token": token})
        self.stack.enter_context(webhook(self.plane, self.lab.http))
        self.start_the_adapter()
        wait_until(lambda: self.server.http.get("/v1/clusters/site/usage.csv").is_success)
        self.on_at = time.time()
        wait_until(lambda: gates_given(self.lab.http, ordinary.pod("probe", team="large")) == [GATE])

    def start_the_adapter(self):
        (container,) = template_of(self.lab.http, "gpuplan")["spec"]["containers"]
        words = [*GPUPLAN, *container["command"][1:], *container["args"], f"--kubeconfig={self.account}"]
        with self.log.open("a") as log:
            self.adapter = subprocess.Popen([*words, f"--config={self.config}"], env=environment(), stderr=log)
        self.stack.callback(self.adapter.kill)

    def go_back(self):
        self.back_at = time.time()
        assert command("lift-gates", "--kubeconfig", self.account).exit_code == 0

    def gpu_seconds(self):
        """Of the pods that ran while gpuplan was on, until it went: by the kubelet, and in the ledger."""
        pods = (each for each in self.lab.kubelet.held.values() if each.until > self.on_at)
        held = sum(each.gpus * max(min(each.until, self.back_at) - each.since, 0) for each in pods)
        export = self.server.http.get("/v1/clusters/site/usage.csv").text
        (self.plane.folder / "usage.csv").write_text(export)
        (self.plane.folder / "held.txt").write_text(repr((self.on_at, self.back_at, self.lab.kubelet.held)))
        return held, charged_seconds(self.server, "site")


@click.command(help=__doc__)
@click.option("--minutes", default=60, show_default=True, help="Workloads come in the first nine tenths of them.")
@click.option("--seed", default=1, show_default=True)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A new folder for the logs.")
def main(minutes, seed, keep):
    if "GPUPLAN_K8S_BIN" not in os.environ:
        raise click.UsageError("source .ci/k8s.sh first")
    works = workload(seed, minutes * 60 * 0.9)
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        folder = Path(keep or stack.enter_context(tempfile.TemporaryDirectory()))
        sites = Site(folder / "alone", stack), SwitchingSite(folder / "switching", stack)
        list(pool.map(lambda site: site.play(works, minutes * 60), sites))
        theirs, ours = (site.harm() for site in sites)
        held, charged = sites[1].gpu_seconds()
        steps = Counter(sites[1].log.read_text().split())
    done = [Counter(site.outcomes.values())["Complete"] for site in sites]
    click.echo(
        f"| | kube-scheduler alone | with gpuplan |\n| --- | ---: | ---: |\n| completed | {done[0]} | {done[1]} |"
    )
    print_harm(theirs, ours)
    click.echo(f"gpuplan stopped {steps['stopped']} jobs, and resized {steps['resized']}")
    conclude(theirs, ours, held, charged, "held by pods")


if __name__ == "__main__":
    main()
