"""A reading of Slurm for `gpuplan slurm snapshot`, from saved files or from the live cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.config import read_config
from gpuplan.api.adapters.slurm.jobs.terms import SiteTerms
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.adapters.slurm.read.state import parse_file, saved_state
from gpuplan.api.adapters.slurm.read.topology import parse_topology
from gpuplan.api.adapters.slurm.translate.observe import observe
from gpuplan.models.schema import Budget


def connect(prefix: Sequence[str], topology: Path | None, config: Path | None) -> Slurm:
    """Budgets in the configuration are named after accounts, and Slurm's own tree then gives only limits."""
    if topology:
        parse_file(topology, parse_topology)
    return Slurm(prefix, topology, use_accounts=read_config(config)[0] is None)


def report(
    files: Mapping[str, Path | None],
    *,
    prefix: Sequence[str],
    config: Path | None,
    adopt: bool | None,
    chosen: SiteTerms,
) -> Observation:
    """From the files if they hold nodes or jobs, and else from the live cluster."""
    if files["nodes"] or files["jobs"]:
        state = saved_state(files)
    elif stray := [f"--{name}" for name, path in files.items() if path and name != "topology"]:
        raise ValueError(f"{' and '.join(stray)} go with --nodes and --jobs; a live cluster is asked for its own.")
    else:
        state = connect(prefix, files["topology"], config).state()
    if read_config(config)[0] is not None:
        site = replace(state.site, accounts=state.site.accounts.without_budgets())
        return observe(replace(state, site=site), adopt, chosen)
    seen = observe(state, adopt, chosen)
    accounts = sorted({job.budget for job in seen.jobs if job.budget} | {booking.budget for booking in seen.bookings})
    if seen.budgets or not accounts:
        return seen
    warning = "No shares are known, so the accounts in the queue share evenly. Give --accounts or --config."
    return replace(seen, budgets=[Budget(id=name, share=1) for name in accounts], warnings=[*seen.warnings, warning])
