"""A server that is busy, credentials that rotate, and long lists, on a real API server."""

import logging
import time
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from gpuplan.api.adapters.k8s.client import server
from gpuplan.api.adapters.k8s.client.credentials import find_credentials
from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from tests.k8s.builders import funded, gang, node, pod
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s


@pytest.fixture
def refusals(monkeypatch):
    """Answers that stand in for the API server's to the binding of g-1. One marked `done` lets the write happen too."""
    answers, send = [], httpx.Client.send

    def sending(client, request, **options):
        if not (answers and request.url.path.endswith("g-1/binding")) or "dryRun" in request.url.params:
            return send(client, request, **options)
        answer = answers.pop()
        if answer.pop("done", False):
            send(client, request, **options)
        return httpx.Response(request=request, **answer)

    monkeypatch.setattr(httpx.Client, "send", sending)
    return answers


def status(code, **details):
    return {"status_code": code, "json": {"kind": "Status", "message": "later", "details": details}}


AT_ONCE = {"headers": {"Retry-After": "0"}}


@pytest.mark.parametrize(
    "answers",
    [
        [status(429) | AT_ONCE for _ in range(5)],
        [status(500) | AT_ONCE, {"status_code": 429, "text": "Too many requests"} | AT_ONCE],
        [status(500, retryAfterSeconds=0) | {"done": True}],
    ],
    ids=["429", "500", "500 after the write"],
)
def test_start_waits_for_a_busy_server(lab, refusals, answers):
    lab.create(node("n0"), node("n1"), *gang("g", 2))
    refusals += answers
    adapter = lab.adapter()
    adapter.epoch()
    assert (sorted(lab.nodes_of("g")), refusals) == (["n0", "n1"], [])
    assert adapter.scheduler.read().mark("a/gang/g").phase == "running"


def test_start_that_the_server_puts_off_for_long_is_finished_by_the_next_epoch(lab, refusals):
    lab.create(node("n0"), node("n1"), *gang("g", 2))
    refusals.append(status(429) | {"headers": {"Retry-After": "3600"}})
    adapter = lab.adapter()
    assert adapter.epoch() is None
    assert len(lab.nodes_of("g")) == 1
    adapter.epoch()
    assert sorted(lab.nodes_of("g")) == ["n0", "n1"]


def test_client_certificate_is_followed_when_it_is_rotated(plane, tmp_path):
    authority = x509.load_pem_x509_certificate((plane.folder / "clients.crt").read_bytes())
    key = serialization.load_pem_private_key((plane.folder / "signing.key").read_bytes(), None)
    subject = x509.Name.from_rfc4514_string("CN=me,O=system:masters")

    def issue(until):
        since = datetime.now(UTC) - timedelta(hours=1)
        builder = x509.CertificateBuilder(authority.subject, subject, key.public_key(), 7, since, until)
        (tmp_path / "crt").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))

    issue(datetime.now(UTC) - timedelta(minutes=1))
    user = {"client-certificate": str(tmp_path / "crt"), "client-key": str(plane.folder / "signing.key")}
    api = Server(find_credentials(plane.kubeconfig("rotating", user)))
    with pytest.raises(ApiError, match="401"):
        api.get("/api/v1/namespaces/default")
    issue(datetime.now(UTC) + timedelta(hours=1))
    assert api.get("/api/v1/namespaces/default")
    api.close()


def test_kubeconfig_that_is_written_anew_is_read_again(plane, token):
    api = Server(find_credentials(plane.kubeconfig("rewritten", {"token": "expired"})))
    plane.kubeconfig("rewritten", {"token": token})
    assert list(api.items("/api/v1/nodes")) == []
    api.close()


def lists(caplog, plural):
    return sum(f"/api/v1/{plural}?limit" in line and "continue=" not in line for line in caplog.messages)


def test_long_lists_are_kept_by_a_watch_that_shows_the_adapters_own_writes(lab, monkeypatch, caplog):
    monkeypatch.setattr(server, "PAGE", 2)
    lab.create(*(node(f"n{i}") for i in range(3)), *gang("victim", 3, annotations={"note": "one\u2028line"}))
    caplog.set_level(logging.INFO, "httpx")
    adapter = lab.adapter()
    lines = server._lines

    def lagging(chunks):
        for line in lines(chunks):
            time.sleep(0.03)
            yield line

    monkeypatch.setattr(server, "_lines", lagging)
    adapter.epoch()
    lab.create(*gang("heir", 3, team="b", annotations=funded(60)))
    adapter.until(lambda: len(lab.nodes_of("heir")) == 3)
    lab.http.delete("/api/v1/nodes/n2")
    wait_until(lambda: len(adapter.scheduler.read().nodes) == 2)
    real = [address for _, address, dry_run in adapter.writes if not dry_run]
    assert [sum(address.endswith(step) for address in real) for step in ("/binding", "/eviction")] == [6, 3]
    assert (lists(caplog, "pods"), lists(caplog, "nodes")) == (1, 1)


def test_watch_that_has_fallen_too_far_behind_gives_way_to_a_list(lab, monkeypatch):
    monkeypatch.setattr(server, "PAGE", 1)
    lab.create(node("n0"), node("n1"))
    adapter = lab.adapter()
    adapter.scheduler.server.watch = lambda *_: iter([{"type": "ERROR", "object": {"code": 410}}])
    adapter.scheduler.read()
    lab.create(node("n2"), pod("p"))
    wait_until(lambda: len(adapter.scheduler.read().nodes) == 3)
