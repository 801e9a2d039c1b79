"""Racks, from `topology.conf`, `topology.yaml` or `scontrol show topology`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read.records import NodeRecord
from gpuplan.models.reading import parse_document

_NO_KINDS = ("topology", "cluster_default", "flat")


@dataclass(frozen=True)
class Layout:
    """One topology: Slurm's blocks in their order, or a tree's leaf switches."""

    racks: Mapping[str, Sequence[str]]
    is_block: bool
    sizes: tuple[int, ...] = ()
    """`BlockSizes`, in nodes."""
    name: str = ""
    unmodelled: str = ""
    """Its kind, such as `ring`, if its rules for placing a job of several nodes are not known here."""
    children: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Of each of a tree's switches that is no leaf."""

    @cached_property
    def fabrics(self) -> Mapping[str, str]:
        """For each node of a tree, the top switch above it. Slurm runs no job across switches that nothing joins."""
        if self.is_block or self.unmodelled:
            return {}
        fewest_first = sorted(self.children, key=lambda switch: len(self.children[switch]))
        parents = {child: switch for switch in fewest_first for child in self.children[switch]}
        tops: dict[str, str] = {}
        for leaf, nodes in self.racks.items():
            path = [leaf]
            while (parent := parents.get(path[-1])) and parent not in path:
                path.append(parent)
            tops |= dict.fromkeys(nodes, path[-1])
        return tops

    @property
    def base(self) -> int:
        """The size that Slurm plans by. A block may have more nodes."""
        return self.sizes[0] if self.sizes else min((len(nodes) for nodes in self.racks.values() if nodes), default=1)


@dataclass(frozen=True)
class Topology:
    """A node belongs to the first layout that lists it."""

    layouts: Sequence[Layout] = ()
    given: bool = True
    """False where the cluster has no topology, as against one that lists nothing."""

    @cached_property
    def _homes(self) -> Mapping[str, tuple[Layout, str]]:
        homes: dict[str, tuple[Layout, str]] = {}
        for layout in self.layouts:
            for rack, nodes in layout.racks.items():
                for node in nodes:
                    homes.setdefault(node, (layout, f"{layout.name}:{rack}" if len(self.layouts) > 1 else rack))
        return homes

    def domain(self, node: str) -> str | None:
        """The node's block or leaf switch."""
        return home[1] if (home := self._homes.get(node)) and not home[0].unmodelled else None

    def unmodelled_at(self, node: str, name: str = "") -> str:
        """The kind of unmodelled topology that binds a node, if one does. `name` is its partition's topology."""
        return layout.unmodelled if (layout := self._binding(node, name)) else ""

    def fabric(self, node: str, name: str = "") -> str:
        """Equal for nodes that one job may span. `name` is as above."""
        return layout.fabrics.get(node, "") if (layout := self._binding(node, name)) else ""

    def _binding(self, node: str, name: str) -> Layout | None:
        named = next((layout for layout in self.layouts if name and layout.name == name), None)
        return named or (self._homes[node][0] if node in self._homes else None)

    def warnings(self) -> Iterator[str]:
        """What is not modelled."""
        for kind in sorted({layout.unmodelled for layout in self.layouts if layout.unmodelled}):
            yield f"A {kind} topology is not modelled. On its nodes only one-node jobs are planned; the others wait."

    def blocks_of(self, node: str) -> Layout | None:
        """The block topology whose rules bind this node."""
        return home[0] if (home := self._homes.get(node)) and home[0].is_block else None

    def with_dynamic(self, nodes: Iterable[NodeRecord]) -> Topology:
        """From 25.05 a node may name its own place, as `topology:block`."""
        racks = {layout.name: {rack: list(names) for rack, names in layout.racks.items()} for layout in self.layouts}
        for node in nodes:
            for name, *_, rack in (place.split(":") for place in node.topology.split(",") if ":" in place):
                if name in racks and node.name not in racks[name].setdefault(rack, []):
                    racks[name][rack].append(node.name)
        return replace(self, layouts=[replace(layout, racks=racks[layout.name]) for layout in self.layouts])


