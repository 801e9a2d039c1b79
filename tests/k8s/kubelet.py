"""Plays every node's kubelet: runs bound pods, ends deleted ones, and notes any node that is given too much.

Annotations steer it: `lab/seconds` (succeeds after that long, once `lab/peers` pods of its Job run), `lab/lingers`
(ignores deletion), `lab/rejected` (fails admission), `lab/unpulled` (has no image) and `lab/flaky` (the first pod of
its Job to end fails).
"""

import threading
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.k8s.builders import GPU


def gpus(pod):
    return int(pod["spec"]["containers"][0]["resources"].get("limits", {}).get(GPU, 0))


def path(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def holds_room(pod):
    """From when it is bound, or is released to a node at which kube-scheduler may wait for its volume."""
    released = "gpuplan/released" in pod["metadata"].get("labels", {})
    return ("nodeName" in pod["spec"] or released) and pod["status"]["phase"] in ("Pending", "Running")


@dataclass
class Holding:
    pod: str
    gpus: int
    since: float
    until: float = float("inf")


class Kubelet:
    def __init__(self, http, pause=0.05):
        self.held = {}
        """By each pod's uid."""
        self._pause, self._flaked = pause, set()
        self.overfull = set()
        self.error = None
        self._http = http
        self._working_since = {}
        self._halt = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def stop(self):
        self._halt.set()
        self._thread.join()
        self._http.close()

    def _run(self):
        try:
            while not self._halt.wait(self._pause):
                self._sync(self._http.get("/api/v1/pods").json()["items"])
        except Exception as error:
            self.error = error

    def _sync(self, pods):
        self._note_holdings(filter(holds_room, pods))
        # As the pod garbage collector does, but sooner. A Job waits for this before it replaces the pod.
        for pod in pods:
            if "nodeName" not in pod["spec"] and pod["metadata"].get("deletionTimestamp"):
                self._set(pod, phase="Failed")
        pods = [pod for pod in pods if "nodeName" in pod["spec"]]
        used, peers = Counter(), Counter()
        for pod in pods:
            if pod["status"]["phase"] in ("Pending", "Running"):
                used[pod["spec"]["nodeName"]] += gpus(pod)
            peers[pod["metadata"].get("labels", {}).get("job-name")] += pod["status"]["phase"] != "Failed"
        for node in self._http.get("/api/v1/nodes").json()["items"] if used else ():
            if used[node["metadata"]["name"]] > int(node["status"]["capacity"].get(GPU, 0)):
                self.overfull.add(node["metadata"]["name"])
        for pod in pods:
            self._advance(pod, peers[pod["metadata"].get("labels", {}).get("job-name")])

    def _note_holdings(self, pods):
        now, holders = time.time(), {pod["metadata"]["uid"]: pod for pod in pods}
        for uid in holders.keys() - self.held.keys():
            self.held[uid] = Holding(holders[uid]["metadata"]["name"], gpus(holders[uid]), now)
        for uid in self.held.keys() - holders.keys():
            self.held[uid].until = min(self.held[uid].until, now)

    def _end(self, pod, phase):
        self.held[pod["metadata"]["uid"]].until = time.time()
        ended = {"exitCode": int(phase == "Failed"), "finishedAt": f"{datetime.now(UTC):%FT%TZ}"}
        self._set(pod, phase=phase, containerStatuses=[{"name": "main", "state": {"terminated": ended}}])

    def _advance(self, pod, peers):
        meta, phase = pod["metadata"], pod["status"]["phase"]
        wishes = meta.get("annotations", {})
        if meta.get("deletionTimestamp"):
            if "lab/lingers" not in wishes:
                if phase in ("Pending", "Running"):
                    self._end(pod, "Failed")
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
                self._http.request("DELETE", path(pod), json=options)
        elif phase == "Pending" and "lab/rejected" in wishes:
            self._set(pod, phase="Failed", reason="UnexpectedAdmissionError")
        elif phase == "Pending" and "lab/unpulled" in wishes:
            waiting = {"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
            self._set(pod, containerStatuses=[waiting])
        elif phase == "Pending":
            self._set(pod, phase="Running", conditions=[{"type": "Ready", "status": "True"}])
        elif phase == "Running" and "lab/seconds" in wishes and peers >= int(wishes.get("lab/peers", 0)):
            since = self._working_since.setdefault(meta["uid"], time.monotonic())
            if time.monotonic() - since >= float(wishes["lab/seconds"]):
                job = meta.get("labels", {}).get("job-name")
                self._end(pod, "Failed" if "lab/flaky" in wishes and job not in self._flaked else "Succeeded")
                self._flaked.add(job)

    def _set(self, pod, **status):
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        headers = {"Content-Type": "application/strategic-merge-patch+json"}
        self._http.patch(f"{path(pod)}/status", json=patch, headers=headers)
