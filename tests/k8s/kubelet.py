"""Plays every node's kubelet: runs bound pods, ends deleted ones, and notes any node that is given too much.

Annotations steer it: `lab/seconds` (succeeds after that long, once `lab/peers` pods of its Job run), `lab/lingers`
(ignores deletion), `lab/rejected` (fails admission) and `lab/unpulled` (has no image).
"""

import threading
import time
from collections import Counter

from tests.k8s.builders import GPU


def gpus(pod):
    return int(pod["spec"]["containers"][0]["resources"].get("limits", {}).get(GPU, 0))


def path(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


class Kubelet:
    def __init__(self, http):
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
            while not self._halt.wait(0.05):
                self._sync(self._http.get("/api/v1/pods").json()["items"])
        except Exception as error:
            self.error = error

    def _sync(self, pods):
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

    def _advance(self, pod, peers):
        meta, phase = pod["metadata"], pod["status"]["phase"]
        wishes = meta.get("annotations", {})
        if meta.get("deletionTimestamp"):
            if "lab/lingers" not in wishes:
                if phase in ("Pending", "Running"):
                    self._set(pod, phase="Failed")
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
                self._set(pod, phase="Succeeded")

    def _set(self, pod, **status):
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        headers = {"Content-Type": "application/strategic-merge-patch+json"}
        self._http.patch(f"{path(pod)}/status", json=patch, headers=headers)
