"""What a cluster needs to run the adapter: its account, the least rights for its mode, and a Deployment."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

import jinja2

from gpuplan.api.adapters.config import read_config
from gpuplan.api.adapters.k8s.groups import PATHS
from gpuplan.api.adapters.k8s.reading import Scope
from gpuplan.api.adapters.k8s.records import map_names
from gpuplan.models.reading import format_duration
from gpuplan.models.reading.encoding import decode


def render(scope: Scope, namespace: str, image: str, service: str, cluster: str, file: Path | None, apply: bool) -> str:
    """Objects take the scheduler's name, so that a watcher of another scheduler can stand beside one that applies."""
    read_config(file)
    config = decode(file.read_bytes()) if file else None
    workloads = defaultdict(list)
    for (group, _), path in PATHS.items():
        workloads[group].append(path.rpartition("/")[2])
    arguments = [f"--service={service}", f"--cluster={cluster}", f"--namespace={namespace}"]
    arguments += [f"--scheduler-name={scope.scheduler}", f"--min-runtime={format_duration(scope.min_runtime)}"]
    arguments += ["--config=/etc/gpuplan/config.yaml"] * (config is not None) + ["--apply"] * apply
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    # Jinja's own filter escapes for HTML, and writes what YAML cannot read for characters beyond 16 bits.
    environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    return environment.from_string(files(__package__).joinpath("manifests.yaml.j2").read_text()).render(
        name="gpuplan" if scope.scheduler == "gpuplan" else f"gpuplan-{scope.scheduler.replace('.', '-')}",
        lease=scope.scheduler,
        namespace=namespace,
        image=image,
        arguments=arguments,
        workloads=workloads,
        progress_maps=map_names(scope.scheduler),
        config=config,
        config_digest=hashlib.sha256((config or "").encode()).hexdigest()[:16],
        apply=apply,
    )
