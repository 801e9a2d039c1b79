"""`python -m tests.k8s.measure_epoch [NODES]`: the adapter's time and memory for an epoch, at ten pods a node.

The cluster is full and has a queue. Before each epoch some jobs end, so every epoch starts others.
"""

import json
import multiprocessing
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from gpuplan.api.adapters.k8s.credentials import find_credentials
from gpuplan.api.adapters.k8s.scheduler import Scheduler
from gpuplan.api.adapters.k8s.scope import Scope
from gpuplan.api.adapters.k8s.server import ApiError
from gpuplan.api.adapters.loop import Loop
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.client import Client
from gpuplan.models.schema import Budget
from tests.k8s import builders
from tests.k8s.builders import CHANNELS, GATED, claim_template, claims, funded, request
from tests.k8s.lab import address_of
from tests.k8s.plane import Plane
from tests.k8s.saved import command
from tests.service.servers import serve

TEAMS = [f"team-{number}" for number in range(10)]
EPOCHS = {True: 10, False: 3}
"""With watches and without, after one that is not counted."""
ENDING = 10
"""Jobs that end before each epoch."""


def lifelike(pod):
    """With about as much text as a real pod has."""
    container = pod["spec"]["containers"][0]
    container["env"] = [
        {"name": f"SETTING_{i}", "value": f"a value of the usual length, number {i}"} for i in range(20)
    ]
    container["volumeMounts"] = [{"name": f"v{i}", "mountPath": f"/mnt/{i}"} for i in range(4)]
    pod["spec"]["volumes"] = [{"name": f"v{i}", "emptyDir": {}} for i in range(4)]
    pod["metadata"]["labels"] = pod["metadata"]["labels"] | {f"example.com/label-{i}": "value" for i in range(5)}
    return pod


def cluster(nodes):
    """Racks of 18 nodes of 4 GPUs, each with an IMEX channel in a ResourceSlice and with six daemons."""
    items = builders.device_classes()
    for team in TEAMS:
        items.append(claim_template("imex", request(CHANNELS), team=team))
    for number in range(nodes):
        name, rack = f"n{number}", f"r{number // 18}"
        features = {f"feature.node.kubernetes.io/f{i}": "true" for i in range(60)}
        items += [builders.node(name, 4, rack, features), builders.tray(name, rack)[-1]]
        for daemon in (builders.workload("apps/v1", "DaemonSet", f"d{i}", {}) for i in range(6)):
            options = {"owner": daemon, "resources": {"cpu": "100m"}, "nodeName": name, "schedulerName": "x"}
            items.append(lifelike(builders.pod(f"{daemon['metadata']['name']}-{name}", 0, "default", **options)))
    return items


def jobs(nodes):
    """Four pods a node: half in gangs of 2 to 16 whole nodes with a ComputeDomain, half alone with 1 or 2 GPUs.

    They run, first come first served, as far as they fit. The rest wait behind the gate.
    """
    chance, items = random.Random(1), []
    racks = [[f"n{number}" for number in range(first, min(first + 18, nodes))] for first in range(0, nodes, 18)]
    shared, free = "", 0
    while len(items) < 4 * nodes:
        name = f"j{len(items)}"
        options = {"team": chance.choice(TEAMS), "annotations": funded(8 * 3600), "resources": {"cpu": "8"}} | GATED
        if chance.random() < 7.5 / 8.5:
            gpus = chance.choice([1, 1, 2])
            if free < gpus and any(racks):
                shared, free = min(filter(None, racks), key=len).pop(), 4
            pods, places = [builders.pod(name, gpus, **options)], [shared] if free >= gpus else []
            free -= gpus * len(places)
        else:
            size = min(chance.choice([2, 4, 8, 16]), 4 * nodes - len(items))
            pods = builders.gang(name, size, **options | claims("imex") | {"gpus": 4})
            rack = next((rack for rack in racks if len(rack) >= size), [])
            places = [rack.pop() for _ in range(size if rack else 0)]
        items += map(lifelike, pods)
        for pod, place in zip(pods, places, strict=False):
            pod["spec"] |= {"nodeName": place, "schedulingGates": []}
            pod["metadata"]["labels"]["gpuplan/released"] = "true"
    return items


