"""The budget tree, from Slurm's accounts and their shares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.limits import Association, Rule, association_rules
from gpuplan.models.schema import Budget

FORMAT = (
    "format=Cluster,Account,User,Partition,ParentName,Share,GrpTRES,GrpJobs,GrpTRESRunMins,GrpTRESMins,GrpWall,"
    "MaxJobs,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall"
)


@dataclass(frozen=True)
class Accounts:
    """Slurm's associations."""

    budgets: Sequence[Budget] = ()
    leaves: Mapping[str, str] = field(default_factory=dict)
    """For an account that is no leaf of the tree, the budget that its own jobs spend."""
    parents: Mapping[str, str] = field(default_factory=dict)
    rules: Mapping[Association, Sequence[Rule]] = field(default_factory=dict)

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
    budgets += [Budget(id=f"{name}/users", share=share, parent=name) for name, share in own_shares.items()]
    leaves = {name: f"{holder}/users" if holder in own_shares else holder for name, holder in owner.items()}
    parents = {name: row["parentname"] for name, row in accounts.items()}
    rules = dict(map(association_rules, rows))
    return Accounts(budgets, leaves | {"root": ""}, parents, {key: own for key, own in rules.items() if own})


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
