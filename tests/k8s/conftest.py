import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from gpuplan.api.cli import main
from tests.k8s.builders import node
from tests.k8s.lab import Lab
from tests.k8s.plane import Plane
from tests.k8s.saved import NOW, Seen, command
from tests.service.servers import serve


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
        for team in "ab":
            plane.kubectl("create", "namespace", team)
        yield plane


@pytest.fixture(scope="package")
def install(plane):
    """Applies the shipped manifests, and returns a token of their service account."""

    def install(*options, namespace="gpuplan", account="gpuplan"):
        service = [] if "--with-service" in options else ["--service=http://127.0.0.1:1"]
        arguments = ["--image=gpuplan", *service, f"--namespace={namespace}", *options]
        printed = CliRunner().invoke(main, ["k8s", "manifests", *arguments], catch_exceptions=False)
        assert printed.exit_code == 0, printed.output
        plane.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", "-", text=printed.stdout)
        return plane.kubectl("create", "token", account, "--namespace", namespace).strip()

    return install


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
