"""Edits made at the service, under an adapter that sends Slurm's own accounts and reservations."""

from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.service.labs import ok
from tests.slurm.lab import until
from tests.slurm.live import WHOLE, funded

pytestmark = pytest.mark.slurm


def test_edits_outlast_slurms_own_tree_and_bookings(lab, epoch, service, settings):
    start = datetime.now(UTC) + timedelta(days=1)
    period = {"start": start.isoformat(), "end": (start + timedelta(hours=1)).isoformat()}
    edits = {
        "budgets/shares": {"shares": {"red": 90}},
        "budgets/rename": {"id": "red", "to": "crimson"},
        "budgets/add": {"id": "guests", "share": 5},
        "boosts/add": {"budget": "blue", "share": 70, **period},
        "bookings/add": {"id": "ours", "budget": "crimson", "nodes": "n3", **period},
        "maintenance/add": {"nodes": "n4", **period},
    }
    lab.run("scontrol create reservation ReservationName=r StartTime=now+30minutes Duration=60 Nodes=n1 Accounts=red")
    try:
        with httpx.Client(base_url=f"{service}/v1/clusters/{settings.name}", trust_env=False) as http:
            epoch()
            for action, body in edits.items():
                ok(http.post(action, json=body))
            lab.run("sacctmgr -i modify account blue set fairshare=20")
            lab.run("sacctmgr -i add account green fairshare=3")
            until(lambda: "green" in lab.run("scontrol show assoc_mgr flags=assoc"))
            job = lab.submit(f"{WHOLE} -t 10 {funded()}")
            assert epoch().classes[job] == "funded"
            planned = ok(http.get("epochs/latest/snapshot"))
    finally:
        lab.clear()
        lab.call("scontrol delete ReservationName=r")
        lab.call("sacctmgr -i modify account blue set fairshare=50")
        lab.call("sacctmgr -i delete account green")
    budgets = {budget["id"]: budget for budget in planned["budgets"]}
    shares = {name: budgets[name]["share"] for name in ("crimson", "guests", "blue", "green")}
    assert (shares, "red" in budgets) == ({"crimson": 90, "guests": 5, "blue": 20, "green": 3}, False)
    assert [boost["share"] for boost in budgets["blue"]["boosts"]] == [70]
    assert sorted((one["nodes"], one["budget"]) for one in planned["bookings"]) == [
        (["n1"], "crimson"),
        (["n3"], "crimson"),
    ]
    assert [node["id"] for node in planned["nodes"] if node.get("maintenance")] == ["n4"]
