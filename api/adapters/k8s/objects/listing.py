"""All the objects of one reading."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.slices import Slice


class Volume(NamedTuple):
    """What a volume claim means for its pod."""

    terms: list[Json]
    """The node selector terms of the nodes that can reach it. Empty: all can."""
    bound: bool
    """If not, kube-scheduler binds it together with its first pod."""


@dataclass(frozen=True)
class Objects:
    """One reading of a cluster."""

    nodes: list[KubeNode]
    pods: list[Pod]
    named: dict[Reference, Json] = field(default_factory=dict)
    """The Jobs, PodGroups, resource claims and the like that pods refer to."""
    volumes: dict[tuple[str, str], Volume] = field(default_factory=dict)
    """By the namespace and name of their claim."""
    slices: list[Slice] = field(default_factory=list)
    device_classes: dict[str, Json] = field(default_factory=dict)
    hyper_nodes: list[Json] = field(default_factory=list)
    disruption_budgets: list[Json] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    saved: bool = False
    """Read from files, which may hold nodes and pods alone."""
