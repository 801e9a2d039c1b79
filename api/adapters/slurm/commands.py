"""Running Slurm's own commands."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.slurm import accounts
from gpuplan.api.adapters.slurm.records import parse_jobs, parse_nodes
from gpuplan.api.adapters.slurm.state import Parsed, Site, State, parse_file, parse_partitions
from gpuplan.api.adapters.slurm.topology import parse_topology

TIMEOUT = 120
SITE_LIFETIME = 30


class Slurm:
    def __init__(self, prefix: Sequence[str] = (), topology: Path | None = None, *, use_accounts: bool = True) -> None:
        """`prefix` goes before every command. `topology` is read instead of `scontrol show topology`."""
        self._prefix = list(prefix)
        self._topology = topology
        self._use_accounts = use_accounts
        self._site: Site | None = None
        self._site_expires = 0.0

    def run(self, *words: str) -> str:
        # ssh joins its arguments for a shell, and some of them hold users' text.
        remote = any(Path(word).name == "ssh" for word in self._prefix)
        command = [*self._prefix, *(map(shlex.quote, words) if remote else words)]
        # Someone's SQUEUE_USERS would hide jobs, whose GPUs would then look free.
        environment = {key: value for key, value in os.environ.items() if not re.match("SQUEUE_|SCANCEL_", key)}
        name = " ".join(words[:3])
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT,
                env=environment | {"SLURM_BITSTR_LEN": "0"},
                # Ctrl-C stops the loop between steps, not a step half way.
                start_new_session=True,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise ClusterError(f"`{name}` gave no answer in {TIMEOUT} s") from None
        except OSError as error:
            remedy = "Run this where Slurm's commands work, or give --prefix."
            raise ClusterError(f"{command[0]} cannot be run: {error.strerror}. {remedy}") from None
        if done.returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()[-300:]
            raise ClusterError(f"`{name}` failed: {said or f'exit code {done.returncode}'}")
        return done.stdout.decode(errors="replace")

    def state(self) -> State:
        if self._site is None or time.monotonic() > self._site_expires:
            self._site, self._site_expires = self._read_site(), time.monotonic() + SITE_LIFETIME
        nodes, _ = self._parsed(parse_nodes, "scontrol", "--all", "--json", "show", "nodes")
        jobs, _ = self._parsed(parse_jobs, "squeue", "--all", "--json")
        return State(datetime.now(UTC), nodes, jobs, self._site)

    def _read_site(self) -> Site:
        lines = re.findall(r"^(\w+) *= *(.*)$", self.run("scontrol", "show", "config"), re.MULTILINE)
        config = {key.lower(): value.strip().lower() for key, value in lines}
        site = Site(
            partitions=self._parsed(parse_partitions, "scontrol", "--all", "show", "partitions"),
            counts_memory="memory" in config.get("selecttypeparameters", ""),
            lists_every_job="jobs" not in config.get("privatedata", ""),
        )
        if self._topology:
            try:
                site = replace(site, topology=parse_file(self._topology, parse_topology))
            except ValueError as error:
                raise ClusterError(str(error)) from None
        elif not re.search("default|none|flat", config.get("topologyplugin", "")):
            site = replace(site, topology=self._parsed(parse_topology, "scontrol", "show", "topology"))
        if self._use_accounts and "slurmdbd" in config.get("accountingstoragetype", ""):
            site = self._with_accounts(site, config.get("clustername", ""))
        if "associations" not in config.get("accountingstorageenforce", ""):
            warning = "Anyone may name any account, and spend its budget: set AccountingStorageEnforce=associations."
            site = replace(site, warnings=[*site.warnings, warning])
        return site

    def _with_accounts(self, site: Site, cluster: str) -> Site:
        words = "sacctmgr", "--parsable2", "show", "associations", f"cluster={cluster}", accounts.FORMAT
        try:
            return replace(site, accounts=self._parsed(accounts.parse_accounts, *words))
        except ClusterError as error:
            # Slurm goes on scheduling while its database is away, and so does the planner.
            if self._site is None:
                raise
            return replace(site, accounts=self._site.accounts, warnings=[f"The last accounts read are kept: {error}"])

    def _parsed(self, parse: Callable[[str], Parsed], *words: str) -> Parsed:
        try:
            return parse(self.run(*words))
        except ValueError as error:
            raise ClusterError(f"the output of `{' '.join(words)}` cannot be read: {error}") from None
