"""One test's view of the control plane, and adapters that hold only the shipped RBAC."""

import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from gpuplan.api.adapters.k8s.act.cluster import KubernetesCluster
from gpuplan.api.adapters.k8s.client.credentials import find_credentials
from gpuplan.api.adapters.k8s.objects.scope import Scope
from gpuplan.api.adapters.loop import Loop
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.client import Client
from gpuplan.models.schema import Budget
from tests.k8s.builders import workload
from tests.k8s.kubelet import Kubelet, path
from tests.service.servers import GPUPLAN, environment, wait_until

TEAMS = ("a", "b", "ungated")
BUDGETS = (Budget(id="a", share=1), Budget(id="b", share=1))
CLUSTER_WIDE = {
    "Node",
    "Namespace",
    "PersistentVolume",
    "CustomResourceDefinition",
    "DeviceClass",
    "ResourceSlice",
    "StorageClass",
}
_LEFT_BEHIND = [
    *(
        f"{prefix}/namespaces/{team}/{plural}"
        for team in TEAMS
        for prefix, plural in (
            ("/apis/batch/v1", "jobs"),
            *(("/apis/apps/v1", plural) for plural in ("deployments", "replicasets", "statefulsets")),
            ("/apis/policy/v1", "poddisruptionbudgets"),
            ("/api/v1", "events"),
            ("/apis/resource.k8s.io/v1", "resourceclaimtemplates"),
        )
    ),
    "/api/v1/nodes",
    "/apis/resource.k8s.io/v1/resourceslices",
    "/apis/resource.k8s.io/v1/deviceclasses",
    "/api/v1/namespaces/gpuplan/configmaps",
    "/apis/coordination.k8s.io/v1/namespaces/gpuplan/leases",
]


def address_of(item):
    """Where such an object is created."""
    prefix = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    scope = "" if item["kind"] in CLUSTER_WIDE else f"/namespaces/{item['metadata']['namespace']}"
    return f"{prefix}{scope}/{item['kind'].lower()}{'es' if item['kind'].endswith('s') else 's'}"


def condition(pod, kind="PodScheduled"):
    return next((each for each in pod["status"].get("conditions", []) if each["type"] == kind), {})


class Killed(BaseException):
    pass


class Adapter:
    """The loop in this process, so that a test can step it and interfere between two writes."""

    def __init__(self, lab, kubeconfig, service, scope, settings):
        self.scheduler = KubernetesCluster(find_credentials(kubeconfig), scope, "gpuplan")
        self.client = Client(service)
        defaults = {"name": lab.cluster, "apply": True, "poll": 0.05, "budgets": BUDGETS}
        self.loop = Loop(self.scheduler, self.client, Settings(**defaults | settings))
        self.epoch = self.loop.epoch
        self.writes = []
        self.before = lambda method, path: None
        write = self.scheduler.server.write

        def watched(method, path, body, dry_run=False):
            if not dry_run:
                self.before(method, path)
            self.writes.append((method, path, dry_run))
            return write(method, path, body, dry_run)

        self.scheduler.server.write = watched

    def until(self, done):
        def step():
            self.epoch()
            return done() or time.sleep(0.1)

        return wait_until(step, 60)

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(1) as pool:
            loop = pool.submit(self.loop.run)
            try:
                yield
            finally:
                self.loop.halt()
            loop.result()

    def die_before(self, ending):
        """Take an epoch, and end in place of the first write to such an address."""

        def before(_, address):
            if address.endswith(ending):
                raise Killed

        self.before = before
        with pytest.raises(Killed):
            self.epoch()
        self.close()

    def close(self):
        self.scheduler.close()
        self.client.close()


