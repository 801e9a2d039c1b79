"""What a cluster needs to run the adapter: its account, the least rights for its mode, and what sets the gates."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import jinja2

from gpuplan.api.adapters.config import read_config
from gpuplan.api.adapters.k8s.act.gating import POLICY_VERSIONS, base_name, part_name
from gpuplan.api.adapters.k8s.install.webhook import self_signed
from gpuplan.api.adapters.k8s.objects import gates, kinds
from gpuplan.api.adapters.k8s.objects.scope import Scope
from gpuplan.api.adapters.k8s.read.records import map_names
from gpuplan.api.adapters.k8s.translate.gangs import JOB
from gpuplan.api.adapters.k8s.translate.reading import CLAIM
from gpuplan.api.adapters.k8s.workloads import grove, jobset, leaderworkerset, marked, ray
from gpuplan.models.reading import format_duration
from gpuplan.models.reading.encoding import decode

_GANG_MARKS = [*marked.MARKS, jobset.NAME, leaderworkerset.NAME, ray.CLUSTER, grove.POD_GANG]


@dataclass(frozen=True)
class Installation:
    """The operator's choices."""

    scope: Scope
    namespace: str
    image: str
    service: str | None
    """The service's address. None installs one."""
    cluster: str
    config: Path | None
    apply: bool
    gated: tuple[str, ...] = ()
    """The namespaces whose GPU pods get the gate."""
    gate_with: str = "webhook"


def render(chosen: Installation) -> str:
    """The manifests, as YAML. Raises `InputError` for a bad configuration file."""
    read_config(chosen.config)
    scope, config = chosen.scope, decode(chosen.config.read_bytes()) if chosen.config else None
    service_name = None if chosen.service else part_name(scope.scheduler, "service")
    service = chosen.service or f"http://{service_name}.{chosen.namespace}.svc:8000"
    readable = defaultdict(list)
    for kind in kinds.ALL:
        readable[kind.group].append(kind.plural)
    suspendable = defaultdict(list)
    for kind in kinds.SUSPENDABLE.values():
        suspendable[kind.group].append(kind.plural)
    arguments = [f"--service={service}", f"--cluster={chosen.cluster}", f"--namespace={chosen.namespace}"]
    arguments += [f"--scheduler-name={scope.scheduler}", f"--min-runtime={format_duration(scope.min_runtime)}"]
    arguments += ["--config=/etc/gpuplan/config.yaml"] * (config is not None)
    arguments += ["--gates", f"--gated={','.join(chosen.gated)}"] * scope.gates + ["--apply"] * chosen.apply
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, trim_blocks=True, undefined=jinja2.StrictUndefined)
    # Jinja's own filter escapes for HTML, and writes what YAML cannot read for characters beyond 16 bits.
    environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    return environment.get_template("adapter.yaml.j2").render(
        name=base_name(scope.scheduler),
        lease=scope.scheduler,
        namespace=chosen.namespace,
        image=chosen.image,
        arguments=arguments,
        readable=readable,
        suspendable=suspendable,
        progress_maps=map_names(scope.scheduler),
        config=config,
        config_digest=_digest((config or "").encode()),
        apply=chosen.apply,
        service_name=service_name,
        gated=chosen.gated,
        **(_for_gates(chosen) if chosen.gated else {}),
    )


def _for_gates(chosen: Installation) -> dict[str, object]:
    name, version = part_name(chosen.scope.scheduler, "gate"), POLICY_VERSIONS.get(chosen.gate_with)
    values: dict[str, object] = {"gate_name": name, "policy_version": version, "gang_marks": _GANG_MARKS}
    if version is None:
        certificate, key = self_signed(f"{name}.{chosen.namespace}.svc")
        values |= {"certificate": base64.b64encode(certificate).decode(), "key": base64.b64encode(key).decode()}
        values["certificate_digest"] = _digest(certificate)
    values |= {"stay_name": part_name(chosen.scope.scheduler, "stay"), "own_marks": [JOB, CLAIM, gates.RELEASED_AT]}
    return values | {"gate": gates.GATE, "released": gates.RELEASED, "node_mark": gates.NODE}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