def end_some_jobs(http, running):
    for job_id in (running.pop() for _ in range(min(ENDING, len(running)))):
        team, _, name = job_id.split("/")
        http.delete(f"/api/v1/namespaces/{team}/pods/{name}", params={"gracePeriodSeconds": 0})


def adapter(plane, account, service, watches):
    """Runs in a process of its own. Returns each epoch's figures, and the peak MiB."""
    scheduler = Scheduler(find_credentials(account), Scope(gates=True), "gpuplan", lease_seconds=60)
    if not watches:
        scheduler.server.watch = refuse
    budgets = tuple(Budget(id=team, share=1) for team in TEAMS)
    loop = Loop(scheduler, Client(service), Settings("k8s", apply=True, budgets=budgets, max_plan_age=600))
    epochs, running = [], [job.id for job in scheduler.read().jobs if job.run and "/pod/" in job.id]
    random.Random(2).shuffle(running)
    with plane.client() as http:
        for _ in range(EPOCHS[watches] + 1):
            end_some_jobs(http, running)
            began, used = time.monotonic(), time.process_time()
            plan = loop.epoch()
            epochs.append((time.monotonic() - began, time.process_time() - used, plan.solver.seconds, len(plan.start)))
            figures = (round(figure, 1) for figure in epochs[-1])
            print("seconds, CPU seconds, planning seconds, starts:", *figures, file=sys.stderr)
    scheduler.close()
    print(f"{len(plan.charged):,} jobs are charged and {len(plan.wait):,} wait", file=sys.stderr)
    return epochs[1:], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def refuse(*_):
    raise ApiError("no watch")


def create(http, item):
    """A busy etcd times out now and then, whether or not it has stored the object."""
    while (reply := http.post(address_of(item), json=item)).is_server_error:
        time.sleep(1)
    assert reply.status_code in (201, 409), reply.text


@contextmanager
def full_cluster(nodes):
    """Yields the control plane, with kube-scheduler running, and the kubeconfig of the manifests' account."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Plane(Path(os.environ["GPUPLAN_K8S_BIN"]), Path(folder)).running() as plane,
    ):
        manifests = command("manifests", "--image=i", "--service=s", "--apply", "--gate=b", "--gate-with=beta-policy")
        plane.kubectl("apply", "-f", "-", text=manifests.stdout)
        token = plane.kubectl("create", "token", "gpuplan", "-n", "gpuplan", "--duration=4h").strip()
        profile = json.loads(plane.kubectl("get", "cm", "gpuplan-scheduler-profile", "-n", "gpuplan", "-o=json"))
        with plane.client() as http, ThreadPoolExecutor(8) as pool:
            for team in TEAMS:
                create(http, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}})
            list(pool.map(lambda item: create(http, item), [*cluster(nodes), *jobs(nodes)]))
        with plane.scheduler_with(profile["data"]["config.yaml"]):
            yield plane, plane.kubeconfig("adapter", {"token": token})


def measure(plane, account, service, watches):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        epochs, mib = process.submit(adapter, plane, account, service, watches).result()
    seconds, cpu, planning, starts = (statistics.median(column) for column in zip(*epochs, strict=True))
    times = " | ".join(f"{figure:.1f} s" for figure in (seconds, max(epochs)[0], cpu, planning))
    print(f"| {'watches' if watches else 'lists alone'} | {times} | {starts:.0f} | {mib:.0f} MiB |", flush=True)


def main(nodes):
    with full_cluster(nodes) as (plane, account), serve(plane.folder) as service:
        print("| reading | median epoch | longest | the adapter's CPU time | the plan | starts | peak memory |")
        print("| --- | --- | --- | --- | --- | --- | --- |")
        for watches in (True, False):
            measure(plane, account, service.url, watches)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