class Lab:
    def __init__(self, plane, account, service, folder, pause=0.05):
        self.plane, self.account, self.service, self.folder = plane, account, service, folder
        self.scope = Scope()
        self.hurried = True
        """Pods ask for no notice, where a bare one would get minutes."""
        self.cluster = f"test-{uuid.uuid4().hex[:8]}"
        self.http = plane.client()
        self.kubelet = Kubelet(plane.client(), pause)
        self._open = ExitStack()

    def close(self):
        self._open.close()
        self.kubelet.stop()
        for collection in _LEFT_BEHIND:
            self.http.delete(collection, params={"propagationPolicy": "Background"}).raise_for_status()
        wait_until(self._no_pods_left)
        self.http.close()
        assert self.kubelet.error is None
        assert not self.kubelet.overfull

    def _no_pods_left(self):
        pods = self.http.get("/api/v1/pods").json()["items"]
        for pod in pods:
            if pod["metadata"].get("finalizers"):
                self._patch(path(pod), {"metadata": {"finalizers": None}})
        for team in TEAMS if pods else "":
            self.http.delete(f"/api/v1/namespaces/{team}/pods", params={"gracePeriodSeconds": 0})
        return not pods

    def adapter(self, kubeconfig=None, service=None, scope=None, **settings):
        adapter = Adapter(self, kubeconfig or self.account, service or self.service, scope or self.scope, settings)
        self._open.callback(adapter.close)
        return adapter

    def command(self, *options):
        """`gpuplan k8s run` as a process of its own. Its log is `process.log`."""
        config, log = self.folder / "config.yaml", self.folder / f"{uuid.uuid4().hex}.log"
        config.write_text("budgets: [{id: a, share: 1}, {id: b, share: 1}]")
        where = f"--kubeconfig={self.account}", f"--service={self.service}", f"--cluster={self.cluster}"
        with log.open("wb") as output:
            arguments = [*GPUPLAN, "k8s", "run", *where, f"--config={config}", "--interval=0.1", *options]
            process = subprocess.Popen(arguments, stderr=output, env=environment())
        process.log = log
        self._open.callback(process.wait)
        self._open.callback(process.kill)
        return process

    def create(self, *items):
        return [self._create(item) for item in items]

    def _create(self, item):
        if item["kind"] == "Pod" and self.hurried:
            annotations = {"gpuplan/notice": "0"} | item["metadata"].get("annotations", {})
            item = item | {"metadata": item["metadata"] | {"annotations": annotations}}
        reply = self.http.post(address_of(item), json=item)
        assert reply.is_success, reply.text
        return reply.json()

    def get(self, item):
        """As it is now."""
        return self.http.get(f"{address_of(item)}/{item['metadata']['name']}").json()

    def change(self, item, **changes):
        self.patch(f"{address_of(item)}/{item['metadata']['name']}", changes)

    def define(self, group, version, kind):
        """An add-on's kind of object, without its controller. Objects of it that an earlier test has left go."""
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        plural = f"{kind.lower()}s"
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        collection = f"/apis/{group}/{version}/namespaces/a/{plural}"
        if not self.http.delete(collection).is_success:
            self.create(workload("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec))
            wait_until(lambda: self.http.get(collection).is_success)

    def _patch(self, address, changes):
        return self.http.patch(address, json=changes, headers={"Content-Type": "application/merge-patch+json"})

    def patch(self, address, changes):
        self._patch(address, changes).raise_for_status()

    def remove(self, pod):
        self.http.delete(path(pod), params={"gracePeriodSeconds": 0}).raise_for_status()

    def pods(self, prefix=""):
        pods = self.http.get("/api/v1/pods").json()["items"]
        return [pod for pod in pods if pod["metadata"]["name"].startswith(prefix)]

    def nodes_of(self, prefix):
        """The nodes of the pods that are bound, and neither finished nor leaving."""
        pods = [pod for pod in self.pods(prefix) if pod["status"]["phase"] in ("Pending", "Running")]
        staying = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        return [pod["spec"]["nodeName"] for pod in staying if "nodeName" in pod["spec"]]

    def wait_for(self, prefix, count, phase=None):
        def there():
            pods = [pod for pod in self.pods(prefix) if phase in (None, pod["status"]["phase"])]
            return len(pods) == count and (pods or True)

        return wait_until(there, 60)

    def reason(self, prefix):
        """What every one of these pods is told."""
        (message,) = {condition(pod).get("message") for pod in self.pods(prefix)}
        return message

    def events(self, prefix):
        """Events about pods. The API server records others of its own, such as a repair of its service's address."""
        events = self.http.get("/api/v1/events", params={"fieldSelector": "involvedObject.kind=Pod"}).json()["items"]
        return [(e["reason"], e["message"]) for e in events if e["involvedObject"]["name"].startswith(prefix)]

    def job_ended(self, name, team="a"):
        job = self.http.get(f"/apis/batch/v1/namespaces/{team}/jobs/{name}").json()
        return next((kind for kind in ("Complete", "Failed") if condition(job, kind)), None)
