"""`python -m tests.tools.k8s_gangs [NODES]`: the same queue of gangs under kube-scheduler and under gpuplan."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.k8s.builders import gang, node
from tests.k8s.plane import Plane
from tests.service.servers import GPUPLAN, environment, serve

GPUS = 4
QUIET_SECONDS = 15


def queue(nodes, scheduler):
    """Half as much again as fits, in gangs of 2 to 16 whole nodes. Eight gangs at a time create their pods in turn."""
    chance, gangs = random.Random(1), []
    while sum(map(len, gangs)) < 1.5 * nodes:
        gangs.append(gang(f"g{len(gangs)}", chance.choice([2, 4, 8, 16]), team="default", schedulerName=scheduler))
    turns = [(number // 8, rank, number, pod) for number, pods in enumerate(gangs) for rank, pod in enumerate(pods)]
    return [turn[-1] for turn in sorted(turns)]


def bound_pods(http):
    """Counted without listing them, so that counting takes little from the scheduler."""
    table = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
    query = {"fieldSelector": "spec.nodeName!=", "resourceVersion": "0"}
    return http.get("/api/v1/pods", params=query, headers=table).json()["items"] or []


def race(name, scheduler, running, nodes):
    with (
        tempfile.TemporaryDirectory() as folder,
        Plane(Path(os.environ["GPUPLAN_K8S_BIN"]), Path(folder)).running() as plane,
        plane.client() as http,
    ):
        with ThreadPoolExecutor(4) as pool:
            pool.map(lambda i: http.post("/api/v1/nodes", json=node(f"n{i}", GPUS, f"r{i // 18}")), range(nodes))
        for pod in queue(nodes, scheduler):
            http.post("/api/v1/namespaces/default/pods", json=pod).raise_for_status()
        with running(plane) as process:
            began = last_change = time.monotonic()
            count = 0
            while time.monotonic() - last_change < QUIET_SECONDS * (1 if count else 8):
                time.sleep(0.5)
                if len(pods := bound_pods(http)) > count:
                    count, last_change = len(pods), time.monotonic()
            megabytes = psutil.Process(process.pid).memory_info().rss / 1e6
    labels = [pod["metadata"]["labels"] for pod in pods]
    gangs = Counter((each["gpuplan/gang"], int(each["gpuplan/gang-size"])) for each in labels)
    whole = sum(size for (_, size), bound in gangs.items() if bound == size)
    seconds = last_change - began
    print(f"| {name} | {whole * GPUS:,} | {(count - whole) * GPUS:,} | {seconds:.0f} s | {megabytes:.0f} MB |")


@contextmanager
def gpuplan(plane):
    plane.kubectl("create", "namespace", "gpuplan")
    with serve(plane.folder) as service:
        options = f"--kubeconfig={plane.admin_config}", f"--service={service.url}", "--apply"
        process = subprocess.Popen([*GPUPLAN, "k8s", "run", *options], env=environment(), stderr=subprocess.DEVNULL)
        try:
            yield process
        finally:
            process.kill()
            process.wait()


def main(nodes):
    print("| scheduler | GPUs of whole gangs | GPUs held by part of a gang | from start to last bind | memory |")
    print("| --- | --- | --- | --- | --- |")
    race("kube-scheduler", "default-scheduler", lambda plane: plane.component("kube-scheduler"), nodes)
    race("gpuplan", "gpuplan", gpuplan, nodes)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1008)
