import json
import os
from functools import partial
from pathlib import Path

import pytest

from gpuplan.api.adapters.k8s.install import lifting
from tests.k8s import installing
from tests.k8s.builders import GATE, node
from tests.k8s.installing import gates_given, webhook
from tests.k8s.lab import TEAMS, Lab
from tests.k8s.ordinary import pod
from tests.k8s.plane import Plane
from tests.k8s.saved import NOW, Seen, command
from tests.service.servers import serve, wait_until


@pytest.fixture(autouse=True)
def no_real_cluster(monkeypatch, tmp_path):
    """No test may find the credentials of whoever runs it."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "GPUPLAN_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def see(tmp_path):
    """The snapshot of a saved list of these objects. With no node among them, there is one."""

    def see(*items, options=()):
        items = items if any(item["kind"] == "Node" for item in items) else (node("n0"), *items)
        (saved := tmp_path / "all.json").write_text(json.dumps({"kind": "List", "items": items}))
        return Seen(command("snapshot", "--nodes", saved, "--pods", saved, "--now", NOW, *options))

    return see


@pytest.fixture(scope="package")
def plane(tmp_path_factory):
    if "GPUPLAN_K8S_BIN" not in os.environ:
        pytest.skip("GPUPLAN_K8S_BIN names no folder with etcd and Kubernetes; .ci/k8s.sh installs one")
    with Plane(Path(os.environ["GPUPLAN_K8S_BIN"]), tmp_path_factory.mktemp("plane")).running() as plane:
        for team in TEAMS:
            plane.kubectl("create", "namespace", team)
        yield plane


@pytest.fixture(scope="package")
def install(plane):
    return partial(installing.install, plane)


@pytest.fixture(scope="package")
def token(install):
    return install("--apply")


@pytest.fixture(scope="package")
def service(plane, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("service")) as server:
        yield server.url


@pytest.fixture
def lab(plane, token, service, tmp_path):
    lab = Lab(plane, plane.kubeconfig("adapter", {"token": token}), service, tmp_path)
    yield lab
    lab.close()


@pytest.fixture(scope="module")
def gating(plane, token, install):
    """kube-scheduler, and the shipped webhook for a and b. Returns a function that sets the gate again."""
    with plane.client() as http, pytest.MonkeyPatch.context() as patch:
        patch.setattr(lifting, "SETTLING_SECONDS", 0.1)
        install("--apply", "--gate=a,b")
        kinds = "mutatingwebhookconfigurations,validatingadmissionpolicybindings"
        admission = json.loads(plane.kubectl("get", kinds, "-o=json"))["items"]
        profile = http.get("/api/v1/namespaces/gpuplan/configmaps/gpuplan-scheduler-profile").json()["data"]

        def gate_again():
            for item in admission:
                address = f"/apis/{item['apiVersion']}/{item['kind'].lower()}s"
                http.post(address, json=item | {"metadata": {"name": item["metadata"]["name"]}})
            wait_until(lambda: gates_given(http, pod("probe")) == [GATE])
            # The API server takes up policies once a second. The one that keeps the namespace is bound last.
            wait_until(lambda: "lift its gates" in http.delete("/api/v1/namespaces/gpuplan?dryRun=All").text)

        with webhook(plane, http), plane.scheduler_with(profile["config.yaml"]):
            yield gate_again
        assert command("lift-gates", "--kubeconfig", plane.admin_config).exit_code == 0
        install("--apply")
