"""`python -m tests.tools.k8s_loop [NODES]`: the adapter's time and memory for an epoch, at ten pods a node.

The cluster is full and has a queue. The loop runs with its defaults, and again and again a job ends and another starts.
"""

import json
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil

from gpuplan.api.adapters.k8s.act.cluster import KubernetesCluster
from gpuplan.api.adapters.k8s.client.credentials import find_credentials
from gpuplan.api.adapters.k8s.objects.scope import Scope
from gpuplan.api.adapters.loop import Loop
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.client import Client
from gpuplan.models.schema import Budget
from tests.adapters.looping import looping, metric
from tests.k8s import builders
from tests.k8s.builders import CHANNELS, GATED, claim_template, claims, funded, request
from tests.k8s.lab import address_of
from tests.k8s.plane import Plane
from tests.k8s.saved import command
from tests.service.servers import serve, wait_until

TEAMS = [f"team-{number}" for number in range(10)]
ENDS = 10
REST = 4
"""Seconds after each start, in which the loop sees it run."""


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


def adapter(plane, account, service):
    """Runs in a process of its own. Returns the figures of each handover, and the MiB in use at the end."""
    scheduler = KubernetesCluster(find_credentials(account), Scope(gates=True), "gpuplan", lease_seconds=60)
    budgets = tuple(Budget(id=team, share=1) for team in TEAMS)
    loop = Loop(scheduler, Client(service), Settings("k8s", apply=True, budgets=budgets))
    running = [job.id for job in scheduler.read().jobs if job.run and "/pod/" in job.id]
    random.Random(2).shuffle(running)
    rounds = []
    with plane.client() as http, looping(loop):
        wait_until(lambda: metric(loop, "epoch_seconds_count") > 1, 600)
        for job_id in running[: ENDS + 1]:
            team, _, name = job_id.split("/")
            starts = metric(loop, "start_delay_seconds_count")
            began, used = time.monotonic(), time.process_time()
            http.delete(f"/api/v1/namespaces/{team}/pods/{name}", params={"gracePeriodSeconds": 0})
            while metric(loop, "start_delay_seconds_count") == starts and time.monotonic() < began + 20:
                time.sleep(0.02)
            figures = time.monotonic() - began, time.process_time() - used
            time.sleep(REST)
            rounds.append((*figures, time.process_time() - used))
    scheduler.close()
    return rounds[1:], psutil.Process().memory_info().rss / 2**20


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


def main(nodes):
    with (
        full_cluster(nodes) as (plane, account),
        serve(plane.folder) as service,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        rounds, mib = process.submit(adapter, plane, account, service.url).result()
    medians = " | ".join(f"{statistics.median(column):.2f} s" for column in zip(*rounds, strict=True))
    print(f"| nodes | a pod's end to the next release | CPU in that epoch | with the next {REST} s | memory |")
    print(f"| ---: | ---: | ---: | ---: | ---: |\n| {nodes:,} | {medians} | {mib:.0f} MiB |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
