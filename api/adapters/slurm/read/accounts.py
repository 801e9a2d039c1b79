"""The budget tree, from Slurm's accounts and their shares."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.limits import Association, Rule, association_rules
from gpuplan.models.schema import Budget

FORMAT = (
    "format=Cluster,Account,User,Partition,ParentName,Share,GrpTRES,GrpJobs,GrpTRESRunMins,GrpTRESMins,GrpWall,"
    "MaxJobs,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,DefaultQOS"
)

_CACHED_LIMITS = {
    **{name: name for name in ("grptres", "grpjobs", "grptresrunmins", "grptresmins", "maxjobs")},
    "maxtres": "maxtrespj",
    "maxtrespernode": "maxtrespn",
    "maxtresmins": "maxtresminspj",
}
"""sacctmgr's columns, with the controller's names for them."""


@dataclass(frozen=True)
class Accounts:
    """Slurm's associations."""

    budgets: Sequence[Budget] = ()
    leaves: Mapping[str, str] = field(default_factory=dict)
    """For an account that is no leaf of the tree, the budget that its own jobs spend."""
    parents: Mapping[str, str] = field(default_factory=dict)
    rules: Mapping[Association, Sequence[Rule]] = field(default_factory=dict)
    default_qos: frozenset[str] = frozenset({"normal"})
    """The QOSes of jobs that name none."""

    def budget_of(self, account: str) -> str | None:
        """The leaf that an account's own jobs spend."""
        return self.leaves.get(account, account) or None

    def tree_of(self, account: str) -> str | None:
        """The budget that holds all of an account's jobs and nobody else's, if there is one."""
        return (
            account
            if account != "root" and self.leaves.get(account, account) in (account, f"{account}/users")
            else None
        )

    def lineage(self, account: str) -> list[str]:
        """The account, and those above it up to root."""
        line = [account]
        while (parent := self.parents.get(line[-1])) and parent not in line:
            line.append(parent)
        return line

    def without_budgets(self) -> Accounts:
        """For a site that configures its own budgets, named after accounts. Slurm's limits still hold."""
        return replace(self, budgets=(), leaves={})


def parse_accounts(text: str) -> Accounts:
    """From `sacctmgr -P show associations`. Users beside sub-accounts share a leaf, weighted as Slurm weighs them."""
    rows = plain.table(text, "account", "user", "share")
    if rows is None or any("parentname" not in row for row in rows):
        raise ValueError(f"is not a table of accounts; save the output of `sacctmgr -P show associations {FORMAT}`")
    if len(clusters := sorted({row.get("cluster", "") for row in rows})) > 1:
        raise ValueError(f"lists the clusters {', '.join(clusters)}; add cluster=NAME to the sacctmgr command")
    return _accounts(rows)


def parse_cached_accounts(text: str) -> Accounts:
    """From `scontrol show assoc_mgr`, which the controller answers while the database is away."""
    rows = []
    for cached in plain.records(text, "clustername"):
        # A limit stands before its use, as in `cpu=N(0),gres/gpu=8(4)`, where N is none.
        bare = {key: re.sub(r"\([^()]*\)", "", value) for key, value in cached.items()}
        row = {column: bare.get(key, "").removeprefix("N") for column, key in _CACHED_LIMITS.items()}
        row |= {"account": bare.get("account", ""), "user": bare.get("username", "")}
        row |= {"partition": bare.get("partition", ""), "parentname": bare.get("parentaccount", "")}
        rows.append(row | {"share": bare.get("sharesraw/norm/level/factor", "1").partition("/")[0]})
    return _accounts(rows)


def _accounts(rows: Sequence[Mapping[str, str]]) -> Accounts:
    accounts = {row["account"]: row for row in rows if not row["user"] and row["account"] != "root"}
    owner = {name: _share_holder(name, accounts) for name in accounts}
    budgets = [
        Budget(id=name, share=_share(row), parent=owner.get(row["parentname"]) or None, max_gpus=_cap(row))
        for name, row in accounts.items()
        if owner[name] == name
    ]
    inner = {budget.parent for budget in budgets if budget.parent}
    own_shares: Counter[str] = Counter()
    # A user has a row for each partition in which they have limits of their own.
    for row in {(row["account"], row["user"]): row for row in rows}.values():
        if row["user"] and (holder := owner.get(row["account"], "")) in inner:
            own_shares[holder] += 1 if _inherits(row) else _share(row)
        elif row["user"] not in ("", "root") and not holder:
            own_shares["root"] += 1 if _inherits(row) else _share(row)
    budgets += [Budget(id=f"{name}/users", share=share, parent=owner.get(name)) for name, share in own_shares.items()]
    holders = {name: holder or "root" for name, holder in owner.items()} | {"root": "root"}
    leaves = {
        name: f"{holder}/users" if holder in own_shares else owner.get(name, "") for name, holder in holders.items()
    }
    parents = {name: row["parentname"] for name, row in accounts.items()}
    rules = dict(map(association_rules, rows))
    default_qos = frozenset(row.get("defaultqos") or "normal" for row in rows if row["user"]) or Accounts.default_qos
    return Accounts(budgets, leaves, parents, {key: own for key, own in rules.items() if own}, default_qos)


def _share_holder(name: str, accounts: Mapping[str, Mapping[str, str]]) -> str:
    """An account with `Fairshare=parent` spends the share of the nearest one above it that has its own."""
    for _ in accounts:
        if name not in accounts or not _inherits(accounts[name]):
            break
        name = accounts[name]["parentname"]
    return name if name in accounts and not _inherits(accounts[name]) else ""


def _inherits(row: Mapping[str, str]) -> bool:
    return row["share"].lower() in ("parent", str(2**31 - 1))


def _share(row: Mapping[str, str]) -> int:
    if not row["share"].isdecimal():
        raise ValueError(f"gives {row['account']!r} the share {row['share']!r}; write a whole number or `parent`")
    return int(row["share"])


def _cap(row: Mapping[str, str]) -> int | None:
    """A limit on one type of GPU is no cap on the whole."""
    limit = tres.amounts(row.get("grptres", "")).get("gres/gpu")
    return None if limit is None else int(limit)
