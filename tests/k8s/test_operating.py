"""Watching, leading, rights and credentials, on a real API server."""

import base64
import json
import shutil
import socket
import sys
from contextlib import closing

import pytest
import yaml
from click.testing import CliRunner

import gpuplan
from gpuplan.api.adapters.k8s.client import credentials
from gpuplan.api.adapters.k8s.client.credentials import find_credentials
from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.k8s.objects.kinds import SUSPENDABLE
from gpuplan.api.cli import main
from tests.k8s.builders import funded, gang, job, node, pod
from tests.k8s.plane import openssl
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s

READING = ("get", "list", "watch")
LEASE = "/apis/coordination.k8s.io/v1/namespaces/gpuplan/leases/gpuplan"


def snapshot(*options):
    return CliRunner().invoke(main, ["k8s", "snapshot", *map(str, options)], catch_exceptions=False)


def test_without_apply_it_reports_and_writes_nothing(lab):
    lab.create(node("n0"), pod("p"), pod("huge", 8))
    before = lab.pods()
    watcher = lab.command("--once")
    assert watcher.wait(60) == 0
    assert "would start a/pod/p on n0" in watcher.log.read_text()
    assert "a/pod/huge would wait (impossible)" in watcher.log.read_text()
    assert lab.pods() == before
    assert not lab.events("")
    assert not lab.http.get("/api/v1/namespaces/gpuplan/configmaps").json()["items"]
    assert lab.http.get(LEASE).status_code == 404


def test_watcher_of_the_default_scheduler_needs_only_to_read(lab, install, tmp_path):
    (config := tmp_path / "config.yaml").write_text("budgets: [{id: a, share: 1}]  # équipe 🚀\n")
    options = "--scheduler-name=default-scheduler", f"--config={config}", "--min-runtime=1h"
    token = install(*options, namespace="watch", account="gpuplan-default-scheduler")
    lab.create(node("n0"), pod("p", schedulerName="default-scheduler"))
    account = lab.plane.kubeconfig("watcher", {"token": token})
    read = snapshot("--kubeconfig", account, "--namespace=watch", *options)
    assert [start.job for start in gpuplan.plan(json.loads(read.stdout), engine="greedy").start] == ["a/pod/p"]
    assert {verb for _, verbs in rights(lab, token, "watch") for verb in verbs} == {"list", "watch"}
    installed = lab.http.get("/api/v1/namespaces/watch/configmaps/gpuplan-default-scheduler").json()
    assert installed["data"] == {"config.yaml": config.read_text()}


def test_going_back_to_watching_takes_the_rights_away(lab, install):
    options = {"namespace": "trial", "account": "gpuplan-trial"}
    token = install("--scheduler-name=trial", "--apply", **options)
    wait_until(lambda: ("pods/binding", ["create"]) in rights(lab, token, "a"))
    install("--scheduler-name=trial", **options)
    wait_until(lambda: {verb for _, verbs in rights(lab, token, "trial") for verb in verbs} == {"list", "watch"})


def rights(lab, token, namespace):
    review = {"spec": {"namespace": namespace}}
    with lab.plane.client(token) as http:
        rules = http.post("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", json=review).json()["status"]
    pairs = [(resource, rule["verbs"]) for rule in rules["resourceRules"] for resource in rule["resources"]]
    return [(resource, verbs) for resource, verbs in pairs if not resource.startswith("selfsubject")]


def test_account_can_change_nothing_of_a_team_but_where_and_when_its_pods_run(lab, token):
    writes = {(name, verb) for name, verbs in rights(lab, token, "a") for verb in verbs if verb not in READING}
    assert writes == {
        ("pods/binding", "create"),
        ("pods/eviction", "create"),
        ("pods/status", "patch"),
        ("events", "create"),
        *((kind.plural, "patch") for kind in SUSPENDABLE.values()),
    }
    assert not {"secrets", "configmaps", "*"} & {name for name, _ in rights(lab, token, "a")}


