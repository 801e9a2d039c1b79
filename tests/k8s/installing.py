"""The shipped manifests on a control plane that has no kubelet to run their pods."""

import base64
import subprocess
from contextlib import contextmanager

from tests.k8s.builders import workload
from tests.k8s.saved import command
from tests.service.servers import GPUPLAN, environment


def manifests(*options):
    service = [] if "--with-service" in options else ["--service=http://127.0.0.1:1"]
    printed = command("manifests", "--image=gpuplan", *service, *options)
    assert printed.exit_code == 0, printed.output
    return printed.stdout


def install(plane, *options, namespace="gpuplan", account="gpuplan"):
    """Returns a token of their service account. A quota keeps their Deployments from making pods."""
    with plane.client() as http:
        http.post("/api/v1/namespaces", json={"metadata": {"name": namespace}})
        quotas, none = f"/api/v1/namespaces/{namespace}/resourcequotas", {"pods": "0"}
        quota = workload("v1", "ResourceQuota", "no-pods", {"hard": none}, namespace)
        http.post(quotas, json=quota)
        http.put(f"{quotas}/no-pods/status", json=quota | {"status": {"hard": none, "used": none}}).raise_for_status()
    text = manifests(f"--namespace={namespace}", *options)
    plane.kubectl(
        "apply", "--server-side", "--force-conflicts", "--validate=strict", "--warnings-as-errors", "-f", "-", text=text
    )
    return plane.kubectl("create", "token", account, "--namespace", namespace, "--duration=3h").strip()


def gates_given(http, item):
    """Those that a new pod would have, or None if it would be refused."""
    reply = http.post(f"/api/v1/namespaces/{item['metadata']['namespace']}/pods?dryRun=All", json=item)
    return reply.json()["spec"].get("schedulingGates", []) if reply.is_success else None


def template_of(http, name):
    """That of the pods of one of the manifests' Deployments."""
    return http.get(f"/apis/apps/v1/namespaces/gpuplan/deployments/{name}").json()["spec"]["template"]


@contextmanager
def webhook(plane, http):
    """The manifests' own command, with their certificate, at the address of their Service. That is on loopback."""
    secret = http.get("/api/v1/namespaces/gpuplan/secrets/gpuplan-gate").json()["data"]
    for name, content in secret.items():
        (plane.folder / name).write_bytes(base64.b64decode(content))
    address = http.get("/api/v1/namespaces/gpuplan/services/gpuplan-gate").json()["spec"]["clusterIP"]
    assert address.startswith("127.")
    (container,) = template_of(http, "gpuplan-gate")["spec"]["containers"]
    arguments = [each.replace("0.0.0.0", address).replace("/tls/", f"{plane.folder}/") for each in container["args"]]
    with subprocess.Popen([*GPUPLAN, *container["command"][1:], *arguments], env=environment()) as process:
        try:
            yield process
        finally:
            process.kill()