def parse_topology(text: str) -> Topology:
    """Any of the three forms. A kind that is not modelled is read too, so that it can be warned of."""
    if re.search(r"^[\s\-{\[]*[\"']?topology[\"']?\s*:", text, re.MULTILINE):
        return _from_yaml(parse_document(text).value)
    other = re.search(r"(?im)^\s*(?!block|switch|node|partition|cluster)([a-z0-9]+)name\s*=", text)
    if other and (units := plain.records(text, key := f"{other[1].lower()}name")):
        return Topology([Layout(_racks(units, key), is_block=False, unmodelled=other[1].lower())])
    found = plain.records(text, "blockname", "aggregatedblock", "blocksizes", "blocklevels", "switchname")
    if not found and re.sub("#.*", "", text).strip():
        raise ValueError("is no topology; give topology.conf, topology.yaml or the output of `scontrol show topology`")
    if stray := re.search(r"(?im)(?<!\\\n)^[ \t]*(nodes[ \t]*=.{0,40})", text):
        raise ValueError(f"has {stray[1]!r} with no BlockName or SwitchName before it")
    if blocks := [record for record in found if "blockname" in record]:
        return Topology([Layout(_racks(blocks, "blockname"), is_block=True, sizes=_block_sizes(found))])
    # `scontrol` lists nodes for the switches above the leaves too.
    leaves = [record for record in found if "switchname" in record and not record.get("switches")]
    children = _racks((record for record in found if record.get("switches")), "switchname", "switches")
    return Topology([Layout(_racks(leaves, "switchname"), is_block=False, children=children)] if leaves else [])


def _racks(found: Iterable[Mapping[str, Any]], key: str, members: str = "nodes") -> dict[str, list[str]]:
    racks: dict[str, list[str]] = {}
    for record in found:
        nodes = record.get(members) or ""
        racks.setdefault(str(record[key]), []).extend(
            plain.hosts(",".join(nodes) if isinstance(nodes, list) else nodes)
        )
    return racks


def _block_sizes(found: Sequence[Mapping[str, str]]) -> tuple[int, ...]:
    texts = (record.get("blocksizes") or record.get("blocksize") or "" for record in found)
    return _sizes(size for text in texts for size in text.split(",") if size)


def _sizes(texts: Iterable[object]) -> tuple[int, ...]:
    sizes = {str(text) for text in texts}
    if bad := sorted(size for size in sizes if not size.isdecimal() or not int(size)):
        raise ValueError(f"has the block size {bad[0][:20]!r}; write whole numbers of nodes, as in BlockSizes=18,36")
    return tuple(sorted(map(int, sizes)))


def _from_yaml(document: Any) -> Topology:
    ranked = []
    try:
        for entry in document if isinstance(document, list) else [document]:
            name, default = str(entry["topology"]), str(entry.get("cluster_default")).lower() in ("true", "yes")
            if block := entry.get("block"):
                racks = _racks(block.get("blocks") or (), "block")
                ranked.append((0, not default, Layout(racks, True, _sizes(block.get("block_sizes") or ()), name)))
            elif tree := entry.get("tree"):
                leaves = [switch for switch in tree.get("switches") or () if not switch.get("children")]
                children = _racks(
                    (one for one in tree.get("switches") or () if one.get("children")), "switch", "children"
                )
                ranked.append((1, not default, Layout(_racks(leaves, "switch"), False, name=name, children=children)))
            elif kind := next((str(key) for key, part in entry.items() if key not in _NO_KINDS and part), None):
                racks = _racks(({"unit": kind, "nodes": nodes} for nodes in _node_lists(entry[kind])), "unit")
                ranked.append((2, not default, Layout(racks, False, name=name, unmodelled=kind)))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"is not laid out as topology.yaml: {error!r}") from None
    return Topology([layout for *_, layout in sorted(ranked, key=lambda rank: rank[:2])])


def _node_lists(part: Any) -> Iterator[Any]:
    """Every `nodes`, however deep: a torus keeps them in its regions."""
    if isinstance(part, dict) and "nodes" in part:
        yield part["nodes"]
    for inner in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from _node_lists(inner)