def test_deployment_runs_a_valid_command(lab):
    deployment = lab.http.get("/apis/apps/v1/namespaces/gpuplan/deployments/gpuplan").json()
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert container["command"] == ["gpuplan", "k8s", "run"]
    lab.create(node("n0"), pod("p"))
    arguments = [each for each in container["args"] if not each.startswith(("--service", "--cluster"))]
    assert lab.command(*arguments, "--once").wait(60) == 0
    assert lab.nodes_of("p") == ["n0"]


def test_live_snapshot_equals_one_from_lists_that_kubectl_saved(lab, tmp_path):
    lab.create(node("n0", rack="r"), node("n1", rack="r"), pod("other", 1, nodeName="n0", schedulerName="other"))
    lab.create(job("train", 2, annotations=funded(60)), *gang("early", 2)[:1])
    lab.wait_for("train", 2)
    live = snapshot("--kubeconfig", lab.account)
    assert [each["id"] for each in json.loads(live.stdout)["jobs"]] == ["a/job/train", "a/pod/other"]
    for form in ("json", "yaml"):
        (saved := tmp_path / form).write_text(lab.plane.kubectl("get", "nodes,pods,jobs", "-A", "-o", form))
        again = snapshot("--nodes", saved, "--pods", saved, "--now", json.loads(live.stdout)["now"])
        assert (again.stdout, again.stderr) == (live.stdout, live.stderr)


def test_only_the_leader_acts_and_it_hands_over_when_it_stops(lab):
    lab.create(node("n0"), node("n1"))
    leader = lab.command("--apply", "--lease-seconds=3", "--interval=600")
    wait_until(lambda: lab.http.get(LEASE).is_success)
    standby = lab.adapter()
    assert standby.epoch() is None
    lab.create(pod("p"))
    assert standby.epoch() is None
    with pytest.raises(ApiError, match="does not hold the Lease"):
        standby.scheduler.server.write("DELETE", "/api/v1/namespaces/a/pods/p", {})
    leader.terminate()
    assert leader.wait(60) == 0
    standby.until(lambda: lab.nodes_of("p"))
    assert lab.http.get(LEASE).json()["spec"]["leaseTransitions"] == 1


def test_leader_that_loses_the_lease_in_mid_plan_stops_writing(lab):
    lab.create(node("n0"), node("n1"), *gang("g", 2))
    adapter = lab.adapter()

    def usurp(_, address):
        if address.endswith("g-1/binding"):
            lab.patch(LEASE, {"spec": {"holderIdentity": "another"}})
            wait_until(lambda: not adapter.scheduler.leading())

    adapter.before = usurp
    adapter.epoch()
    assert len(lab.nodes_of("g")) == 1
    lab.patch(LEASE, {"spec": {"holderIdentity": ""}})
    lab.adapter().epoch()
    assert len(lab.nodes_of("g")) == 2


