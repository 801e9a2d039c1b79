"""A real control plane on loopback: etcd, the API server with RBAC, and the controllers of workloads."""

import json
import secrets
import ssl
import subprocess
from contextlib import contextmanager, suppress

import httpx
import yaml

from tests.service.servers import free_ports, wait_until

CONTROLLERS = (
    "job",
    "deployment",
    "replicaset",
    "statefulset",
    "disruption",
    "resourceclaim",
    "clusterrole-aggregation",
)


def openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


class Plane:
    def __init__(self, binaries, folder):
        self.binaries, self.folder = binaries, folder
        self.port, *self._etcd_ports = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.authority = folder / "certs" / "apiserver.crt"
        self.token = secrets.token_hex(16)
        self.admin_config = self.kubeconfig("admin", {"token": self.token})

    def kubeconfig(self, name, user):
        cluster = {"server": self.url, "certificate-authority": str(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def call(self, *arguments, text=None):
        options = [f"--kubeconfig={self.admin_config}", f"--cache-dir={self.folder / 'cache'}"]
        return subprocess.run(
            [self.binaries / "kubectl", *options, *arguments], input=text, capture_output=True, text=True, timeout=600
        )

    def kubectl(self, *arguments, text=None):
        done = self.call(*arguments, text=text)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def client(self, token=None):
        return httpx.Client(
            base_url=self.url,
            verify=ssl.create_default_context(cafile=self.authority),
            headers={"Authorization": f"Bearer {token or self.token}"},
            timeout=60,
            trust_env=False,
        )

    @contextmanager
    def daemon(self, name, *arguments):
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen([self.binaries / name, *arguments], stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def component(self, name, *arguments):
        common = f"--kubeconfig={self.admin_config}", "--secure-port=0", "--leader-elect=false"
        return self.daemon(name, *common, "--kube-api-qps=500", "--kube-api-burst=1000", *arguments)

    def scheduler_with(self, profile):
        """kube-scheduler with the manifests' configuration, but for what differs in a lab."""
        config = yaml.safe_load(profile) | {"leaderElection": {"leaderElect": False}}
        config["clientConnection"] = {"kubeconfig": str(self.admin_config), "qps": 500, "burst": 1000}
        (path := self.folder / "scheduler.yaml").write_text(yaml.safe_dump(config))
        return self.daemon("kube-scheduler", f"--config={path}", "--secure-port=0")

    @contextmanager
    def running(self, controllers=CONTROLLERS):
        self._make_keys()
        clients, peers = (f"http://127.0.0.1:{port}" for port in self._etcd_ports)
        etcd = [f"--data-dir={self.folder / 'etcd'}", f"--initial-cluster=default={peers}"]
        etcd += [f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"]
        etcd += [f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"]
        with self.daemon("etcd", *etcd), self.daemon("kube-apiserver", *self._server_flags(clients)) as server:
            wait_until(lambda: self._ready(server))
            names = ",".join(f"{name}-controller" for name in controllers)
            with self.component("kube-controller-manager", f"--controllers={names}"):
                yield self

    def _make_keys(self):
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", self.folder / "signing.key")
        key, certificate = self.folder / "signing.key", self.folder / "clients.crt"
        openssl("req", "-x509", "-key", key, "-subj", "/CN=clients", "-days", "1", "-out", certificate)

    def _server_flags(self, etcd):
        return [
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--cert-dir={self.authority.parent}",
            f"--client-ca-file={self.folder / 'clients.crt'}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self.folder / 'signing.key'}",
            f"--service-account-signing-key-file={self.folder / 'signing.key'}",
            f"--service-account-issuer={self.url}",
            "--service-cluster-ip-range=127.99.0.0/24",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            # Each of these waits for a controller that is not run here.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
        ]

    def _ready(self, server):
        assert server.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-2000:]
        with suppress(OSError, httpx.HTTPError), self.client() as http:
            return http.get("/readyz").is_success and http.get("/api/v1/namespaces/default").is_success
