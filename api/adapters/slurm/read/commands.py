"""Running Slurm's own commands, and reading a live cluster with them."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.slurm.read import accounts
from gpuplan.api.adapters.slurm.read.documents import parse_nodes, parse_reservations
from gpuplan.api.adapters.slurm.read.limits import Measure, parse_licences, parse_qos, parse_spent
from gpuplan.api.adapters.slurm.read.partitions import JobDefaults, over_time, parse_partitions
from gpuplan.api.adapters.slurm.read.queue import Queue
from gpuplan.api.adapters.slurm.read.records import JobRecord, NodeRecord
from gpuplan.api.adapters.slurm.read.state import Parsed, Site, State, parse_file
from gpuplan.api.adapters.slurm.read.topology import Topology, parse_topology

TIMEOUT = 120
SITE_LIFETIME = 30


class Slurm:
    """One cluster. Every method may raise `ClusterError`."""

    def __init__(self, prefix: Sequence[str] = (), topology: Path | None = None, *, use_accounts: bool = True) -> None:
        """`prefix` goes before every command. `topology` is read instead of Slurm's own.

        Without `use_accounts`, the accounts give limits but no budgets.
        """
        self._prefix = list(prefix)
        self._topology = topology
        self._use_accounts = use_accounts
        self._site: Site | None = None
        self._site_expires = 0.0
        self._queue = Queue(self._output)

    def run(self, *words: str) -> str:
        """What a command prints."""
        return self._output(words).decode(errors="replace")

    def state(self) -> State:
        """Read the cluster. What seldom changes is read only every `SITE_LIFETIME` seconds."""
        site, nodes, jobs = self.site(), self.nodes(), self.jobs()
        reservations = self._parsed(parse_reservations, "scontrol", "--json", "show", "reservations")
        needs_licences = any(job.licenses and job.pending for job in jobs)
        licences = self._parsed(parse_licences, "scontrol", "show", "licenses") if needs_licences else {}
        return State(datetime.now(UTC), nodes, jobs, site, reservations, licences)

    def nodes(self, *names: str) -> list[NodeRecord]:
        """All nodes, or only the one that is named."""
        return self._parsed(parse_nodes, "scontrol", "--all", "--json", "show", "nodes", *names).records

    def jobs(self) -> list[JobRecord]:
        """With those that have just finished."""
        return self._queue.read()

    def spawn(self, *words: str) -> subprocess.Popen[bytes]:
        """Begin a command that goes on printing. Raises `OSError`."""
        quiet = subprocess.DEVNULL
        return subprocess.Popen(
            self._command(words), stdin=quiet, stdout=subprocess.PIPE, stderr=quiet, start_new_session=True
        )

    def site(self) -> Site:
        """The configuration, the partitions, the topology and the limits."""
        if self._site is None or time.monotonic() > self._site_expires:
            self._site, self._site_expires = self._read_site(), time.monotonic() + SITE_LIFETIME
        return self._site

    def _command(self, words: Sequence[str]) -> list[str]:
        """ssh joins its arguments for a shell, and some of them hold users' text."""
        remote = any(Path(word).name == "ssh" for word in self._prefix)
        return [*self._prefix, *(map(shlex.quote, words) if remote else words)]

    def _output(self, words: Sequence[str]) -> bytes:
        command = self._command(words)
        # Someone's SQUEUE_USERS would hide jobs, whose GPUs would then look free.
        environment = {key: value for key, value in os.environ.items() if not re.match("SQUEUE_|SCANCEL_", key)}
        name = " ".join(words[:3])
        try:
            # A long queue's output, read from a pipe, would be in memory twice.
            with tempfile.TemporaryFile(buffering=0) as output:
                done = subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    timeout=TIMEOUT,
                    env=environment | {"SLURM_BITSTR_LEN": "0"},
                    # Ctrl-C stops the loop between steps, not a step half way.
                    start_new_session=True,
                    check=False,
                )
                output.seek(0)
                printed = output.read()
        except subprocess.TimeoutExpired:
            raise ClusterError(f"`{name}` gave no answer in {TIMEOUT} s") from None
        except OSError as error:
            remedy = "Run this where Slurm's commands work, or give --prefix."
            raise ClusterError(f"{command[0]} cannot be run: {error.strerror}. {remedy}") from None
        if done.returncode:
            said = (done.stderr or printed).decode(errors="replace").strip()[-300:]
            raise ClusterError(f"`{name}` failed: {said or f'exit code {done.returncode}'}")
        return printed

    def _read_site(self) -> Site:
        lines = re.findall(r"^([\w\[\]]+) *= *(.*)$", self.run("scontrol", "show", "config"), re.MULTILINE)
        config = {key.lower(): value.strip().lower() for key, value in lines}
        backfill = re.search(r"\bbf_interval=(\d+)", config.get("schedulerparameters", ""))
        site = Site(
            partitions=self._parsed(parse_partitions, "scontrol", "--all", "show", "partitions"),
            enforces=frozenset(config.get("accountingstorageenforce", "").split(",")),
            counts_memory="memory" in config.get("selecttypeparameters", ""),
            lists_every_job="jobs" not in config.get("privatedata", ""),
            bills_largest="max_tres" in config.get("priorityflags", ""),
            has_hooks=any("gpuplan-event" in value for key, value in lines if key.startswith("EpilogSlurmctld")),
            job_defaults=JobDefaults.parse(config.get("jobdefaults", "")),
            over_time=over_time(config.get("overtimelimit", "")) or 0.0,
            backfill_interval=int(backfill[1]) if backfill else Site.backfill_interval,
        )
        site = self._with_topology(site, config)
        if "slurmdbd" in config.get("accountingstoragetype", ""):
            site = self._with_accounts(site, config.get("clustername", ""))
        if "associations" not in site.enforces:
            warning = "Anyone may name any account, and spend its budget: set AccountingStorageEnforce=associations."
            site = replace(site, warnings=[*site.warnings, warning])
        return site

    def _with_topology(self, site: Site, config: Mapping[str, str]) -> Site:
        if self._topology:
            try:
                return replace(site, topology=parse_file(self._topology, parse_topology))
            except ValueError as error:
                raise ClusterError(str(error)) from None
        if config.get("slurm_version", "") >= "25.05":
            # There may be several, in a topology.yaml that TopologyPlugin does not mention.
            with suppress(ClusterError):
                if (topology := self._parsed(parse_topology, "scontrol", "show", "topoconf")).layouts:
                    return replace(site, topology=topology)
        plugin = config.get("topologyplugin", "")
        if not plugin or re.search("default|none|flat|null", plugin):
            return site
        try:
            return replace(site, topology=parse_topology(self.run("scontrol", "show", "topology")))
        except ValueError:
            warning = f"{plugin} is not modelled: each node is a domain alone, and Slurm may refuse some starts."
            return replace(site, topology=Topology(given=False), warnings=[*site.warnings, warning])

    def _with_accounts(self, site: Site, cluster: str) -> Site:
        show = "sacctmgr", "--parsable2", "show"
        try:
            tree = self._parsed(accounts.parse_accounts, *show, "associations", f"cluster={cluster}", accounts.FORMAT)
            qos = self._parsed(parse_qos, *show, "qos")
        except ClusterError as error:
            # Slurm goes on scheduling while its database is away, and so does the planner.
            last = self._site
            if last and last.knows_limits:
                tree, qos, meanwhile = last.accounts, dict(last.qos), "the last accounts and limits are kept"
            else:
                tree = self._parsed(accounts.parse_cached_accounts, "scontrol", "show", "assoc_mgr", "flags=assoc")
                site, qos, meanwhile = replace(site, knows_limits=False), {}, "no QOS is known, and nobody is preempted"
            site = replace(site, warnings=[*site.warnings, f"Until the database answers, {meanwhile}: {error}"])
        site = replace(site, accounts=tree if self._use_accounts else tree.without_budgets(), qos=qos)
        stated = (*tree.rules.values(), *(one.rules for one in qos.values()))
        if any(rule.kind is Measure.MINUTES_SPENT for rules in stated for rule in rules):
            site = replace(site, spent=self._parsed(parse_spent, "scontrol", "show", "assoc_mgr", "flags=assoc,qos"))
        return site

    def _parsed(self, parse: Callable[[str], Parsed], *words: str) -> Parsed:
        try:
            return parse(self.run(*words))
        except ValueError as error:
            raise ClusterError(f"the output of `{' '.join(words)}` cannot be read: {error}") from None