def test_service_down_harms_nothing(lab, caplog):
    lab.create(node("n0"), pod("spare"))
    healthy = lab.adapter()
    healthy.epoch()
    healthy.close()
    lab.create(pod("heir", team="b", annotations=funded(60)))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        adapter = lab.adapter(service=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert adapter.epoch() is None
    assert not adapter.writes
    assert "no plan, so nothing is started or stopped" in caplog.text


def test_stale_plan_harms_nothing(lab, caplog):
    lab.create(node("n0"), pod("p"))
    slow = lab.adapter(max_plan_age=1e-6)
    assert slow.epoch() is None
    assert not slow.writes
    assert "stale" in caplog.text
    slow.close()

    overtaken = lab.adapter()
    ask = overtaken.client.plan_cluster

    def meanwhile_the_node_is_taken(*arguments, **options):
        lab.create(pod("other", nodeName="n0", schedulerName="default-scheduler"))
        return ask(*arguments, **options)

    overtaken.client.plan_cluster = meanwhile_the_node_is_taken
    assert overtaken.epoch().start
    assert not overtaken.writes


def test_missing_rights_are_named_in_the_log(lab, caplog):
    token = lab.plane.kubectl("create", "serviceaccount", "nobody") and lab.plane.kubectl("create", "token", "nobody")
    account = lab.plane.kubeconfig("nobody", {"token": token.strip()})
    assert lab.adapter(account).epoch() is None
    assert 'cannot get resource "leases"' in caplog.text
    refused = snapshot("--kubeconfig", account)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "cannot list" in refused.stderr


def reaches(found):
    with closing(Server(found)) as server:
        return list(server.items("/api/v1/nodes")) == []


def test_in_cluster_credentials_follow_a_rotated_token(plane, token, tmp_path, monkeypatch):
    shutil.copy(plane.authority, tmp_path / "ca.crt")
    (tmp_path / "token").write_text("expired")
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    found = find_credentials()
    with pytest.raises(ApiError, match="401"):
        reaches(found)
    (tmp_path / "token").write_text(f"{token}\n")
    assert reaches(found)


def test_client_certificate(plane, tmp_path):
    key, certificate = tmp_path / "client.key", tmp_path / "client.crt"
    openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key)
    signer = "-CA", plane.folder / "clients.crt", "-CAkey", plane.folder / "signing.key"
    openssl("req", "-x509", "-key", key, "-subj", "/CN=me/O=system:masters", *signer, "-out", certificate)
    user = {"client-certificate": str(certificate), "client-key-data": base64.b64encode(key.read_bytes()).decode()}
    assert reaches(find_credentials(plane.kubeconfig("certificate", user)))


def test_exec_plugin_runs_again_when_its_token_is_refused(plane, token, tmp_path):
    (queue := tmp_path / "tokens").write_text(f"revoked {token}")
    script = (
        "import json, os, pathlib; queue = pathlib.Path(os.environ['QUEUE']); first, *rest = queue.read_text().split();"
        "queue.write_text(' '.join(rest)); print(json.dumps({'status': {'token': first}}))"
    )
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", script]}
    plugin["env"] = [{"name": "QUEUE", "value": str(queue)}]
    found = find_credentials(plane.kubeconfig("plugin", {"exec": plugin}))
    assert reaches(found)
    assert reaches(found)


def test_kubeconfig_files_merge_and_keep_their_own_folders(plane, token, tmp_path, monkeypatch):
    config = json.loads(plane.kubeconfig("merged", {"tokenFile": "token"}).read_text())
    (tmp_path / "users").mkdir()
    (tmp_path / "users" / "token").write_text(token)
    (tmp_path / "users" / "config").write_text(yaml.safe_dump({"users": config.pop("users")}))
    (tmp_path / "config").write_text(yaml.safe_dump(config | {"current-context": "elsewhere"}))
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'absent'}:{tmp_path / 'config'}:{tmp_path / 'users' / 'config'}")
    assert reaches(find_credentials(context="lab"))


def test_server_with_an_unknown_certificate_is_not_trusted(plane, token, tmp_path):
    config = json.loads(plane.kubeconfig("distrust", {"token": token}).read_text())
    config["clusters"][0]["cluster"]["certificate-authority"] = str(plane.folder / "clients.crt")
    (tmp_path / "config").write_text(json.dumps(config))
    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        reaches(find_credentials(tmp_path / "config"))


def test_service_is_installed_beside_the_adapter(lab, install):
    install("--with-service", "--scheduler-name=whole", namespace="whole", account="gpuplan-whole")
    deployments = lab.http.get("/apis/apps/v1/namespaces/whole/deployments").json()["items"]
    adapter, service = (each["spec"]["template"]["spec"]["containers"][0] for each in deployments)
    assert "--service=http://gpuplan-whole-service.whole.svc:8000" in adapter["args"]
    assert (
        lab.http.get("/api/v1/namespaces/whole/services/gpuplan-whole-service").json()["spec"]["ports"][0]["port"]
        == 8000
    )
    secrets = [container["env"][0]["valueFrom"]["secretKeyRef"] for container in (adapter, service)]
    assert {(secret["name"], secret["key"]) for secret in secrets} == {("gpuplan-token", "token")}
    assert service["command"] == ["gpuplan", "serve"]
    assert main.get_command(None, "serve").make_context("serve", service["args"]).params["port"] == 8000
